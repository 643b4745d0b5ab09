"""Step 1 of a URL's path: builds a request from each lease."""

from collections import deque
from typing import Self

from scrapy import Request, Spider
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.signalmanager import SignalManager
from scrapy.statscollectors import StatsCollector
from scrapy.utils.defer import deferred_from_coro
from twisted.internet.defer import Deferred

from crawlers import signals
from crawlers.addon import get_addon
from crawlers.callbacks.request_filter import RequestFilter
from crawlers.callbacks.request_serializer import RequestSerializer
from crawlers.downloader.context import get_context
from crawlers.downloader.request_factory import RequestFactory
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.entries import build_final_skip
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.hooks import HookError
from crawlers.frontier.lease import get_current_lease
from crawlers.frontier.results import ResultCollector
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.serialization import SKIP_DUPEFILTER
from crawlers.frontier.spider_requests import RequestEnqueuer
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue_entry import QueueEntry


class FrontierScheduler(BaseScheduler):
    """Hands the engine this worker's leases, and passes a spider's requests on to the queue."""

    supports_skip_dupefilter_once = True

    def __init__(
        self,
        signal_manager: SignalManager,
        frontier: Frontier,
        batch_writer: BatchWriter,
        run: RunController,
        result_collector: ResultCollector,
        request_factory: RequestFactory,
        request_serializer: RequestSerializer,
        request_enqueuer: RequestEnqueuer,
        request_filter: RequestFilter,
        stats: StatsCollector,
        *,
        is_dry_run: bool,
    ) -> None:
        self._signal_manager, self._is_dry_run = signal_manager, is_dry_run
        self._frontier, self._batch_writer, self._run = frontier, batch_writer, run
        self._result_collector, self._request_factory = result_collector, request_factory
        self._request_serializer, self._request_enqueuer = request_serializer, request_enqueuer
        self._request_filter, self._stats = request_filter, stats
        self._direct_requests: deque[Request] = deque()
        """They bypass the queue."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        request_factory = RequestFactory(
            addon.options,
            addon.hooks,
            addon.run,
            addon.record_builder,
            addon.callback_runner,
            addon.files_directory,
        )
        return cls(
            crawler.signals,
            addon.frontier,
            addon.batch_writer,
            addon.run,
            addon.result_collector,
            request_factory,
            addon.request_serializer,
            addon.request_enqueuer,
            RequestFilter(crawler, addon.hooks, addon.request_identity, addon.options.depth),
            crawler.stats,
            is_dry_run=addon.invocation.is_dry_run,
        )

    def open(self, spider: Spider) -> Deferred[None]:
        return deferred_from_coro(self._open_queue())

    def close(self, reason: str) -> Deferred[None]:
        return deferred_from_coro(self._close_queue(reason))

    def has_pending_requests(self) -> bool:
        """The engine calls this only when it has no request in progress."""
        if self._direct_requests:
            return True
        for lease in self._frontier.list_downloading_leases():
            lease.skip = build_final_skip(
                lease.entry, SkipReason.MIDDLEWARE, "it was dropped or replaced"
            )
            self._result_collector.collect_result(lease)
        return not self._is_dry_run and self._run.outcome is None

    def enqueue_request(self, request: Request) -> bool:
        """Return False for a duplicate. Raises TypeError if `request` cannot be serialized."""
        context = get_context(request)
        if context.lease and not context.lease.is_scraping:
            # A downloader middleware replaced a leased request with this one.
            self._count_actions("enqueued", "dequeued")
            self._direct_requests.append(request)
        elif self._is_dry_run:
            context.may_render = True
            self._direct_requests.append(request)
        else:
            return self._enqueue_spider_request(request)
        return True

    def next_request(self) -> Request | None:
        if self._direct_requests:
            return self._direct_requests.popleft()
        while (
            not (self._is_dry_run or self._batch_writer.is_full) and self._run.may_start_request()
        ):
            if not (lease := self._frontier.start_lease(self._result_collector.collect_result)):
                break
            if lease.entry.request:
                self._count_dequeued(lease.entry)
            try:
                return self._request_factory.build_request(lease)
            except HookError as error:
                self._run.fail_run(error, lease)
            except Exception as error:
                self._result_collector.collect_exception(lease, error)
        return None

    def _count_dequeued(self, entry: QueueEntry) -> None:
        """Scrapy enqueues a retry and a redirect's target again, so each is counted twice."""
        is_repeated = entry.tries or entry.hop_count
        self._count_actions("dequeued")
        if is_repeated:
            self._count_actions("enqueued")
        elif entry.start:
            self._request_filter.count_depth(0)

    def _count_actions(self, *actions: str) -> None:
        for action in actions:
            self._stats.inc_value(f"scheduler/{action}")
            self._stats.inc_value(f"scheduler/{action}/disk")

    def _enqueue_spider_request(self, request: Request) -> bool:
        """One that is offsite or too deep is passed on too, so that its skip is recorded."""
        lease, request_filter = get_current_lease(), self._request_filter
        depth = lease.entry.depth + 1 if lease and not request.meta.get("depth_reset") else 0
        is_skipped = lease and (
            not request_filter.apply_depth(request, depth)
            or request_filter.count_if_offsite(request)
        )
        if not (is_skipped or request_filter.apply_custom_filter(request)):
            return False
        if lease:
            lease.spider_requests.append(self._request_serializer.serialize_request(request))
        else:
            self._enqueue_start_request(request)
        is_accepted = bool(is_skipped) or request_filter.count_request(request)
        request.meta.pop(SKIP_DUPEFILTER, None)
        return is_accepted

    def _enqueue_start_request(self, request: Request) -> None:
        serialized = self._request_serializer.serialize_request(request)
        try:
            self._batch_writer.add_discovery(
                self._request_enqueuer.discover_start_request(serialized)
            )
        except HookError as error:
            self._run.fail_run(error)
        self._run.cancel_completion()
        if self._frontier.is_empty:
            self._batch_writer.request_commit()

    async def _open_queue(self) -> None:
        await self._signal_manager.send_catch_log_async(signals.scheduler_opened)
        await self._request_filter.open_filter()

    async def _close_queue(self, reason: str) -> None:
        for signal in (signals.scheduler_closing, signals.scheduler_closed):
            await self._signal_manager.send_catch_log_async(signal, reason=reason)
        await self._request_filter.close_filter(reason)
