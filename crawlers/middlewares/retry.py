"""Retries failures that may be temporary. A retry waits in the queue, not in this process."""

import asyncio
import random
from collections.abc import Callable
from time import monotonic
from typing import NoReturn, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name
from scrapy.utils.response import response_status_message

from crawlers.addon import get_addon
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import (
    FetchError,
    RequestRescheduled,
    RequestSkipped,
    describe_retryable_failure,
    get_retry_after,
    get_retry_delay,
)
from crawlers.downloader.outages import OutageDetector
from crawlers.downloader.retry_policy import RetryPolicy
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.frontier.frontier import Frontier
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import get_host, get_origin
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.local_state import LocalState
from crawlers.storage.queue import DEFERRED
from crawlers.storage.queue_entry import MAX_CRASHES, QueueEntry
from crawlers.storage.shared_state import SharedState

_MAX_OUTAGES = 5
"""A URL whose request was followed by this many outages may be their cause, and loses its tries."""


class RetryMiddleware:
    """Gives a request `retries` more tries, and a leased one a last try at the end of the crawl.

    During an outage of its host, a request waits and uses no try.
    """

    def __init__(
        self,
        options: CrawlOptions,
        client: SubrequestClient,
        frontier: Frontier,
        state: SharedState,
        detector: OutageDetector,
        policy: RetryPolicy,
        stats: StatsCollector,
    ) -> None:
        self._options, self._client, self._outages = options, client, frontier.outages
        self._state, self._detector = state, detector
        self._policy, self._stats = policy, stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        options, client, frontier = addon.options, addon.client, addon.frontier
        local_state = LocalState(addon.crawl.store)
        detector = OutageDetector(options, client, frontier, addon.batch_writer, local_state)
        policy = RetryPolicy(crawler.settings, options.retries)
        return cls(options, client, frontier, addon.state, detector, policy, crawler.stats)

    async def process_request(self, request: Request) -> None:
        context = get_context(request)
        entry = context.lease.entry if context.lease else None
        if entry and entry.crash_count >= MAX_CRASHES:
            detail = f"the process died {MAX_CRASHES} times while it handled this URL"
            raise FetchError(ErrorCode.EXCEPTION, detail)
        if self._outages and not context.is_probe:
            await self._wait_while(request, lambda: self._is_held_by_outage(request))
        if entry and entry.outage_count > 1:
            # Jitter separates a URL that causes outages from those that were sent with it.
            send_at = monotonic() + random.uniform(0, entry.outage_count)
            await self._wait_while(
                request, lambda: monotonic() < send_at or self._is_held_by_outage(request)
            )

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        if self._policy.is_retryable_status(response.status):
            return await self._retry_request(request, response) or response
        if (lease := get_context(request).lease) and not lease.entry.external:
            self._detector.record_response(lease.entry, request, response.status)
        return response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if not self._policy.is_retryable_exception(exception):
            return None
        if not (isinstance(exception, RequestSkipped) or getattr(exception, "is_final", False)):
            return await self._retry_request(request, exception)
        # The request was not sent, because robots.txt or its host has had all its tries.
        if (lease := get_context(request).lease) and self._policy.may_retry(request):
            lease.entry.tries = max(lease.entry.tries, self._options.retries)
            reason = exception.reason if isinstance(exception, RequestSkipped) else None
            is_unreachable = reason == SkipReason.ROBOTS_UNREACHABLE
            robots_url = get_origin(request.url) + "/robots.txt" if is_unreachable else None
            await self._handle_exhausted_entry(request, lease.entry, robots_url)
        return None

    def _is_held_by_outage(self, request: Request) -> bool:
        """A leased request waits until the run pauses. A subrequest cannot outlast its page."""
        if (outage := self._outages.get(get_host(request.url))) is None:
            return False
        is_recent = monotonic() - outage.started_at <= self._options.host_unavailable_timeout
        return is_recent or get_context(request).lease is not None

    async def _retry_request(
        self, request: Request, failure: Response | Exception
    ) -> Request | None:
        """Return a subrequest's retry, or None. A leased request is rescheduled by an exception."""
        if not self._policy.may_retry(request):
            return None
        result = failure.response if isinstance(failure, FetchError) else failure
        response = result if isinstance(result, Response) else None
        context = get_context(request)
        entry = context.lease.entry if context.lease else None
        retry_count = max(entry.tries if entry else 0, request.meta.get("retry_times", 0))
        limit = self._policy.get_retry_limit(request)
        delay = get_retry_delay(self._options, retry_count, response, limit)
        if entry and entry.is_last_try:
            delay = None
        outage_count = entry.outage_count if entry else context.outage_count
        # A failure that only the `RETRY_*` settings make retryable says nothing about the host.
        may_be_outage = outage_count < _MAX_OUTAGES and describe_retryable_failure(failure)
        if may_be_outage and await self._is_outage(request, response, delay is None):
            if entry:
                _reschedule_with_all_tries(entry)
            context.outage_count += 1
            return request.copy()
        has_last_try = entry and self._has_last_try(request, entry)
        self._count_failure(failure, is_retried=delay is not None or bool(has_last_try))
        if entry and delay is not None:
            entry.tries += 1
            raise RequestRescheduled(delay)
        if entry:
            is_gateway_failure = response and response.status > 501 and request.method == "GET"
            await self._handle_exhausted_entry(
                request, entry, entry.url if is_gateway_failure else None
            )
        if delay is None:
            return None
        send_at = monotonic() + delay
        await self._wait_while(request, lambda: monotonic() < send_at)
        return request.replace(meta=request.meta | {"retry_times": retry_count + 1})

    def _has_last_try(self, request: Request, entry: QueueEntry) -> bool:
        is_exact = self._policy.get_retry_limit(request) is not None
        return bool(self._options.retries) and not (entry.is_last_try or is_exact)

    def _count_failure(self, failure: Response | Exception, *, is_retried: bool) -> None:
        if not is_retried:
            self._stats.inc_value("retry/max_reached")
            return
        if isinstance(failure, Response):
            reason = response_status_message(failure.status)
        else:
            reason = global_object_name(type(failure))
        self._stats.inc_value("retry/count")
        self._stats.inc_value(f"retry/reason_count/{reason}")

    async def _is_outage(
        self, request: Request, response: Response | None, is_exhausted: bool
    ) -> bool:
        pause = get_retry_after(response)
        # The throttle handles a rate limit and a requested pause, until the tries run out.
        is_throttled = pause is not None or (response is not None and response.status == 429)
        is_past_timeout = (pause or 0) > self._options.host_unavailable_timeout
        if (is_throttled and not is_exhausted) or is_past_timeout:
            return False
        return await self._detector.is_host_at_fault(request, force=is_exhausted)

    async def _handle_exhausted_entry(
        self, request: Request, entry: QueueEntry, gateway_failure_url: str | None
    ) -> None:
        """Return if the failure is final, and otherwise raise RequestRescheduled."""
        options, detector = self._options, self._detector
        if self._has_last_try(request, entry):
            entry.tries, entry.is_last_try = entry.tries + 1, True
            # A crawl that ends by `max_time` never runs out of other work.
            if options.max_time:
                raise RequestRescheduled(options.retry_delay)
            if gateway_failure_url:
                detector.record_gateway_failure(gateway_failure_url)
            raise RequestRescheduled(DEFERRED)
        if gateway_failure_url and entry.outage_count < _MAX_OUTAGES:
            # Without its start URL, one of several sites would be missing from a completed crawl.
            is_lost_site = entry.start in options.url and self._state.is_start_reached
            if await detector.wait_for_partial_outage(request, force=is_lost_site):
                _reschedule_with_all_tries(entry)

    async def _wait_while(self, request: Request, condition: Callable[[], bool]) -> None:
        """Raise RequestRescheduled if the run stops, or the request is cancelled, meanwhile."""
        cancellation = get_context(request).cancellation
        while condition():
            if not self._client.is_running or (cancellation and cancellation.is_cancelled):
                raise RequestRescheduled
            await asyncio.sleep(0.05)


def _reschedule_with_all_tries(entry: QueueEntry) -> NoReturn:
    entry.tries, entry.is_last_try = 0, False
    entry.outage_count += 1
    raise RequestRescheduled
