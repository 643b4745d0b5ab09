"""Limits the requests to each host. One host's wait never delays another host."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from crawlers.addon import get_addon
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import (
    FetchError,
    RequestRescheduled,
    RequestSkipped,
    get_retry_after,
)
from crawlers.downloader.rate_limiter import AdaptiveRateLimiter
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.frontier.frontier import Frontier
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import get_host
from crawlers.parsing.urls.skip_reasons import SkipReason

logger = logging.getLogger(__name__)

_MIN_LOGGED_PAUSE = 10
_MAX_SOCKETS = 512
_EXTERNAL_CONCURRENCY = 2
_MAX_HOSTS = 10_000
_MAX_CONSECUTIVE_FAILURES = 10


@dataclass(slots=True)
class _HostState:
    name: str
    limiter: AdaptiveRateLimiter
    delay: float
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    slot_released: asyncio.Event = field(default_factory=asyncio.Event)
    in_flight_count: int = 0
    last_sent_at: float = -inf
    consecutive_failures: int = 0
    failing_since: float = 0


class ThrottleMiddleware:
    """Applies `concurrency`, `delay`, `rate`, Crawl-delay, Retry-After and the adaptive limit.

    Each `download_slot` of a host has its own concurrency and delay, which `DOWNLOAD_SLOTS` may
    set. `rate`, Crawl-delay and Retry-After hold for the whole host.
    """

    def __init__(
        self,
        options: CrawlOptions,
        client: SubrequestClient,
        frontier: Frontier,
        slot_settings: Mapping[str, Mapping[str, Any]],
    ) -> None:
        self._slot_settings = slot_settings
        self._options, self._client, self._frontier = options, client, frontier
        self._is_adaptive = options.throttle == "adaptive"
        self._unavailable_timeout = options.host_unavailable_timeout
        self._rate_interval = 60 / options.rate if options.rate else 0
        self._sockets = asyncio.Semaphore(max(_MAX_SOCKETS, 2 * options.concurrency))
        self._hosts: dict[str, _HostState] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        return cls(
            addon.options, addon.client, addon.frontier, crawler.settings.getdict("DOWNLOAD_SLOTS")
        )

    async def process_request(self, request: Request) -> None:
        context, name = get_context(request), get_host(request.url)
        slot = _get_own_slot(request)
        key = name if slot is None else f"{name} {slot}"
        host = self._hosts.get(key) or self._add_host(key, name, request)
        host_interval = max(self._rate_interval, context.crawl_delay)
        interval = max(host.delay, host_interval)
        async with host.lock:
            while host.in_flight_count >= host.limiter.concurrency:
                host.slot_released.clear()
                await host.slot_released.wait()
            while True:
                await self._sockets.acquire()
                try:
                    delay = self._get_delay(host, context)
                    if delay <= 0 and interval:
                        delay = await self._frontier.acquire_host_slot(
                            name if host_interval else key, interval
                        )
                except BaseException:
                    self._sockets.release()
                    raise
                if delay <= 0:
                    break
                self._sockets.release()
                # Short sleeps let the request notice that the run is stopping.
                await asyncio.sleep(min(delay, 0.5))
            host.in_flight_count += 1
            host.last_sent_at = monotonic()
            context.host_slot = key, host.last_sent_at

    async def process_response(self, request: Request, response: Response) -> Response:
        self._release_slot(request, response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        error = exception if isinstance(exception, FetchError) else None
        is_dropped = error is not None and error.code in (ErrorCode.TIMEOUT, ErrorCode.CONNECTION)
        self._release_slot(request, error.response if error else None, is_dropped)

    def _get_delay(self, host: _HostState, context: RequestContext) -> float:
        """Return the seconds until the request may be sent, or raise if it must not be."""
        if not self._client.is_running or (
            context.cancellation and context.cancellation.is_cancelled
        ):
            raise RequestRescheduled
        now, timeout = monotonic(), self._unavailable_timeout
        pause = self._frontier.get_remaining_pause(host.name)
        # A leased request of a crawled host waits, and the run pauses if nothing else is left.
        max_pause = (
            self._options.max_delay if context.is_external else inf if context.lease else timeout
        )
        if pause > max_pause:
            raise RequestSkipped(
                SkipReason.HOST_UNAVAILABLE, f"it asked for a pause of {pause:,.0f} s"
            )
        if (
            host.consecutive_failures >= _MAX_CONSECUTIVE_FAILURES
            and host.name not in self._frontier.outages
            and host.last_sent_at - host.failing_since > timeout
        ):
            if now - host.last_sent_at < timeout:
                raise RequestSkipped(
                    SkipReason.HOST_UNAVAILABLE, f"every request failed for {timeout:g} s"
                )
            host.consecutive_failures = 0
        limiter = host.limiter
        return max(pause, host.last_sent_at + limiter.interval - now, limiter.paused_until - now)

    def _release_slot(
        self, request: Request, response: Response | None, is_dropped: bool = False
    ) -> None:
        context = get_context(request)
        if context.host_slot is None:
            return
        (key, sent_at), context.host_slot = context.host_slot, None
        host = self._hosts[key]
        host.in_flight_count -= 1
        host.slot_released.set()
        self._sockets.release()
        if not is_dropped and response and response.status not in (429, 503):
            host.consecutive_failures = 0
            if self._is_adaptive:
                host.limiter.record_success(
                    sent_at, monotonic(), request.meta.get("download_latency", 0)
                )
        elif is_dropped or response:
            self._record_failure(host, context, response, sent_at)

    def _record_failure(
        self, host: _HostState, context: RequestContext, response: Response | None, sent_at: float
    ) -> None:
        now = monotonic()
        host.failing_since = host.failing_since if host.consecutive_failures else now
        host.consecutive_failures += 1
        if pause := get_retry_after(response):
            if pause >= _MIN_LOGGED_PAUSE and not self._frontier.get_remaining_pause(host.name):
                logger.warning("%s asks for a pause of %.0f s.", host.name, pause)
            self._frontier.pause_host(host.name, pause)
        is_rate_limit = response is not None and (response.status == 429 or pause is not None)
        # A page that fails repeatedly gives no new information about its host.
        is_first_try = context.lease and not context.lease.entry.tries
        is_informative = is_first_try or (is_rate_limit and pause is None)
        if self._is_adaptive and is_informative and (is_rate_limit or not context.is_external):
            host.limiter.record_failure(sent_at, now, rate_limited=is_rate_limit)

    def _add_host(self, key: str, name: str, request: Request) -> _HostState:
        if len(self._hosts) >= _MAX_HOSTS:
            self._hosts = {
                other_key: host
                for other_key, host in self._hosts.items()
                if host.in_flight_count or host.lock.locked()
            }
        options, slot = self._options, _get_own_slot(request) or urlparse_cached(request).hostname
        limits = self._slot_settings.get(slot or "", {})
        concurrency = limits.get("concurrency", options.concurrency)
        if get_context(request).is_external:
            concurrency = min(concurrency, _EXTERNAL_CONCURRENCY)
        limiter = AdaptiveRateLimiter(concurrency, options.max_delay)
        self._hosts[key] = _HostState(name, limiter, limits.get("delay", options.delay))
        return self._hosts[key]


def _get_own_slot(request: Request) -> str | None:
    """Return the `download_slot` of `request`, unless Scrapy's downloader assigned it."""
    slot: str | None = request.meta.get("download_slot")
    return None if slot == request.meta.get("_download_slot_stamp") else slot
