"""Lists and changes a crawl's queue from outside, whether or not workers are running."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import batched, chain

from crawlers.errors import UsageError
from crawlers.frontier.batch import WriteBatch
from crawlers.frontier.entries import EntryFactory, build_entry_factory, build_final_skip
from crawlers.frontier.rebuild import CHUNK_SIZE
from crawlers.frontier.start_urls import discover_start_urls
from crawlers.frontier.synchronizer import QueueSynchronizer
from crawlers.options.files import parse_start_url
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue import EntryState, LeaseRequest, QueueChanges
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.rows import CrawlRecord, SkipRow
from crawlers.storage.shared_state import SharedState
from crawlers.storage.store import WITHOUT_LINKS, RecordQuery


@dataclass
class QueueListing:
    """One row of `scrapy queue list`."""

    state: str
    url: str
    depth: int
    tries: int
    found_on: str | None
    error: str | None = None
    error_detail: str | None = None


@dataclass
class QueueFilter:
    """Selects entries by URL pattern and by error. An empty list selects all."""

    patterns: Sequence[str] = ()
    errors: Sequence[str] = ()
    """Error codes, statuses, or classes of statuses such as `5xx`."""

    def __post_init__(self) -> None:
        try:
            self._patterns = UrlPatterns(self.patterns)
        except ValueError as error:
            raise UsageError(f"Bad pattern: {error}.") from None
        self._errors = {error.lower() for error in self.errors}

    def matches(self, url: str, *errors: object) -> bool:
        status_classes = (f"{error // 100}xx" for error in errors if isinstance(error, int))
        return (not self._patterns or bool(self._patterns.match(url))) and (
            not self._errors or not self._errors.isdisjoint([*map(str, errors), *status_classes])
        )


def list_entries(crawl: CrawlHandle, state: str, selected: QueueFilter) -> Iterator[QueueListing]:
    """Yield the entries whose `state` is `failed`, `active` or `waiting`."""
    if state == "failed":
        yield from _list_failures(crawl, selected)
        return
    # The leases of a dead worker count as waiting, because the next worker reclaims them.
    is_running = bool(crawl.queue.list_workers())
    unlisted_lease_count = crawl.queue.get_counts().leased if is_running else 0
    for entry, entry_state in crawl.queue.iter_unfinished():
        if state == "active" and not unlisted_lease_count:
            return
        is_active = is_running and entry_state == EntryState.LEASED
        unlisted_lease_count -= is_active
        if is_active == (state == "active") and selected.matches(entry.url):
            yield QueueListing(state, entry.url, entry.depth, entry.tries, entry.found_on)


def parse_urls(crawl: CrawlHandle, texts: Sequence[str]) -> list[str]:
    """Return absolute URLs. A path is resolved against the crawl's first start URL."""
    base_url = next(iter(crawl.load_options().url), None)
    try:
        return [parse_start_url(text, base_url if text[:1] == "/" else None) for text in texts]
    except ValueError as error:
        raise UsageError(f"Nothing was queued: {error}.") from None


def add_urls(crawl: CrawlHandle, urls: Sequence[str]) -> int:
    """Enqueue start URLs even if they were fetched, and return how many the rules allow."""
    added_count = 0
    with _join_queue(crawl) as (synchronizer, entry_factory):
        for chunk in batched(urls, CHUNK_SIZE, strict=False):
            batch = WriteBatch()
            batch.add_discovery(discover_start_urls(chunk, entry_factory), requeue=True)
            batch.changes.shared_state = entry_factory.state.take_changes()
            synchronizer.commit_batch(batch)
            added_count += len(batch.changes.enqueued)
    return added_count


def retry_failures(crawl: CrawlHandle, selected: QueueFilter) -> int:
    """Requeue failures, and return their number. Their records stay until they are replaced."""
    entries = _iter_retry_entries(crawl, selected)
    if (first_entry := next(entries, None)) is None:
        return 0
    retried_count = 0
    with _join_queue(crawl) as (synchronizer, _):
        for chunk in batched(chain([first_entry], entries), CHUNK_SIZE, strict=False):
            synchronizer.commit_batch(WriteBatch(changes=QueueChanges(requeued=[*chunk])))
            retried_count += len(chunk)
    return retried_count


