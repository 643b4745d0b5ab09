"""Logs in for the pages of `scrapy shell`, `fetch`, `view` and `parse`, which have no lease."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.authenticator import Authenticator
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.frontier.url_filter import UrlFilter
from crawlers.storage.queue_entry import QueueEntry


class DryRunLoginMiddleware:
    """It sees a response before its redirect is followed, as that may be a login challenge."""

    def __init__(self, authenticator: Authenticator, url_filter: UrlFilter) -> None:
        self._authenticator, self._url_filter = authenticator, url_filter

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not (addon.invocation.is_dry_run and addon.authenticator.expects_login):
            raise NotConfigured
        return cls(addon.authenticator, addon.url_filter)

    async def process_request(self, request: Request) -> None:
        if self._is_site_page(request):
            await self._authenticator.prepare_request(request)

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        if not self._is_site_page(request):
            return response
        try:
            entry = QueueEntry(request.url, request.url)
            await self._authenticator.check_response(request, response, entry)
        except RequestRescheduled:
            request.headers.pop("Cookie", None)
            return request.copy()
        except FetchError:
            # The user sees the challenge, which a crawl would store as `login_required`.
            pass
        return response

    def _is_site_page(self, request: Request) -> bool:
        return get_context(request).is_dry_run_page and self._url_filter.is_on_site(request.url)
