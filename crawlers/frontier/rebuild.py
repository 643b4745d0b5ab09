"""Rebuilds a queue from a store: the start URLs and all stored links, minus what is finished."""

from collections.abc import Iterable, Iterator
from itertools import batched

from crawlers.frontier.batch import WriteBatch
from crawlers.frontier.discovery import Discovery, SeenCache
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.links import LinkFollower, is_crawled_start
from crawlers.frontier.redirect_loops import RedirectLoopDetector
from crawlers.frontier.sitemaps import SitemapEnqueuer
from crawlers.options import CrawlOptions
from crawlers.storage.local_state import LocalState
from crawlers.storage.queue import EntryState, QueueChanges
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import ListingRow, RequestRow, SitemapRow, SkipRow, StartUrlRow
from crawlers.storage.store import CrawlStore, RecordQuery

CHUNK_SIZE = 2000
_RECORD_CHUNK_SIZE = 200


def iter_rebuild_batches(
    store: CrawlStore,
    options: CrawlOptions,
    entry_factory: EntryFactory,
    loop_detector: RedirectLoopDetector,
    *,
    follow: bool,
) -> Iterator[WriteBatch]:
    """Yield batches to commit in order. Without `follow`, they only mark what is finished."""
    for skips in _split_chunks(skip for skip in store.iter_rows(SkipRow) if skip.final):
        acknowledged = [(skip.key, EntryState.SKIPPED, True) for skip in skips]
        yield WriteBatch(changes=QueueChanges(acknowledged))
    for discovery in _iter_discoveries(store, options, entry_factory) if follow else ():
        (batch := WriteBatch()).add_discovery(discovery)
        yield batch
    yield from _iter_record_batches(store, entry_factory, loop_detector, follow)
    # A machine that joined by name may lack the start URLs, so another one must enqueue them.
    if not follow or LocalState(store).has_start_urls():
        entry_factory.state.mark_queue_ready()
        yield WriteBatch()


def _iter_discoveries(
    store: CrawlStore, options: CrawlOptions, entry_factory: EntryFactory
) -> Iterator[Discovery]:
    sitemap_enqueuer = SitemapEnqueuer(options, entry_factory)
    for starts in _split_chunks(store.iter_rows(StartUrlRow)):
        yield _collect_outcomes(entry_factory.create_start_entry(start.url) for start in starts)
    for listings in _split_chunks(store.iter_rows(ListingRow)):
        yield _collect_outcomes(map(sitemap_enqueuer.create_listed_entry, listings))
    yield from map(sitemap_enqueuer.discover_from_rows, _split_chunks(store.iter_rows(SitemapRow)))
    for rows in _split_chunks(store.iter_rows(RequestRow)):
        entries = [QueueEntry.from_dict(row.entry) for row in rows]
        link_keys = (entry.record_key_override for entry in entries if entry.request)
        yield Discovery(entries, suppressed_keys=[*filter(None, link_keys)])


def _iter_record_batches(
    store: CrawlStore,
    entry_factory: EntryFactory,
    loop_detector: RedirectLoopDetector,
    follow: bool,
) -> Iterator[WriteBatch]:
    """Each batch acknowledges its pages and enqueues their links in one step."""
    seen_cache = SeenCache(entry_factory.state)
    link_follower = LinkFollower(entry_factory, seen_cache)
    for records in _split_chunks(store.iter_records(RecordQuery(links=follow)), _RECORD_CHUNK_SIZE):
        batch = WriteBatch(changes=QueueChanges(requeued=loop_detector.mark_loops(records)))
        for record in records:
            entry = entry_factory.restore_entry(record)
            if follow:
                batch.add_discovery(discovery := link_follower.discover_links(entry, record.item))
                seen_cache.add_discovery(discovery)
                if is_crawled_start(entry, record.item):
                    entry_factory.state.mark_start_reached(entry.url)
            batch.acknowledge_entry(entry, record)
            batch.changes.suppressed += [record.key] if entry.request else []
        yield batch


def _collect_outcomes(outcomes: Iterable[QueueEntry | SkipRow]) -> Discovery:
    discovery = Discovery()
    for outcome in outcomes:
        discovery.add_outcome(outcome)
    return discovery


def _split_chunks[T](values: Iterable[T], size: int = CHUNK_SIZE) -> Iterator[tuple[T, ...]]:
    return batched(values, size, strict=False)
