"""For `render=auto`: measures what the crawl gains from rendering a page."""

from contextlib import suppress
from enum import Enum, auto
from urllib.parse import parse_qsl, urlsplit

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse

from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.unsafe_links import record_unsafe_links
from crawlers.caching import BoundedDict
from crawlers.downloader.browser.render_job import RenderResult
from crawlers.downloader.context import RequestContext
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.record_builder import RecordBuilder, get_redirect_target, parse_document
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.discovery import SeenCache
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.hooks import HookError
from crawlers.frontier.retryable import is_retryable_status
from crawlers.frontier.url_filter import DiscoverySource
from crawlers.items import PAGE
from crawlers.middlewares.rendering.render_sampler import RenderGain
from crawlers.middlewares.rendering.response_renderer import ResponseRenderer
from crawlers.parsing.content.additions import find_added_content
from crawlers.parsing.scripts import ScriptSignature
from crawlers.storage.queue import UNLIMITED
from crawlers.storage.queue_entry import QueueEntry

_MAX_PROBES = 3
"""For each page, and for each URL pattern."""
_MAX_PATTERNS = 10_000


class _Target(Enum):
    """What a link leads to."""

    REAL = auto()
    DUPLICATE = auto()
    UNAVAILABLE = auto()


class GainMeter:
    """Without `compares_main_content`, words that are added anywhere in a page count.

    Without `verifies_links`, each link that the crawl does not know counts as a real page.
    """

    def __init__(
        self,
        renderer: ResponseRenderer,
        client: SubrequestClient,
        entry_factory: EntryFactory,
        seen_cache: SeenCache,
        redactor: SecretRedactor,
        record_builder: RecordBuilder,
        *,
        verifies_links: bool,
        compares_main_content: bool,
        has_depth_limit: bool,
    ) -> None:
        self._renderer, self._client, self._seen_cache = renderer, client, seen_cache
        self._url_filter, self._redactor = entry_factory.url_filter, redactor
        self._get_fingerprint = entry_factory.fingerprinter.get_fingerprint
        self._compares_main_content, self._has_depth_limit = compares_main_content, has_depth_limit
        self._record_builder, self._verifies_links = record_builder, verifies_links
        self._probe_results = BoundedDict[tuple[str, ...], list[_Target]](_MAX_PATTERNS)

    async def measure_gain(
        self, entry: QueueEntry, result: RenderResult, scripts: ScriptSignature, *, probes: bool
    ) -> RenderGain:
        """Compare the page of `entry` with its DOM.

        A new link is requested, to see whether it leads to a real page, if `probes` is set or if
        it differs from the page's own URL only in its query.
        """
        if "redirect_to" in result.build_page_fields(0):
            return RenderGain(redirects=True)
        served, rendered = result.job.document, result.build_response()
        content = find_added_content(
            served.text, rendered.text, scripts.placeholders, main=self._compares_main_content
        )
        urls = self._list_unknown_urls(served, rendered, entry.depth + 1)
        if not (urls and self._verifies_links):
            return RenderGain(content, frozenset(urls), bool(urls))
        targets = dict.fromkeys(urls, _Target.UNAVAILABLE)
        for index, url in enumerate(self._select_followed_urls(entry, rendered, urls)):
            targets[url] = _Target.REAL
            if index < _MAX_PROBES and (probes or _is_variant(url, served.url)):
                targets[url] = await self._classify_link(url, scripts, served, rendered)
        page_urls = frozenset(url for url, target in targets.items() if target is _Target.REAL)
        return RenderGain(content, page_urls, bool({*targets.values()} - {_Target.DUPLICATE}))

    def _list_unknown_urls(
        self, served: HtmlResponse, rendered: HtmlResponse, depth: int
    ) -> list[str]:
        request, seen_depths = Request(served.url), self._seen_cache.get_depths()
        served_urls = {served.url, *(link.url for link in parse_document(served, request).links)}
        links = parse_document(rendered, request).links
        added_urls = dict.fromkeys(
            link.url for link in links if link.kind == PAGE and link.url not in served_urls
        )
        max_depth = depth if self._has_depth_limit else UNLIMITED - 1
        urls = [
            url
            for url in filter(self._url_filter.is_on_site, added_urls)
            if seen_depths.get(self._redactor.redact_url(url), UNLIMITED) > max_depth
        ]
        if not urls:
            return []
        served_keys = {
            *map(self._get_fingerprint, filter(self._url_filter.is_on_site, served_urls))
        }
        return [url for url in urls if self._get_fingerprint(url) not in served_keys]

    def _select_followed_urls(
        self, entry: QueueEntry, rendered: HtmlResponse, urls: list[str]
    ) -> list[str]:
        """Return those of `urls` that the crawl would fetch. No other may be probed."""
        request, url_filter = Request(rendered.url), self._url_filter
        record_unsafe_links(url_filter, self._redactor, request, rendered)
        page = self._record_builder.build_from_response(entry, request, rendered).item
        allowed_urls = {link.url for link in page.links if not url_filter.check_link(page, link)}

        def is_followed(url: str) -> bool:
            url, source = self._redactor.redact_url(url), DiscoverySource.LINK
            result = url_filter.check_url(url, PAGE, entry.depth + 1, source)
            return url in allowed_urls and not result.reason

        # A hook that raises does so again when the link is discovered, which fails the run.
        with suppress(HookError):
            return [*filter(is_followed, urls)]
        return []

    async def _classify_link(
        self, url: str, scripts: ScriptSignature, served: HtmlResponse, rendered: HtmlResponse
    ) -> _Target:
        """Probe `url`, unless the links with its pattern have given a real page, or never do."""
        parts = urlsplit(url)
        if _is_variant(url, served.url):
            pattern: tuple[str, ...] = (scripts.code, "?", parts.query)
        else:
            names = (name for name, _ in parse_qsl(parts.query, keep_blank_values=True))
            pattern = (
                scripts.code,
                parts.path.rpartition("/")[0].lstrip("/").split("/")[0],
                *names,
            )
        results = self._probe_results.get(pattern) or self._probe_results.put(pattern, [])
        if _Target.REAL in results:
            return _Target.REAL
        if len(results) < _MAX_PROBES:
            target = await self._probe_link(url, served, rendered)
            self._probe_results.setdefault(pattern, results).append(target)
            return target
        return results[-1]

    async def _probe_link(self, url: str, served: HtmlResponse, rendered: HtmlResponse) -> _Target:
        """If the probe is inconclusive, the page counts as real."""
        if not self._client.is_running:
            raise RequestRescheduled
        context = RequestContext(should_read_body=lambda media_type: "html" in media_type)
        try:
            response = await self._client.download(request := build_subrequest(url, context))
        except FetchError, RequestRescheduled:
            return _Target.REAL
        except IgnoreRequest:
            return _Target.UNAVAILABLE
        if response.status >= 400 and not is_retryable_status(response.status):
            return _Target.UNAVAILABLE
        if get_redirect_target(response) == served.url:
            return _Target.DUPLICATE
        if response.status != 200 or not isinstance(response, HtmlResponse):
            return _Target.REAL
        if _has_additions(served, response):
            return _Target.REAL
        # The server sends the same page, so only scripts can differ, by a value in the URL.
        if not _is_variant(url, served.url) or parse_qsl(urlsplit(url).query):
            result = await self._renderer.try_render(request, response, None)
            if not result or _has_additions(rendered, result.build_response()):
                return _Target.REAL
        return _Target.DUPLICATE


def _is_variant(url: str, page_url: str) -> bool:
    return "#" not in url and url.partition("?")[0] == page_url.partition("?")[0]


def _has_additions(page: HtmlResponse, other: HtmlResponse) -> bool:
    """Return whether `other` has words or links that `page` lacks, except links to itself."""
    page_urls, other_urls = (
        {link.url for link in parse_document(response, Request(response.url)).links}
        for response in (page, other)
    )
    has_new_links = any(
        not url.startswith(other.url) for url in other_urls - page_urls - {page.url}
    )
    return has_new_links or bool(find_added_content(page.text, other.text, main=False).words)
