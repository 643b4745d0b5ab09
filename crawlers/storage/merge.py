"""Merges one store into another."""

from collections.abc import Callable, Iterator
from itertools import batched

from crawlers.storage.rows import ROW_TYPES, CrawlInfo, CrawlRecord, ItemRow, MainText, RunRow
from crawlers.storage.store import WITH_BODY, WITHOUT_LINKS, CrawlStore

_BATCH_BYTES = 16_000_000


def merge_stores(source: CrawlStore, target: CrawlStore, on_progress: Callable[[int], None]) -> int:
    """Copy `source` into `target`, and return the number of records written.

    Of two records or items with one key, the later is kept, so the merge can be interrupted and
    repeated. `on_progress` receives the number of records read so far.
    """
    for row_type in ROW_TYPES:
        if row_type not in (CrawlInfo, RunRow, ItemRow):
            batch_size = 200 if row_type is MainText else 2000
            for rows in batched(source.iter_rows(row_type), batch_size, strict=False):
                target.write(rows=rows)
    for items in batched(source.iter_rows(ItemRow), 2000, strict=False):
        stored_items = target.lookup_rows(ItemRow, [item.key for item in items])
        times = {key: item.scraped_at for key, item in stored_items.items()}
        target.write(rows=[item for item in items if item.scraped_at > times.get(item.key, "")])
    ended_keys = {run.key for run in target.iter_rows(RunRow) if run.ended_at}
    target.write(rows=[run for run in source.iter_rows(RunRow) if run.key not in ended_keys])
    read_count = written_count = 0
    for records in _iter_record_batches(source):
        stored = target.lookup_records([record.key for record in records], WITHOUT_LINKS)
        newer = [record for record in records if _is_newer(record, stored.get(record.key))]
        target.write(newer)
        read_count, written_count = read_count + len(records), written_count + len(newer)
        on_progress(read_count)
    return written_count


def _is_newer(record: CrawlRecord, stored: CrawlRecord | None) -> bool:
    if stored is None:
        return True
    new, old = record.item, stored.item
    # A redirect loop sets `error` on a stored record without changing `fetched_at`.
    return (new.fetched_at, new.error is not None) > (old.fetched_at, old.error is not None)


def _iter_record_batches(store: CrawlStore) -> Iterator[list[CrawlRecord]]:
    batch, estimated_bytes = [], 0
    for record in store.iter_records(WITH_BODY):
        batch.append(record)
        estimated_bytes += 10_000 + record.body_byte_count + 200 * len(record.item.links)
        if estimated_bytes > _BATCH_BYTES:
            yield batch
            batch, estimated_bytes = [], 0
    yield batch
