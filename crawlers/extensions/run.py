"""Opens a run, records how it ended, and closes the crawl."""

import asyncio
import logging
from contextlib import suppress
from time import monotonic
from typing import Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler

from crawlers import signals
from crawlers.addon import get_addon
from crawlers.errors import BackendUnavailableError, CrawlError
from crawlers.extensions.run_log import RunLogHandler
from crawlers.extensions.workers import WorkerProcessPool
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.run_controller import RunController, RunOutcome
from crawlers.frontier.synchronizer import QueueSynchronizer
from crawlers.items import FinishReason, get_timestamp
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import RunRow
from crawlers.storage.shared_state import SharedState

_HEARTBEAT_INTERVAL = 2
_POLL_INTERVAL = 0.05


class RunExtension:
    """Keeps the run's row and log up to date, and supervises the other worker processes."""

    def __init__(
        self,
        crawler: Crawler,
        repository: CrawlRepository,
        crawl: CrawlHandle,
        run: RunController,
        run_row: RunRow,
        state: SharedState,
        frontier: Frontier,
        batch_writer: BatchWriter,
        synchronizer: QueueSynchronizer,
        worker_pool: WorkerProcessPool,
        log_handler: RunLogHandler,
    ) -> None:
        self._crawler, self._repository, self._crawl = crawler, repository, crawl
        self._run, self._run_row, self._state, self._frontier = run, run_row, state, frontier
        self._batch_writer, self._synchronizer = batch_writer, synchronizer
        self._worker_pool, self._log_handler = worker_pool, log_handler
        self._heartbeat_task: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        log_handler = RunLogHandler(addon.run_row.key, addon.redactor, crawler.spider)
        extension = cls(
            crawler,
            addon.repository,
            addon.crawl,
            addon.run,
            addon.run_row,
            addon.state,
            addon.frontier,
            addon.batch_writer,
            addon.synchronizer,
            WorkerProcessPool(addon.crawl.name, addon.options, addon.worker_command),
            log_handler,
        )
        connect = crawler.signals.connect
        if reason := addon.crawl_info.reason:
            addon.run.outcome = RunOutcome(FinishReason(reason), ends_crawl=True)
        else:
            addon.batch_writer.add_rows([addon.run_row])
            connect(extension.start_run, signals.scheduler_opened)
            connect(extension.prepare_shutdown, signals.scheduler_closing)
            connect(extension.finish_run, signals.scheduler_closed)
            connect(log_handler.add_message, signals.message_shown)
        connect(extension.close_crawl, scrapy_signals.engine_stopped)
        return extension

    async def start_run(self) -> None:
        self._heartbeat_task = asyncio.create_task(self._send_heartbeats())
        logging.root.addHandler(self._log_handler)
        await self._worker_pool.start_workers()

    def prepare_shutdown(self) -> None:
        if self._run.outcome is None or self._run.error:
            self._stop_promptly()

    async def finish_run(self, reason: str) -> None:
        """Release the leases, and end the crawl if it is over. `reason` is Scrapy's."""
        run, run_in_thread = self._run, self._batch_writer.run_in_thread
        outcome = self._get_final_outcome(reason)
        try:
            outcome = await run_in_thread(self._store_outcome, outcome)
            if await self._worker_pool.wait_for_workers() and not outcome.ends_crawl:
                workers_outcome = await run_in_thread(self._read_workers_outcome)
                outcome = workers_outcome or outcome
        except CrawlError as error:
            run.record_error(error)
            self._worker_pool.stop_workers()
            await self._worker_pool.wait_for_workers()
        run.outcome = RunOutcome(FinishReason.FAILED) if run.error else outcome

    def close_crawl(self) -> None:
        error = self._run.error
        if self._heartbeat_task:
            self._heartbeat_task.cancel()
            logging.root.removeHandler(self._log_handler)
            if error:
                self._log_handler.add_message(str(error), "error")
            if not isinstance(error, BackendUnavailableError):
                with suppress(CrawlError):
                    self._crawl.store.write(rows=self._log_handler.take_rows())
        self._batch_writer.close()
        self._crawl.close()
        self._repository.close()

    async def _send_heartbeats(self) -> None:
        row, sent_at = self._run_row, monotonic()
        while self._crawler.crawling:
            await asyncio.sleep(_POLL_INTERVAL)
            if (elapsed := monotonic() - sent_at) >= _HEARTBEAT_INTERVAL and not row.ended_at:
                sent_at += elapsed
                row.rate = round((self._run.fetched_count - row.fetched) / elapsed, 1)
                self._update_run_row()
                self._batch_writer.add_rows([row, *self._log_handler.take_rows()])
        self._stop_promptly()

    def _stop_promptly(self) -> None:
        self._run.shorten_retry_timeout()
        self._worker_pool.stop_workers()

    def _get_final_outcome(self, scrapy_reason: str) -> RunOutcome:
        outcome, state = self._run.outcome, self._state
        if scrapy_reason == "start_error":
            # The remaining start requests are not queued yet.
            return RunOutcome(FinishReason.FAILED)
        if outcome is None:
            is_signal = scrapy_reason == "shutdown"
            return RunOutcome(FinishReason.INTERRUPTED if is_signal else FinishReason.STOPPED)
        is_reached = state.is_start_reached or state.end_reason
        if outcome.reason == FinishReason.COMPLETED and not is_reached:
            return RunOutcome(FinishReason.FAILED, ends_crawl=True)
        return outcome

    def _update_run_row(self) -> None:
        row, run = self._run_row, self._run
        row.fetched, row.failed = run.fetched_count, run.failed_count
        row.unchanged, row.heard_at = run.unchanged_count, get_timestamp()

    def _store_outcome(self, outcome: RunOutcome) -> RunOutcome:
        if not self._run.has_crashed:
            self._crawl.queue.leave()
        if outcome.ends_crawl:
            outcome = RunOutcome(self._synchronizer.end_crawl(outcome.reason), ends_crawl=True)
        self._run_row.ended_at, self._run_row.reason = get_timestamp(), outcome.reason
        self._update_run_row()
        self._crawl.store.write(rows=[self._run_row])
        return outcome

    def _read_workers_outcome(self) -> RunOutcome | None:
        """The other processes ran longer than this one, and may have ended the crawl."""
        self._frontier.counts = self._crawl.queue.get_counts()
        reason = self._crawl.store.get_info().reason
        return RunOutcome(FinishReason(reason), ends_crawl=True) if reason else None
