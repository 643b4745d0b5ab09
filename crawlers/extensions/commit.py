"""Step 8 of a URL's path: stores each batch, and then acknowledges, enqueues and leases."""

import asyncio
from typing import Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlers import signals
from crawlers.addon import get_addon
from crawlers.callbacks.pushed_urls import PushedUrlReader
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.hooks import HookError
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.start_urls import MAX_WAITING_FOR_STARTS, UrlRangeFeeder
from crawlers.items import FinishReason
from crawlers.options import CrawlOptions
from crawlers.storage.queue import LeaseRequest, SyncResult
from crawlers.storage.shared_state import find_reopened_globs
from crawlers.storage.store import RecordQuery

_POLL_INTERVAL = 0.1


class CommitExtension:
    """Commits at least every 100 ms, and after each commit wakes the engine or closes it."""

    def __init__(
        self,
        crawler: Crawler,
        options: CrawlOptions,
        frontier: Frontier,
        batch_writer: BatchWriter,
        run: RunController,
        entry_factory: EntryFactory,
        pushed_url_reader: PushedUrlReader | None,
    ) -> None:
        self._pushed_url_reader = pushed_url_reader
        self._crawler, self._has_depth_limit = crawler, bool(options.depth)
        self._frontier, self._batch_writer, self._run = frontier, batch_writer, run
        self._entry_factory, self._state = entry_factory, entry_factory.state
        self._range_feeder = UrlRangeFeeder(options.url, entry_factory)
        self._requeued_groups: set[str] = set()
        self._is_closing = False
        self._commit_task: asyncio.Task[None] | None = None
        self._close_task: asyncio.Task[None] | None = None
        crawler.signals.connect(self.start_commits, signals.scheduler_opened)
        crawler.signals.connect(self.finish_commits, signals.scheduler_closing)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if addon.crawl_info.reason:
            raise NotConfigured
        return cls(
            crawler,
            addon.options,
            addon.frontier,
            addon.batch_writer,
            addon.run,
            addon.entry_factory,
            addon.pushed_url_reader,
        )

    async def start_commits(self) -> None:
        try:
            self._apply_result(await self._batch_writer.join_queue())
        except Exception as error:
            self._run.abort_run("Joining the crawl", error)
        self._commit_task = asyncio.create_task(self._run_commit_loop())

    async def finish_commits(self) -> None:
        """Commit what is left."""
        self._is_closing = True
        self._batch_writer.request_commit()
        if self._commit_task:
            await self._commit_task

    async def _run_commit_loop(self) -> None:
        run = self._run
        try:
            while run.can_commit and not self._is_closing:
                await self._commit_batch()
                self._notify_engine()
                await self._batch_writer.wait_until_commit_due()
            if run.can_commit:
                await self._commit_batch()
        except Exception as error:
            run.abort_run("The commit", error)
        self._batch_writer.release_waiters()
        while not self._is_closing:
            self._notify_engine()
            await asyncio.sleep(_POLL_INTERVAL)

    async def _commit_batch(self) -> None:
        run, state, batch_writer = self._run, self._state, self._batch_writer
        counts = run.fetched_count, run.failed_count
        self._requeued_groups &= state.rendered_groups
        # Once this batch is stored, no more unrendered pages of these groups will be.
        groups = state.rendered_groups - self._requeued_groups
        result = await batch_writer.commit_batch(self._build_lease_request())
        stop_request, host_report = state.stop_request, state.unavailable_host_report
        self._apply_result(result)
        run.committed_counts = counts
        if state.stop_request != stop_request:
            run.stop_run()
        if state.unavailable_host_report != host_report:
            run.stop_run(FinishReason.HOST_UNAVAILABLE, state.unavailable_host_report[1])
        if groups and not self._is_closing:
            await batch_writer.requeue_records(
                RecordQuery(links=False, script_groups=tuple(groups))
            )
            self._requeued_groups |= groups
        try:
            if reader := self._pushed_url_reader:
                reader.apply_result(result)
            self._enqueue_range_urls()
            run.call_stop_hook()
        except HookError as error:
            run.fail_run(error)
        # The next commit restores the URLs that were skipped for a pattern that has reopened.
        has_reopened = find_reopened_globs(result.shared_state)
        is_idle = self._frontier.is_empty and batch_writer.is_empty and not has_reopened
        run.update_outcome(
            is_idle=is_idle and self._requeued_groups >= state.rendered_groups,
            has_start_urls=self._range_feeder.has_remaining_urls or bool(reader and reader.is_open),
        )

    def _build_lease_request(self) -> LeaseRequest:
        if self._run.outcome or self._is_closing:
            return LeaseRequest()
        has_priorities = self._entry_factory.url_filter.has_priorities
        remaining_pages = self._run.remaining_pages
        request = self._frontier.build_lease_request(remaining_pages, has_priorities=has_priorities)
        if self._pushed_url_reader:
            self._pushed_url_reader.extend_request(request, self._frontier.counts)
        return request

    def _apply_result(self, result: SyncResult) -> None:
        self._state.apply_values(result.shared_state)
        for entry in self._frontier.apply_sync_result(result):
            self._batch_writer.reschedule_entry(entry, 0)
            self._batch_writer.request_commit()

    def _enqueue_range_urls(self) -> None:
        batch_writer = self._batch_writer
        # Under a depth limit, a start URL must be queued before a link can give it a greater depth.
        is_due = self._frontier.counts.unbudgeted < MAX_WAITING_FOR_STARTS or (
            self._has_depth_limit and self._run.has_page_budget
        )
        if is_due and self._range_feeder.has_remaining_urls and not self._run.outcome:
            batch_writer.add_discovery(self._range_feeder.discover_next_urls())
            batch_writer.request_commit()

    def _notify_engine(self) -> None:
        engine, outcome = self._crawler.engine, self._run.outcome
        if not engine.running:
            return
        if not outcome or outcome.reason == FinishReason.COMPLETED:
            # An idle engine polls every 5 s. Its public `crawl` would send `request_scheduled`.
            assert engine._slot
            engine._slot.nextcall.schedule()
        elif not self._close_task:
            self._close_task = asyncio.create_task(engine.close_spider_async(reason=outcome.reason))
