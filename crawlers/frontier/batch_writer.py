"""Collects the results of a run, and commits them in a thread."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic
from typing import Any

from crawlers.errors import BackendUnavailableError
from crawlers.frontier.batch import WriteBatch
from crawlers.frontier.discovery import Discovery, SeenCache
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.lease import Lease
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.synchronizer import QueueSynchronizer
from crawlers.storage.queue import LeaseRequest, QueueOutOfSyncError, SyncResult
from crawlers.storage.queue_entry import SITEMAP, QueueEntry
from crawlers.storage.rows import StoredRow
from crawlers.storage.store import RecordQuery

logger = logging.getLogger(__name__)

_COMMIT_INTERVAL = 0.1
_TARGET_BATCH_BYTES, _MAX_BATCH_BYTES = 8_000_000, 32_000_000
_BYTES_PER_LINK, _BYTES_PER_ITEM = 200, 1000
_BACKEND_TIMEOUT = 600


class BatchWriter:
    """The only holder of the live batch. What is added to it is stored by the next commit."""

    def __init__(
        self,
        synchronizer: QueueSynchronizer,
        frontier: Frontier,
        run: RunController,
        entry_factory: EntryFactory,
        seen_cache: SeenCache,
    ) -> None:
        self._synchronizer, self._frontier, self._run = synchronizer, frontier, run
        self._entry_factory, self._state = entry_factory, entry_factory.state
        self._seen_cache = seen_cache
        self._batch = WriteBatch()
        self._executor = ThreadPoolExecutor(1, "commit")
        self._commit_requested, self._batch_taken = asyncio.Event(), asyncio.Event()
        self._is_closed = False

    @property
    def is_empty(self) -> bool:
        return not (self._batch or self._state.has_changes or self._frontier.has_changes)

    @property
    def is_full(self) -> bool:
        """Whether the store lags so far behind that no request should start."""
        return self._batch.estimated_bytes > _MAX_BATCH_BYTES

    def add_result(self, lease: Lease, discoveries: Iterable[Discovery]) -> None:
        """Add all that came of `lease`, so that one commit stores and acknowledges it."""
        batch, record = self._batch, lease.record
        for discovery in discoveries:
            self.add_discovery(discovery)
        if lease.entry.kind == SITEMAP:
            return
        batch.rows += [*lease.item_rows, lease.skip] if lease.skip else lease.item_rows
        batch.estimated_bytes += _BYTES_PER_ITEM * len(lease.item_rows)
        if record and lease.keep_record:
            batch.records.append(record)
            batch.estimated_bytes += record.body_byte_count
            batch.estimated_bytes += _BYTES_PER_LINK * len(record.item.links)
        batch.acknowledge_entry(lease.entry, record)
        if batch.estimated_bytes > _TARGET_BATCH_BYTES:
            self.request_commit()

    def add_discovery(self, discovery: Discovery) -> None:
        self._batch.add_discovery(discovery)
        self._seen_cache.add_discovery(discovery)

    def add_pushed_urls(self, values: list[str], discovery: Discovery) -> None:
        """Enqueue start URLs even if they were fetched, and acknowledge the pushed `values`."""
        self._batch.add_discovery(discovery, requeue=True)
        self._batch.changes.pushed_urls += values

    def add_rows(self, rows: Iterable[StoredRow]) -> None:
        self._batch.rows += rows

    def reschedule_entry(self, entry: QueueEntry, delay: float) -> None:
        self._batch.changes.rescheduled.append((entry, delay))

    def requeue_entries(self, entries: Iterable[QueueEntry]) -> None:
        self._batch.changes.requeued += entries

    async def requeue_records(self, query: RecordQuery, error: str | None = None) -> None:
        """Fetch again the stored records that match `query` and, if it is given, `error`."""

        def restore_entries() -> list[QueueEntry]:
            records = self._synchronizer.store.iter_records(query)
            matching = (record for record in records if error in (None, record.item.error))
            return [*map(self._entry_factory.restore_entry, matching)]

        self.requeue_entries(await self.run_in_thread(restore_entries))

    def request_commit(self) -> None:
        """Start the next commit without waiting for the commit interval."""
        self._commit_requested.set()

    async def wait_until_commit_due(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_COMMIT_INTERVAL):
                await self._commit_requested.wait()
        self._commit_requested.clear()

    async def wait_until_batch_taken(self) -> None:
        """Return when the previous batch is stored and the current one is being stored."""
        while self._batch and not self._is_closed:
            self._batch_taken.clear()
            self.request_commit()
            await self._batch_taken.wait()

    async def join_queue(self) -> SyncResult:
        return await self.run_in_thread(self._synchronizer.join_queue)

    async def commit_batch(self, lease_request: LeaseRequest) -> SyncResult:
        """Store the batch, acknowledge it, and lease entries. Raises CrawlError."""
        batch, self._batch = self._batch, WriteBatch()
        batch.changes.shared_state = self._state.take_changes()
        batch.changes.pauses = self._frontier.take_new_pauses()
        self._batch_taken.set()
        try:
            return await self.run_in_thread(self._synchronizer.commit_batch, batch, lease_request)
        except QueueOutOfSyncError:
            return await self._rejoin_queue(batch)

    async def run_in_thread[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function`, which may use the store or the queue, after the calls before it.

        The call is retried while the backend is unavailable, for up to 10 minutes.
        """
        loop, failed_at = asyncio.get_running_loop(), None
        while True:
            try:
                result = await loop.run_in_executor(self._executor, function, *arguments)
                break
            except BackendUnavailableError as error:
                if monotonic() > self._run.retry_deadline:
                    raise
                if failed_at is None:
                    failed_at = monotonic()
                    logger.warning("%s Waiting for it.", error)
                elif monotonic() - failed_at > _BACKEND_TIMEOUT:
                    self._run.shorten_retry_timeout()
                    raise
                await asyncio.sleep(0.5)
        if failed_at:
            logger.warning("The server is back after %.0f s.", monotonic() - failed_at)
        return result

    def release_waiters(self) -> None:
        """Call this when no further commit can be awaited."""
        self._is_closed = True
        self._batch_taken.set()

    def close(self) -> None:
        self._executor.shutdown(wait=False)

    async def _rejoin_queue(self, batch: WriteBatch) -> SyncResult:
        """Recover when the queue lost data or a response, or reclaimed this worker's leases."""
        synchronizer = self._synchronizer
        while True:
            self._seen_cache.clear_cache()
            held_keys = self._frontier.drop_waiting_entries()
            held_keys += batch.list_released_keys() + self._batch.list_released_keys()
            with suppress(QueueOutOfSyncError):
                joined = await self.run_in_thread(synchronizer.join_queue, held_keys)
                result = await self.run_in_thread(synchronizer.commit_batch, batch, LeaseRequest())
                result.shared_state = joined.shared_state | result.shared_state
                return result