def clear_waiting(crawl: CrawlHandle, selected: QueueFilter) -> int:
    """Skip the entries that no running worker has leased, and return their number."""
    if crawl.store.get_info().reason:
        return 0
    cleared_count = 0
    with _join_queue(crawl) as (synchronizer, _):
        entries = (
            entry
            for entry, state in crawl.queue.iter_unfinished()
            if state != EntryState.LEASED and selected.matches(entry.url)
        )
        for chunk in batched(entries, CHUNK_SIZE, strict=False):
            batch = WriteBatch()
            for entry in chunk:
                batch.rows.append(build_final_skip(entry, SkipReason.CLEARED))
                batch.acknowledge_entry(entry, None)
            synchronizer.commit_batch(batch)
            cleared_count += len(chunk)
    return cleared_count


def stop_workers(crawl: CrawlHandle) -> bool:
    """Tell the workers on all machines to end their runs, and return whether there were any."""
    if not crawl.queue.list_workers():
        return False
    (state := SharedState()).request_stop()
    try:
        crawl.queue.join()
        crawl.queue.sync(QueueChanges(shared_state=state.take_changes()), LeaseRequest())
    finally:
        crawl.queue.leave()
    return True


def _list_failures(crawl: CrawlHandle, selected: QueueFilter) -> Iterator[QueueListing]:
    for item in (record.item for record in _iter_failed_records(crawl, selected)):
        errors = item.error or str(item.status), item.error_detail
        yield QueueListing("failed", item.url, item.depth, item.tries, item.found_on, *errors)
    for skip, entry in _iter_retryable_skips(crawl, selected):
        errors = skip.reason, skip.rule
        yield QueueListing("failed", skip.url, entry.depth, entry.tries, skip.found_on, *errors)


def _iter_failed_records(crawl: CrawlHandle, selected: QueueFilter) -> Iterator[CrawlRecord]:
    for record in crawl.store.iter_records(RecordQuery(links=False, failed=True)):
        if selected.matches(record.item.url, record.item.error, record.item.status):
            yield record


def _iter_retry_entries(crawl: CrawlHandle, selected: QueueFilter) -> Iterator[QueueEntry]:
    entry_factory = build_entry_factory(crawl.load_options())
    yield from map(entry_factory.restore_entry, _iter_failed_records(crawl, selected))
    for _, entry in _iter_retryable_skips(crawl, selected):
        yield replace(entry, tries=0, is_last_try=False, outage_count=0)


def _iter_retryable_skips(
    crawl: CrawlHandle, selected: QueueFilter
) -> Iterator[tuple[SkipRow, QueueEntry]]:
    rows = crawl.store.iter_rows(SkipRow, "entry")
    retryable = (skip for skip in rows if SkipReason(skip.reason).is_retryable)
    skips = (skip for skip in retryable if selected.matches(skip.url, skip.reason))
    for chunk in batched(skips, CHUNK_SIZE, strict=False):
        records = crawl.store.lookup_records([skip.key for skip in chunk], WITHOUT_LINKS)
        for skip in chunk:
            if skip.entry and skip.key not in records:
                yield skip, QueueEntry.from_dict(skip.entry)


@contextmanager
def _join_queue(crawl: CrawlHandle) -> Iterator[tuple[QueueSynchronizer, EntryFactory]]:
    options = crawl.load_options()
    synchronizer = QueueSynchronizer(crawl.store, crawl.queue, options)
    try:
        synchronizer.reopen_crawl()
        shared_values = synchronizer.join_queue().shared_state
        yield synchronizer, build_entry_factory(options, shared_values=shared_values)
    finally:
        crawl.queue.leave()
