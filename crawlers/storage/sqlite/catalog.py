"""Opens, creates and deletes crawl files."""

import logging
from contextlib import closing
from pathlib import Path

from crawlers.errors import CrawlError, translate_os_errors
from crawlers.storage.rows import CrawlInfo
from crawlers.storage.sqlite.database import SqliteDatabase
from crawlers.storage.sqlite.migration import migrate_database
from crawlers.storage.sqlite.readonly import ReadOnlyStore
from crawlers.storage.sqlite.store import SqliteStore
from crawlers.storage.store import CrawlCatalog

logger = logging.getLogger(__name__)

SUFFIX = ".sqlite"


def open_file(path: Path, *, synchronous: str = "NORMAL") -> SqliteStore | None:
    """Open the crawl file `path`. Return None if it is missing, or its creation was interrupted."""
    if not path.is_file():
        return None
    database = SqliteDatabase(path, synchronous=synchronous)
    store = ReadOnlyStore(database) if database.is_read_only else SqliteStore(database)
    if store.database.has_table("crawl") and next(store.iter_rows(CrawlInfo), None):
        migrate_database(database)
        return store
    store.close()
    return None


def create_file(path: Path, info: CrawlInfo, *, synchronous: str = "NORMAL") -> SqliteStore:
    """Open the crawl file `path`, creating it with `info` if it contains no crawl."""
    if store := open_file(path, synchronous=synchronous):
        return store
    with translate_os_errors(f"write to {path.parent}"):
        path.parent.mkdir(parents=True, exist_ok=True)
    store = SqliteStore(SqliteDatabase(path, synchronous=synchronous))
    if not store.database.is_empty() and not store.database.has_table("records"):
        store.close()
        raise CrawlError(f"{path} is another program's database. Use a different name or path.")
    store.database.apply_schema(__package__)
    store.write(rows=[info])
    return store


def create_empty_store(info: CrawlInfo) -> SqliteStore:
    """Return an in-memory store for a crawl whose results are all on other machines."""
    store = create_file(Path(":memory:"), info)
    store.location = "on other machines"
    return store


def delete_file(path: Path) -> None:
    """Delete the database `path` with its -wal, -shm and worker lock files."""
    with translate_os_errors(f"delete {path}"):
        for file in (path, *path.parent.glob(f"{path.name}-*")):
            if not file.name.endswith(SUFFIX) or file == path:
                file.unlink(missing_ok=True)


class FileCatalog(CrawlCatalog):
    """A directory of crawl files. A crawl's name is its file's stem, so files can be renamed."""

    def __init__(self, directory: Path, *, synchronous: str = "NORMAL") -> None:
        self._directory = directory
        self._synchronous = synchronous
        self.location = str(directory)

    def list_crawls(self) -> list[CrawlInfo]:
        crawls = []
        for path in self._directory.glob(f"*{SUFFIX}"):
            try:
                if store := open_file(path):
                    with closing(store):
                        crawls.append(store.get_info())
                    crawls[-1].key = path.stem
            except CrawlError as error:
                logger.warning("%s The file is omitted from the list of crawls.", error)
        return sorted(crawls, key=lambda info: info.started_at)

    def open(self, name: str) -> SqliteStore | None:
        return open_file(self._get_path(name), synchronous=self._synchronous)

    def create(self, info: CrawlInfo) -> SqliteStore:
        return create_file(self._get_path(info.key), info, synchronous=self._synchronous)

    def delete(self, name: str) -> None:
        delete_file(self._get_path(name))

    def close(self) -> None:
        pass

    def _get_path(self, name: str) -> Path:
        return self._directory / f"{name}{SUFFIX}"
