"""Decides which of the browser's requests are sent."""

import re
from typing import TYPE_CHECKING

from crawlers.downloader.browser.messages import ActionPhase, BrowserRequest
from crawlers.downloader.browser.network_idle import CACHE_BUSTER
from crawlers.downloader.browser.render_job import RenderJob
from crawlers.downloader.failures import RequestSkipped
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.url_filter import DiscoverySource
from crawlers.items import PAGE
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, strip_userinfo
from crawlers.parsing.urls.skip_reasons import MAX_URL_LENGTH, SkipReason

if TYPE_CHECKING:
    from crawlers.auth.redaction import SecretRedactor

_IGNORED_TYPES = (
    *("media", "ping", "eventsource", "manifest"),
    *("prefetch", "cspviolationreport", "texttrack"),
)
_ANALYTICS_URL = re.compile(
    r"https?://([^/]+\.)?("
    r"(google-analytics|googletagmanager|googlesyndication|googleadservices|hotjar|mixpanel|"
    r"amplitude|fullstory|scorecardresearch|cloudflareinsights|usefathom)\.com|"
    r"analytics\.google\.com|doubleclick\.net|connect\.facebook\.net|clarity\.ms|plausible\.io|"
    r"api\.segment\.io|nr-data\.net|hs-analytics\.net|mc\.yandex\.ru|bat\.bing\.com)/"
)


class SubrequestFilter:
    def __init__(
        self,
        options: CrawlOptions,
        entry_factory: EntryFactory,
        batch_writer: BatchWriter,
        redactor: SecretRedactor,
    ) -> None:
        self._options, self._batch_writer, self._redactor = options, batch_writer, redactor
        self._entry_factory, self._url_filter = entry_factory, entry_factory.url_filter

    def is_ignored(self, request: BrowserRequest, job: RenderJob) -> bool:
        """Return whether to block `request` without reporting it as a failure."""
        url, resource_type = request.url, request.resource_type
        # Chromium reports an EventSource as an ordinary data request.
        is_stream = request.headers.get("accept") == "text/event-stream"
        if resource_type in _IGNORED_TYPES or is_stream or not url.startswith(HTTP_PREFIXES):
            return True
        # The browser requests a favicon for its own interface, whether or not the page names one.
        if resource_type == "other" and request.headers.get("accept", "").startswith("image/"):
            return True
        if resource_type == "document":
            result = self._url_filter.check_url(url, PAGE, 0, DiscoverySource.REDIRECT)
            # `check_request` rejects and records an unsafe frame.
            is_skipped = result.reason not in (None, SkipReason.UNSAFE_ACTION) or result.external
            return is_skipped and not (job.is_login or request.is_navigation)
        if job.skips_images and resource_type in ("image", "font"):
            return True
        is_own_site = self._url_filter.scope.has_site(url) and self._options.scope != "all"
        return not is_own_site and _ANALYTICS_URL.match(url) is not None

    def check_request(self, request: BrowserRequest, job: RenderJob) -> None:
        """Raise RequestSkipped if `request` is excluded, out of scope or unsafe."""
        # A login may need any document or script, but no image.
        if job.is_login and request.resource_type != "image":
            return
        url, url_filter, method = strip_userinfo(request.url), self._url_filter, request.method
        if url_filter.is_excluded(url):
            raise RequestSkipped(SkipReason.EXCLUDED)
        if request.is_navigation:
            is_redirect = request.action_phase == ActionPhase.NOT_STARTED
            source = DiscoverySource.REDIRECT if is_redirect else DiscoverySource.REQUEST
            reason = url_filter.check_url(url, PAGE, 0, source).reason
            if reason and reason != SkipReason.UNSAFE_ACTION:
                raise RequestSkipped(reason)
        is_scripted = request.resource_type in ("xhr", "fetch", "websocket") or method != "GET"
        if method == "POST":
            method = request.headers.get("x-http-method-override", "").upper() or method
        unsafe = (
            url_filter.find_unsafe_script_request(method, url, request.body)
            if is_scripted
            else url_filter.find_unsafe(url)
        )
        if not (unsafe and unsafe.reason):
            return
        # What the user's own action submits or clicks is intended, unless it is a logout.
        is_from_action = request.action_phase == ActionPhase.RUNNING and (
            is_scripted or request.is_navigation
        )
        if not (is_from_action and unsafe.reason == SkipReason.UNSAFE_ACTION):
            self._store_skip(url, unsafe.reason, unsafe.rule, job.url)
            raise RequestSkipped(unsafe.reason, unsafe.rule)

    def _store_skip(self, url: str, reason: SkipReason, rule: str | None, page_url: str) -> None:
        """A script's request is not a link, so nothing else would count it in the summary."""
        url = CACHE_BUSTER.sub("", self._redactor.redact_url(url))[:MAX_URL_LENGTH]
        found_on = self._redactor.redact_url(page_url)
        self._batch_writer.add_rows([self._entry_factory.create_skip(url, reason, rule, found_on)])
