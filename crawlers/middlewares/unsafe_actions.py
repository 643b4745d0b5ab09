"""Keeps a crawl with credentials from requesting what would change state on the site."""

from collections.abc import Sequence
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.form_login import FormLogin
from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.unsafe_links import record_unsafe_links
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import RequestSkipped
from crawlers.frontier.url_filter import UrlFilter
from crawlers.storage.queue_entry import QueueEntry


class UnsafeActionMiddleware:
    """Checks each entry again when it is leased, as the evidence may be newer than the entry."""

    def __init__(
        self,
        url_filter: UrlFilter,
        redactor: SecretRedactor,
        form_login: FormLogin,
        start_urls: Sequence[str],
    ) -> None:
        self._url_filter, self._redactor = url_filter, redactor
        self._form_login, self._start_urls = form_login, start_urls

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        # Any callback may log in.
        if not (addon.url_filter.has_credentials or addon.hooks.has_callbacks):
            raise NotConfigured
        return cls(addon.url_filter, addon.redactor, addon.form_login, addon.options.url)

    async def process_request(self, request: Request) -> None:
        lease = get_context(request).lease
        # The user chose a start URL, and a spider's request with another method, explicitly.
        if not lease or request.method != "GET" or self._is_given_start(lease.entry):
            return
        if (result := self._url_filter.find_unsafe(request.url)) and result.reason:
            raise RequestSkipped(result.reason, result.rule)

    async def process_response(self, request: Request, response: Response) -> Response:
        if not get_context(request).is_external:
            record_unsafe_links(self._url_filter, self._redactor, request, response)
        return response

    def _is_given_start(self, entry: QueueEntry) -> bool:
        if not entry.start or entry.redirected_from:
            return False
        # The callback of a login in `start` yields links, which are queued as start URLs.
        return not self._form_login.is_discovered or entry.url in self._start_urls
