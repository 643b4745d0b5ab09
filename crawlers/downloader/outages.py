"""Distinguishes a failing host from a failing page, by requesting a URL that worked before."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle
from math import inf
from time import monotonic

from scrapy import Request

from crawlers.caching import BoundedDict, wait_for_shared_task
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import describe_retryable_failure
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.frontier import Frontier, HostOutage
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_host
from crawlers.storage.local_state import LocalState
from crawlers.storage.queue_entry import QueueEntry

logger = logging.getLogger(__name__)

_FAILURES_BEFORE_PROBE = 3
_FIRST_PROBE_DELAY, _MAX_PROBE_DELAY = 0.5, 10.0
_MAX_HOSTS = 10_000
_FEW_GATEWAY_FAILURES, _MANY_GATEWAY_FAILURES = 3, 10
"""So many URLs suggest a partial outage: the first if they are over a third of the host's."""


@dataclass(slots=True)
class _HostHealth:
    probe_urls: deque[str] = field(default_factory=lambda: deque(maxlen=3))
    """Pages that the host served, newest first."""
    served_count: int = 0
    consecutive_failures: int = 0
    gateway_failure_urls: deque[str] = field(
        default_factory=lambda: deque(maxlen=_MANY_GATEWAY_FAILURES)
    )
    recovered_at: float = -inf
    outage_check: asyncio.Task[bool] | None = None
    partial_outage_check: asyncio.Task[bool] | None = None


