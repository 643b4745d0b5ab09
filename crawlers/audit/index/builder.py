"""Updates a crawl's index, and analyses the records that have no current analysis."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import batched
from pathlib import Path

from filelock import FileLock

from crawlers.analysis.runner import AnalysisRunner
from crawlers.audit.index.derived_tables import rebuild_derived_tables
from crawlers.audit.index.encoding import replace_surrogates
from crawlers.audit.index.record_loader import RecordLoader
from crawlers.audit.index.state import (
    compute_index_id,
    get_index_state,
    read_metadata,
    write_metadata,
)
from crawlers.audit.index.url_registry import UrlRegistry
from crawlers.errors import translate_os_errors
from crawlers.options import CrawlOptions
from crawlers.storage.jsontext import to_json
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.sqlite.catalog import delete_file
from crawlers.storage.sqlite.database import SqliteDatabase, load_statements
from crawlers.storage.store import WITHOUT_LINKS, CrawlStore
from crawlers.terminal import StatusLine

_SQL = load_statements(__package__)
_MAX_BATCH_RECORDS, _MAX_BATCH_BYTES = 50, 5_000_000


def refresh_index(repository: CrawlRepository, crawl: CrawlHandle, options: CrawlOptions) -> int:
    """Create or update the index of `crawl`. Return the number of pages and files analysed."""
    store, path = crawl.store, repository.paths.get_index_path(crawl.name)
    previous_store = repository.open_previous_store(store)
    download_directory = repository.paths.get_files_directory(crawl.name) / "downloads"
    runner = AnalysisRunner(store, options, download_directory, previous_store)
    with translate_os_errors(f"write to {path.parent}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock").acquire()
    with lock, closing(_open_database(path, store)) as database, ExitStack() as stack:
        if previous_store:
            stack.callback(previous_store.close)
        expected = {"state": get_index_state(store), "analysis": runner.version}
        if any(read_metadata(database, name) != value for name, value in expected.items()):
            urls = UrlRegistry(database, options.build_fingerprinter())
            _update_index(database, store, runner, urls)
            write_metadata(database, **expected)
    return runner.analysed_count


def _update_index(
    database: SqliteDatabase, store: CrawlStore, runner: AnalysisRunner, urls: UrlRegistry
) -> None:
    loader, status_line = RecordLoader(database, urls), StatusLine()
    total_count, read_count = sum(outcome.count for outcome in store.count_outcomes()), 0

    def get_version(record: CrawlRecord) -> str:
        return f"{record.item.fetched_at} {record.item.error} {runner.get_stamp(record)}"

    def iter_changed_records() -> Iterator[CrawlRecord]:
        nonlocal read_count
        for records in batched(store.iter_records(WITHOUT_LINKS), 500, strict=False):
            keys = [replace_surrogates(record.key) for record in records]
            rows = database.read(_SQL["select_record_versions"], (to_json(keys),))
            indexed_versions = {row[0]: row[1] for row in rows}
            read_count += len(records)
            for key, record in zip(keys, records, strict=True):
                if indexed_versions.get(key) != get_version(record):
                    yield record

    try:
        for batch in runner.analyse_batches(_batch_by_size(iter_changed_records())):
            loader.load_records(
                [(record, analysis, get_version(record)) for record, analysis in batch]
            )
            status_line.update(f"Analysing: {min(read_count, total_count):,} of {total_count:,}")
        status_line.update("Analysing the links")
        with database.transaction():
            rebuild_derived_tables(database, urls, store)
        database.read("PRAGMA wal_checkpoint(TRUNCATE)")
    finally:
        status_line.clear()


def _batch_by_size(records: Iterator[CrawlRecord]) -> Iterator[list[CrawlRecord]]:
    batch, byte_count = [], 0
    for record in records:
        batch.append(record)
        byte_count += record.item.size or 0
        if len(batch) == _MAX_BATCH_RECORDS or byte_count > _MAX_BATCH_BYTES:
            yield batch
            batch, byte_count = [], 0
    yield batch


def _open_database(path: Path, store: CrawlStore) -> SqliteDatabase:
    """Open the index at `path`, and recreate it if it has another format or another crawl."""
    index_id, database = compute_index_id(store), SqliteDatabase(path)
    if read_metadata(database, "index_id") != index_id:
        database.close()
        delete_file(path)
        database = SqliteDatabase(path)
        database.apply_schema(__package__)
        write_metadata(database, index_id=index_id)
    database.read("PRAGMA cache_size = -64000")
    database.read("PRAGMA wal_autocheckpoint = 10000")
    return database
