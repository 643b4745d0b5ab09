"""Logs in before the first request, and checks each response for a login challenge."""

from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.authenticator import Authenticator
from crawlers.downloader.context import get_context


class LoginMiddleware:
    """Passes the leased requests for the crawled site to the `Authenticator`."""

    def __init__(self, authenticator: Authenticator) -> None:
        self._authenticator = authenticator

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not (addon.authenticator.expects_login or addon.hooks.has_callbacks):
            raise NotConfigured
        crawler.signals.connect(addon.credential_validator.check_finished_run, signals.spider_idle)
        return cls(addon.authenticator)

    async def process_request(self, request: Request) -> None:
        if (lease := get_context(request).lease) and not lease.entry.external:
            await self._authenticator.prepare_request(request)

    async def process_response(self, request: Request, response: Response) -> Response:
        if lease := get_context(request).lease:
            await self._authenticator.check_response(request, response, lease.entry)
        return response
