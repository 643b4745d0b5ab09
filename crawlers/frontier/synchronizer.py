"""Keeps a crawl's store and its queue consistent."""

from collections.abc import Collection
from dataclasses import replace
from itertools import batched
from typing import TYPE_CHECKING

from crawlers.frontier.batch import WriteBatch
from crawlers.frontier.duplicates import list_skipped_entries
from crawlers.frontier.entries import build_entry_factory, build_final_skip
from crawlers.frontier.hooks import NO_HOOKS, CrawlHooks
from crawlers.frontier.rebuild import CHUNK_SIZE, iter_rebuild_batches
from crawlers.frontier.redaction import redact_batch
from crawlers.frontier.redirect_loops import RedirectLoopDetector
from crawlers.items import FinishReason, get_timestamp
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.local_state import LocalState
from crawlers.storage.queue import UNREPLICATED_PREFIX, CrawlQueue, LeaseRequest, SyncResult
from crawlers.storage.queue_entry import SITEMAP
from crawlers.storage.rows import StateRow, StoredRow
from crawlers.storage.shared_state import SharedState, find_reopened_globs, read_shared_values
from crawlers.storage.store import CrawlStore

if TYPE_CHECKING:
    from crawlers.auth.redaction import SecretRedactor

_LIMIT_REASONS = (FinishReason.PAGE_LIMIT, FinishReason.TIME_LIMIT)


class QueueSynchronizer:
    """All methods block, so a run calls them through `BatchWriter.run_in_thread`."""

    def __init__(
        self,
        store: CrawlStore,
        queue: CrawlQueue,
        options: CrawlOptions,
        hooks: CrawlHooks = NO_HOOKS,
        redactor: SecretRedactor | None = None,
    ) -> None:
        self.store, self._queue, self._local_state = store, queue, LocalState(store)
        self._options, self._hooks, self._redactor = options, hooks, redactor
        self._loop_detector = RedirectLoopDetector(store, build_entry_factory(options))
        self._built_epoch: str | None = None
        self._shared_values: dict[str, str] = {}
        self._reopened_globs: set[str] = set()
        """Those of the patterns that other workers reopened before the last commit."""

    def join_queue(self, held_keys: Collection[str] = (), *, follow: bool = True) -> SyncResult:
        """Join the queue, and rebuild it if it does not know this store's records.

        Without `follow`, a rebuild enqueues nothing. The result has all of the shared state.
        """
        self._queue.join(held_keys)
        self._shared_values = {}
        result = self.commit_batch(WriteBatch())
        state = SharedState()
        state.apply_values(result.shared_state)
        if self._built_epoch is None:
            self._built_epoch = self._local_state.get_queue_epoch()
        is_current = state.is_queue_ready and self._built_epoch == state.queue_epoch
        if not state.end_reason and not is_current:
            # A worker that joins late must not rebuild the queue of a crawl that has ended.
            if reason := self.store.get_info().reason:
                self._queue.end(reason)
            else:
                self._rebuild_queue(follow)
                self._local_state.set_queue_epoch(state.queue_epoch)
                self._built_epoch = state.queue_epoch
            result = self.commit_batch(WriteBatch())
        return replace(result, shared_state=dict(self._shared_values))

    def commit_batch(self, batch: WriteBatch, request: LeaseRequest | None = None) -> SyncResult:
        """Store, then acknowledge and lease. A kill in between repeats a fetch and loses none."""
        if self._redactor:
            redact_batch(batch, self._redactor)
        changes = batch.changes
        with self._queue.atomic():
            self.store.write(batch.records, batch.rows + _build_state_rows(changes.shared_state))
            requeued = changes.requeued + self._loop_detector.mark_loops(batch.records)
            globs = self._reopened_globs | find_reopened_globs(changes.shared_state)
            restored = list_skipped_entries(self.store, globs) if globs else []
            result = self._queue.sync(
                replace(changes, requeued=requeued, restored=restored), request or LeaseRequest()
            )
            # Each store also keeps the other workers' changes, in case it must rebuild the queue.
            received = dict(result.shared_state.items() - changes.shared_state.items())
            self.store.write(rows=_build_state_rows(received))
        self._reopened_globs = find_reopened_globs(received)
        self._shared_values |= result.shared_state
        return result

    def end_crawl(self, reason: FinishReason) -> FinishReason:
        """End the crawl, and return the reason of the first worker that did so."""
        if reason in _LIMIT_REASONS:
            entries = (entry for entry, _ in self._queue.iter_unfinished() if entry.kind != SITEMAP)
            for chunk in batched(entries, CHUNK_SIZE, strict=False):
                self.store.write(
                    rows=[build_final_skip(entry, SkipReason(reason)) for entry in chunk]
                )
        info = self.store.get_info()
        if info.reason is None:
            # Retrying the failures of a crawl that reached a limit does not complete it.
            limit = reason == FinishReason.COMPLETED and self._local_state.get_reached_limit()
            info.reason, info.ended_at = limit or reason, get_timestamp()
            self.store.write(rows=[info])
        self._queue.end(info.reason)
        return FinishReason(info.reason)

    def reopen_crawl(self) -> None:
        """Let a crawl that has ended accept entries again."""
        info, state = self.store.get_info(), SharedState()
        if not info.reason:
            state.apply_values(self.join_queue().shared_state)
        if info.reason or state.end_reason:
            self._queue.delete()
            if info.reason in _LIMIT_REASONS:
                self._local_state.set_reached_limit(info.reason)
            self.store.write(rows=[replace(info, reason=None, ended_at=None)])
            self.join_queue(follow=False)

    def _rebuild_queue(self, follow: bool) -> None:
        stored_values, batch = read_shared_values(self.store), WriteBatch()
        for key in stored_values.keys() - self._shared_values.keys():
            batch.changes.shared_state[key] = stored_values[key]
        self.commit_batch(batch)
        factory = build_entry_factory(self._options, self._hooks, self._shared_values)
        batches = iter_rebuild_batches(
            self.store, self._options, factory, self._loop_detector, follow=follow
        )
        for batch in batches:
            batch.changes.shared_state = factory.state.take_changes()
            self.commit_batch(batch)


def _build_state_rows(values: dict[str, str]) -> list[StoredRow]:
    keys = sorted(key for key in values if not key.startswith(UNREPLICATED_PREFIX))
    return [StateRow(key, values[key]) for key in keys]
