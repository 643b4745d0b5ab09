"""A crawl file that cannot be written."""

from collections.abc import Collection, Sequence

from crawlers.storage.cache import get_cache_path
from crawlers.storage.rows import AnalysisRow, CrawlRecord, MainText, StateRow, StoredRow
from crawlers.storage.sqlite.database import SqliteDatabase
from crawlers.storage.sqlite.migration import migrate_database
from crawlers.storage.sqlite.store import SqliteStore

_OVERLAY_TYPES = (AnalysisRow, MainText, StateRow)


class ReadOnlyStore(SqliteStore):
    """Writes analysis results and state to an overlay in the user's cache. Other writes fail.

    `lookup_rows` includes the overlay. `iter_rows`, and therefore a copy, excludes it.
    """

    _overlay: SqliteStore | None = None

    def write(self, records: Sequence[CrawlRecord] = (), rows: Sequence[StoredRow] = ()) -> None:
        if records or not all(isinstance(row, _OVERLAY_TYPES) for row in rows):
            super().write(records, rows)
        elif rows:
            self._open_overlay().write(rows=rows)

    def lookup_rows[R: StoredRow](self, row_type: type[R], keys: Collection[str]) -> dict[str, R]:
        stored = super().lookup_rows(row_type, keys)
        if row_type in _OVERLAY_TYPES:
            stored |= self._open_overlay().lookup_rows(row_type, keys)
        return stored

    def close(self) -> None:
        if self._overlay:
            self._overlay.close()
        super().close()

    def _open_overlay(self) -> SqliteStore:
        if self._overlay is None:
            database = SqliteDatabase(get_cache_path(self.database.path))
            if database.is_empty():
                database.apply_schema(__package__)
            migrate_database(database)
            self._overlay = SqliteStore(database)
        return self._overlay
