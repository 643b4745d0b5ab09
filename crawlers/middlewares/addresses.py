"""Keeps a crawl that starts on a public site away from private addresses."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from crawlers.addon import get_addon
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import RequestSkipped
from crawlers.downloader.proxies import ProxySelector
from crawlers.downloader.resolver import allows_private_addresses, resolves_to_private
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.addresses import is_private_host
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_host, strip_userinfo
from crawlers.parsing.urls.scope import split_port
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.shared_state import SharedState


class PrivateAddressMiddleware:
    """Skips a URL with a literal private address. The handler's resolver checks host names."""

    def __init__(self, options: CrawlOptions, state: SharedState, proxies: ProxySelector) -> None:
        self._options, self._state, self._proxies = options, state, proxies
        self._last_resolved_host = ""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        return cls(addon.options, addon.state, ProxySelector(addon.options.proxy, crawler.settings))

    async def process_request(self, request: Request) -> None:
        if not request.url.startswith(HTTP_PREFIXES):
            raise RequestSkipped(SkipReason.NOT_HTTP)
        if allows_private_addresses(self._options, self._state):
            return
        host = split_port(get_host(strip_userinfo(request.url)))[0]
        lease = get_context(request).lease
        is_start = lease and lease.entry.start == request.url and not lease.entry.hop_count
        if (
            is_start
            and self._options.allow_private is None
            and await self._is_private_host(host, request)
        ):
            self._state.mark_private_start()
        elif is_private_host(host):
            raise RequestSkipped(SkipReason.PRIVATE, host)

    async def _is_private_host(self, host: str, request: Request) -> bool:
        # A local lookup would disclose a name that only the proxy should resolve.
        proxy = self._proxies.select_proxy(request.url, request.meta)
        if is_private_host(host) or proxy or host == self._last_resolved_host:
            return is_private_host(host)
        has_private_address = await resolves_to_private(host)
        self._last_resolved_host = host
        return has_private_address