class OutageDetector:
    """Maintains `Frontier.outages`. A host that has never served a URL has no outage."""

    def __init__(
        self,
        options: CrawlOptions,
        client: SubrequestClient,
        frontier: Frontier,
        batch_writer: BatchWriter,
        local_state: LocalState,
    ) -> None:
        self._options, self._client, self._outages = options, client, frontier.outages
        self._batch_writer, self._local_state = batch_writer, local_state
        self._hosts: BoundedDict[str, _HostHealth] = BoundedDict(_MAX_HOSTS)
        self._monitor_tasks: set[asyncio.Task[None]] = set()

    def record_response(self, entry: QueueEntry, request: Request, status: int) -> None:
        """Record a response that needs no retry."""
        health = self._get_health(entry.host)
        health.consecutive_failures = 0
        # A front server may answer redirects, errors and files while the application is down.
        if status in (200, 304) and entry.is_page and request.method == "GET":
            if not health.probe_urls:
                self._batch_writer.add_rows([LocalState.build_probe_url_row(entry.host, entry.url)])
            health.probe_urls.appendleft(entry.url)
            health.served_count += 1

    def record_gateway_failure(self, url: str) -> None:
        """Record a URL that has used its retries on a status such as 502, 503 or 504."""
        self._get_health(get_host(url)).gateway_failure_urls.append(url)

    async def is_host_at_fault(self, request: Request, *, force: bool) -> bool:
        """Return whether `request` failed during an outage of its host.

        The host is probed after several consecutive failures, or at once with `force`.
        """
        host = get_host(request.url)
        health = self._get_health(host)
        sent_at = monotonic() - get_context(request).elapsed_seconds
        if host in self._outages or sent_at < health.recovered_at:
            return True
        health.consecutive_failures += 1
        if health.outage_check is None or health.outage_check.done():
            if not force and health.consecutive_failures < _FAILURES_BEFORE_PROBE:
                return False
            health.outage_check = asyncio.create_task(self._check_host(host, health, request))
        return await wait_for_shared_task(health.outage_check)

    async def wait_for_partial_outage(self, request: Request, *, force: bool) -> bool:
        """Wait until the host serves a URL that had a gateway failure, and return whether it did.

        A cache can serve the probes while the application behind it is down. That resembles a
        broken section of the site, so the wait is limited and is not repeated after a timeout.
        Without `force`, there is no wait unless several URLs failed.
        """
        health = self._get_health(get_host(request.url))
        check, urls = health.partial_outage_check, [*health.gateway_failure_urls]
        if check is None or (check.done() and check.result()):
            threshold = min(_MANY_GATEWAY_FAILURES, health.served_count // 2)
            if len(urls) < (1 if force else max(_FEW_GATEWAY_FAILURES, threshold)):
                return False
            health.gateway_failure_urls.clear()
            check = asyncio.create_task(self._wait_for_urls(urls, request))
            health.partial_outage_check = check
        return await wait_for_shared_task(check)

    async def _check_host(self, host: str, health: _HostHealth, failed: Request) -> bool:
        urls = [*health.probe_urls] or await self._find_probe_urls(host, failed)
        cause = await self._probe_url(urls[0], failed) if urls else None
        health.consecutive_failures = 0
        if cause and self._client.is_running:
            self._outages[host] = HostOutage(monotonic(), cause)
            timeout = self._options.host_unavailable_timeout
            logger.warning(
                "%s is unavailable (%s). Its URLs wait for up to %g s.", host, cause, timeout
            )
            # The failed URL is probed too, in case the others were valid only once.
            urls += [failed.url] if get_context(failed).lease and failed.method == "GET" else []
            self._monitor_tasks.add(
                task := asyncio.create_task(self._monitor_host(host, urls, failed))
            )
            task.add_done_callback(self._monitor_tasks.discard)
        return cause is not None

    async def _find_probe_urls(self, host: str, failed: Request) -> list[str]:
        """Return a URL that an earlier run or another worker fetched from `host`, if any."""
        if url := await self._batch_writer.run_in_thread(self._local_state.get_probe_url, host):
            return [url]
        found_on = get_context(failed).found_on or ""
        return (
            [found_on] if found_on.startswith(HTTP_PREFIXES) and get_host(found_on) == host else []
        )

    async def _monitor_host(self, host: str, urls: list[str], failed: Request) -> None:
        if await self._poll_urls(urls, failed, inf):
            duration = monotonic() - self._outages.pop(host).started_at
            logger.warning("%s is available again after %.0f s.", host, duration)

    async def _wait_for_urls(self, urls: list[str], failed: Request) -> bool:
        timeout = 2 * self._options.max_delay
        logger.warning(
            "%s still fails, possibly in a partial outage. Waiting up to %g s, twice max_delay.",
            urls[0],
            timeout,
        )
        # A run that is stopping must not record the failures.
        return await self._poll_urls(urls, failed, timeout) or not self._client.is_running

    async def _poll_urls(self, urls: Sequence[str], failed: Request, timeout: float) -> bool:
        """Probe `urls` in rotation, with exponential backoff. Return whether one was served."""
        delay, deadline, url_cycle = _FIRST_PROBE_DELAY, monotonic() + timeout, cycle(urls)
        while monotonic() < deadline:
            probe_at = min(monotonic() + delay, deadline)
            while self._client.is_running and monotonic() < probe_at:
                await asyncio.sleep(0.1)
            if not self._client.is_running:
                break
            if not await self._probe_url(url := next(url_cycle), failed):
                self._get_health(get_host(url)).recovered_at = monotonic()
                return True
            delay = min(2 * delay, _MAX_PROBE_DELAY)
        return False

    async def _probe_url(self, url: str, failed: Request) -> str | None:
        """Request `url`, and return the cause if that fails in a way that may be temporary."""
        crawl_delay = get_context(failed).crawl_delay
        context = RequestContext(
            is_probe=True, crawl_delay=crawl_delay, should_read_body=lambda _: False
        )
        meta = {"dont_obey_robotstxt": True, "dont_cache": True}
        meta |= {"proxy": failed.meta["proxy"]} if "proxy" in failed.meta else {}
        request = build_subrequest(url, context, headers={"Cache-Control": "no-cache"}, meta=meta)
        try:
            return describe_retryable_failure(await self._client.download(request))
        except Exception as error:
            is_running = self._client.is_running
            return describe_retryable_failure(error) if is_running else "the run is stopping"

    def _get_health(self, host: str) -> _HostHealth:
        return self._hosts.get(host) or self._hosts.put(host, _HostHealth())
