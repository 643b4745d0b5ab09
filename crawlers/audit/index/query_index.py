"""Runs read-only SQL on an index."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from crawlers.errors import UsageError
from crawlers.options import CrawlOptions
from crawlers.storage.export.isolation import PageFailure
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import MainText

_READ_ACTIONS = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


@dataclass
class QueryResult:
    """The result of a query. `rows` can be iterated once."""

    columns: list[str]
    rows: Iterator[tuple[Any, ...]]

    def iter_dicts(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)


class QueryIndex:
    """A read-only connection to the index of `crawl`, which `refresh_index` must have built."""

    def __init__(
        self, repository: CrawlRepository, crawl: CrawlHandle, options: CrawlOptions
    ) -> None:
        self.repository, self.crawl, self.options = repository, crawl, options
        self._fingerprinter = options.build_fingerprinter()
        uri = repository.paths.get_index_path(crawl.name).absolute().as_uri()
        self._connection = sqlite3.connect(f"{uri}?mode=ro", uri=True, check_same_thread=False)
        self._connection.create_function("main_text", 1, self._read_main_text)
        # The first use of json_each creates a virtual table, which the authorizer would deny.
        self._connection.executescript(
            "PRAGMA cache_size = -64000; SELECT * FROM json_each('[]'), json_tree('[]');"
        )
        self._connection.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READ_ACTIONS else sqlite3.SQLITE_DENY
        )

    def run_query(self, sql: str, parameters: Any = ()) -> QueryResult:
        """Execute `sql`. An SQL error raises UsageError, here or while the rows are iterated."""
        cursor = self._connection.cursor()

        def iter_rows() -> Iterator[tuple[Any, ...]]:
            try:
                cursor.execute(sql, parameters)
                yield ()
                yield from cursor
            except (sqlite3.Error, ValueError) as error:
                cause = "only SELECT is allowed" if "not authorized" in str(error) else error
                raise UsageError(f"The query failed: {str(cause).rstrip('.')}.") from None

        # The first step executes the statement, which sets cursor.description.
        next(rows := iter_rows())
        names = [column[0] for column in cursor.description or ()]
        unique_names = [
            f"{name}_{index + 1}" if name in names[:index] else name
            for index, name in enumerate(names)
        ]
        return QueryResult(unique_names, rows)

    def read_value(self, sql: str, parameters: Any = ()) -> Any:
        """Return the first column of the first row of `sql`, or None if there is no row."""
        return next(self.run_query(sql, parameters).rows, (None,))[0]

    def has_all_links(self) -> bool:
        """Return whether the crawl completed, and read every page of the site that it found."""
        return bool(
            self.read_value("SELECT value FROM index_metadata WHERE name = 'has_all_links'")
        )

    def read_failures(self, *, include_files: bool = True) -> Iterator[PageFailure]:
        """Yield the failures of analysis and indexing."""
        sql = "SELECT * FROM page_failures WHERE ? OR url IN (SELECT url FROM pages)"
        return (PageFailure(*row) for row in self.run_query(sql, (include_files,)).rows)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_main_text(self, url: object) -> str | None:
        key = self._fingerprinter.get_fingerprint(str(url))
        rows = self.crawl.store.lookup_rows(MainText, [f"{key} {url}", key])
        row = rows.get(f"{key} {url}") or rows.get(key)
        return row.text if row else None
