"""Tests whether an index belongs to a crawl, and whether it is up to date."""

from contextlib import closing
from hashlib import blake2b
from importlib.resources import files

from crawlers.storage.jsontext import to_json_bytes
from crawlers.storage.local_state import LocalState
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import RunRow
from crawlers.storage.sqlite.database import SqliteDatabase
from crawlers.storage.store import CrawlStore

_INDEX_VERSION = 2
"""Increment when the same records and the same SQL files would produce a different index."""


def has_index(repository: CrawlRepository, crawl: CrawlHandle, *, require_current: bool) -> bool:
    """Return whether `crawl` has a fully built index, with every record if `require_current`."""
    if not (path := repository.paths.get_index_path(crawl.name)).exists():
        return False
    with closing(SqliteDatabase(path)) as database:
        if read_metadata(database, "index_id") != compute_index_id(crawl.store):
            return False
        state = read_metadata(database, "state")
        return state is not None and (not require_current or state == get_index_state(crawl.store))


def read_metadata(database: SqliteDatabase, name: str) -> str | None:
    sql = "SELECT value FROM index_metadata WHERE name = ?"
    value: str | None = (
        database.read_value(sql, (name,)) if database.has_table("index_metadata") else None
    )
    return value


def write_metadata(database: SqliteDatabase, **values: object) -> None:
    database.write_many("INSERT OR REPLACE INTO index_metadata VALUES (?, ?)", values.items())


def compute_index_id(store: CrawlStore) -> str:
    """Return a digest of the crawl and the index format. An index with another id is rebuilt."""
    info, file_names = store.get_info(), ("schema.sql", "statements.sql")
    sources = [files(__package__).joinpath(name).read_text("utf-8") for name in file_names]
    return _compute_digest([_INDEX_VERSION, sources, info.started_at, info.scope])


def get_index_state(store: CrawlStore) -> str:
    """Return a digest that changes whenever the crawl's data does, without reading its records."""
    # Records change only during a run, so the runs and the counts identify their version.
    runs = [run.to_dict() for run in store.iter_rows(RunRow)]
    counts = sorted(map(repr, store.count_outcomes()))
    attached_at = LocalState(store).get_attached_at()
    return _compute_digest([store.get_info().to_dict(), runs, counts, attached_at])


def _compute_digest(value: object) -> str:
    return blake2b(to_json_bytes(value), digest_size=12).hexdigest()
