"""One connection to a crawl file, shared by its store and its queue."""

import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from itertools import batched, chain
from pathlib import Path
from typing import Any

from crawlers.errors import CrawlError
from crawlers.storage.cache import is_read_only_file
from crawlers.storage.jsontext import from_json
from crawlers.storage.rows import FORMAT_VERSION, check_format_version

_MAX_VARIABLES = 32_000
_NO_LOCKS = "&vfs=unix-none"

sqlite3.register_converter("JSON_TEXT", from_json)
sqlite3.register_converter("BOOL_INT", lambda stored: stored != b"0")


def load_statements(package: str, name: str = "statements.sql") -> dict[str, str]:
    """Return the SQL statements of the file `name` in `package`, by their `-- name: NAME` line."""
    text = files(package).joinpath(name).read_text("utf-8")
    parts = re.split(r"^-- name: (\w+)\n", text, flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def _build_read_only_uri(path: Path) -> str:
    """Return a URI that opens `path` without creating the -wal and -shm files."""
    path = path.resolve()
    if not Path(f"{path}-wal").exists():
        return f"{path.as_uri()}?immutable=1"
    return f"{path.as_uri()}?mode=ro" + ("" if Path(f"{path}-shm").exists() else _NO_LOCKS)


class SqliteDatabase:
    """A thread-safe SQLite connection. Every failure is a CrawlError that names the file."""

    def __init__(self, path: Path, *, synchronous: str = "NORMAL") -> None:
        self.path = path
        self._lock = threading.RLock()
        self._transaction_depth = 0
        self.is_read_only = is_read_only_file(path)
        uri = _build_read_only_uri(path) if self.is_read_only else ""
        with self._lock_connection("open"):
            self._connection = sqlite3.connect(
                uri or path,
                uri=bool(uri),
                timeout=60,
                detect_types=sqlite3.PARSE_DECLTYPES,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=32,
            )
            self._connection.row_factory = sqlite3.Row
        if uri.endswith(_NO_LOCKS):
            # In this mode SQLite keeps the index of the -wal file in memory.
            self.read("PRAGMA locking_mode = EXCLUSIVE")
        self.read(f"PRAGMA synchronous = {synchronous}")
        self.read("PRAGMA cache_size = -16000")
        check_format_version(self.read_value("PRAGMA user_version"), str(path))

    def has_table(self, name: str) -> bool:
        return bool(self.read("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def is_empty(self) -> bool:
        return not self.read("SELECT 1 FROM sqlite_master")

    def apply_schema(self, package: str) -> None:
        """Apply the `schema.sql` of `package` in one transaction."""
        schema = files(package).joinpath("schema.sql").read_text("utf-8")
        with self._lock_connection("write to"):
            self._connection.executescript(
                "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                f"{schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's writes together. The first write locks the file. Blocks can nest."""
        with self._lock_connection("write to"):
            self._transaction_depth += 1
            try:
                yield
                if self._transaction_depth == 1:
                    self._connection.commit()
            except BaseException:
                self._connection.rollback()
                raise
            finally:
                self._transaction_depth -= 1

    def read(self, sql: str, values: Any = ()) -> list[sqlite3.Row]:
        """Run the query `sql`, and return all its rows."""
        with self._lock_connection("read"):
            return self._connection.execute(sql, values).fetchall()

    def read_value(self, sql: str, values: Any = ()) -> Any:
        """Return the first column of the first row of `sql`, or None if it has no rows."""
        rows = self.read(sql, values)
        return rows[0][0] if rows else None

    def write(self, sql: str, values: Any = ()) -> None:
        """Run the statement `sql` in the current transaction, or in a new one."""
        with self.transaction():
            self._begin_write().execute(sql, values)

    def write_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run `sql` for each of `rows`. Faster than `write_rows` if no other thread is busy."""
        with self.transaction():
            self._begin_write().executemany(sql, rows)

    def write_rows(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """Run `sql` with its `{rows}` placeholder expanded to a VALUES list of `rows`.

        `executemany` reacquires the GIL after each row, which is slow while another thread is busy.
        """
        if not rows:
            return
        placeholders = f"({','.join('?' * len(rows[0]))})"
        for batch in batched(rows, _MAX_VARIABLES // len(rows[0]), strict=False):
            values_list = ",".join([placeholders] * len(batch))
            self.write(sql.replace("{rows}", values_list), [*chain(*batch)])

    def iter_rows(self, sql: str, values: dict[str, Any], size: int = 500) -> Iterator[sqlite3.Row]:
        """Yield the rows of `sql`, reading `size` at a time and holding no lock in between.

        `sql` must select `id`, filter on `id > :after` and order by `id`.
        """
        last_id = 0
        while rows := self.read(f"{sql} LIMIT {size}", values | {"after": last_id}):
            yield from rows
            last_id = rows[-1]["id"]

    def close(self) -> None:
        with self._lock_connection("close"):
            self._connection.close()

    def _begin_write(self) -> sqlite3.Connection:
        if not self._connection.in_transaction:
            self._connection.execute("BEGIN IMMEDIATE")
        return self._connection

    @contextmanager
    def _lock_connection(self, action: str) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                raise CrawlError(f"Cannot {action} {self.path}: {error}.") from error
