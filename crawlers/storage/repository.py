"""Opens crawls on the store and queue backends that the settings select."""

import os
import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from filelock import FileLock
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from crawlers.errors import CrawlError, NotFoundError, UsageError, translate_os_errors
from crawlers.options import CrawlOptions
from crawlers.options.files import parse_start_url
from crawlers.options.model import validate_crawl_name
from crawlers.options.paths import expand_user_path
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.cache import is_writable
from crawlers.storage.paths import CrawlPaths
from crawlers.storage.queue import CrawlQueue
from crawlers.storage.rows import CrawlInfo, CrawlRecord
from crawlers.storage.sqlite.catalog import FileCatalog, create_empty_store, delete_file
from crawlers.storage.sqlite.database import SqliteDatabase
from crawlers.storage.sqlite.queue.queue import SqliteQueue
from crawlers.storage.sqlite.store import SqliteStore
from crawlers.storage.store import CrawlCatalog, CrawlStore, RecordQuery
from crawlers.terminal import get_command_name

if TYPE_CHECKING:
    from crawlers.storage.redis.server import RedisServer

REDIS_ADDRESS_SETTINGS = ("REDIS_HOST", "REDIS_PORT", "REDIS_DB")
_COMMAND_LINE_PRIORITY = SETTINGS_PRIORITIES["cmdline"]


def get_setting(settings: BaseSettings, name: str) -> str | None:
    """Return the setting `name`, or else the environment variable `name`. Empty is None."""
    return settings.get(name, os.environ.get(name)) or None


def has_redis_scheduler(settings: BaseSettings) -> bool:
    scheduler = settings["SCHEDULER"]
    return str(getattr(scheduler, "__module__", scheduler)).startswith("scrapy_redis.")


def uses_redis(settings: BaseSettings, *, by_scheduler: bool = True) -> bool:
    """Return whether `REDIS_URL` or one of scrapy-redis's settings puts the queues in Redis."""
    if get_setting(settings, "REDIS_URL"):
        return True
    if settings["REDIS_URL"] == "" and settings.getpriority("REDIS_URL") == _COMMAND_LINE_PRIORITY:
        return False
    return bool(
        any(settings[name] for name in REDIS_ADDRESS_SETTINGS)
        or settings.getdict("REDIS_PARAMS").keys() & {"url", "host", "port", "unix_socket_path"}
        or (by_scheduler and has_redis_scheduler(settings))
    )


def open_mongo_catalog(uri: str) -> CrawlCatalog:
    from crawlers.storage.mongo.catalog import MongoCatalog

    return MongoCatalog(uri)


def open_store(catalog: CrawlCatalog, name: str | None) -> tuple[str, CrawlStore]:
    """Return the name and the store of the crawl `name`, or of the latest crawl if it is None."""
    if name is None:
        if not (crawls := catalog.list_crawls()):
            raise CrawlError(
                f"There are no crawls in {catalog.location}. "
                f"Start one with: {get_command_name()} crawl site -a url=..."
            )
        name = crawls[-1].key
    else:
        try:
            validate_crawl_name(name)
        except ValueError as error:
            raise UsageError(f"Invalid crawl name {name[:80]!r}: {error}.") from None
    if not (store := catalog.open(name)):
        raise NotFoundError(
            f"There is no crawl {name!r} in {catalog.location}. "
            f"`{get_command_name()} status` lists the crawls."
        )
    return name, store


def _create_empty_queue(path: Path) -> CrawlQueue:
    """Return a read-only substitute for a queue that cannot be created at `path`."""
    database = SqliteDatabase(Path(":memory:"))
    queue = SqliteQueue(database)
    database.read("PRAGMA query_only = true")
    database.path = path
    return queue


@dataclass
class CrawlHandle:
    """The store and the queue of an open crawl. As a context manager, it closes both."""

    name: str
    store: CrawlStore
    queue: CrawlQueue

    def load_options(self) -> CrawlOptions:
        """Return the options that the crawl was started with."""
        return CrawlOptions(**self.store.get_info().options)

    def find_record(self, url: str, query: RecordQuery) -> CrawlRecord | None:
        """Return the record of `url`, which is user input: a URL, or a path on the start site."""
        options = self.load_options()
        try:
            base_url = options.url[0] if options.url and url[:1] == "/" else None
            url = strip_userinfo(parse_start_url(url, base_url))
        except ValueError:
            return None
        fingerprint = options.build_fingerprinter().get_fingerprint(url)
        return self.store.find_record(fingerprint, url, query)

    def close(self) -> None:
        self.queue.close()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class CrawlRepository:
    """Lists, creates, opens and deletes crawls. Methods block.

    Stores are in MongoDB if `MONGO_URI` is set, and queues in Redis if `uses_redis` says so.
    Otherwise they are SQLite files in `CRAWLS_DIR`.
    """

    def __init__(self, settings: BaseSettings) -> None:
        self.paths = CrawlPaths(expand_user_path(get_setting(settings, "CRAWLS_DIR") or "crawls"))
        self._redis: RedisServer | None = None
        if uses_redis(settings):
            from crawlers.storage.redis import server

            self._redis = server.RedisServer(get_setting(settings, "REDIS_URL"), settings)
        if mongo_uri := get_setting(settings, "MONGO_URI"):
            self.catalog = open_mongo_catalog(mongo_uri)
        else:
            # A power failure must not lose a write that Redis has already acknowledged.
            synchronous = "FULL" if self._redis else "NORMAL"
            self.catalog = FileCatalog(self.paths.directory, synchronous=synchronous)

    def lock(self) -> AbstractContextManager[object]:
        """Exclude other processes in a `with` block, so that concurrent runs select one crawl."""
        if self._redis:
            return self._redis.lock()
        with translate_os_errors(f"write to {self.paths.directory}"):
            self.paths.directory.mkdir(parents=True, exist_ok=True)
            return FileLock(self.paths.directory / ".lock").acquire()

    def list_crawls(self, name: str | None = None) -> list[CrawlInfo]:
        """Return the stored crawls and the unfinished crawls in Redis, oldest first.

        The crawl `name` is also included if only its end marker in Redis exists.
        """
        remote = self._redis.list_unfinished_crawls() if self._redis else []
        if self._redis and name and (ended := self._redis.find_ended_crawl(name)):
            remote.append(ended)
        crawls = {info.key: info for info in (*remote, *self.catalog.list_crawls())}
        return sorted(crawls.values(), key=lambda info: info.started_at)

    def create(self, info: CrawlInfo) -> CrawlHandle:
        """Open the crawl `info.key`, creating its store and its queue if they do not exist."""
        store = self.catalog.create(info)
        if self._redis and info.reason is None and not self._redis.find_ended_crawl(info.key):
            self._redis.register_crawl(info)
        return CrawlHandle(info.key, store, self._open_queue(info.key, store))

    def open(self, name: str | None = None, *, to_write: bool = False) -> CrawlHandle:
        """Open the crawl `name`, or the latest crawl. Raise CrawlError if there is none.

        A crawl that exists only in Redis gets an empty store, which persists if `to_write` is set.
        """
        if to_write and not self._redis and not is_writable(self.paths.directory):
            raise CrawlError(
                f"Cannot write to {self.paths.directory}: it is read-only. "
                "Set CRAWLS_DIR to a writable copy."
            )
        crawls = self.list_crawls(name) if self._redis else []
        if info := next((info for info in reversed(crawls) if name in (None, info.key)), None):
            local_store = self.catalog.create(info) if to_write else self.catalog.open(info.key)
            name, store = info.key, local_store or create_empty_store(info)
        else:
            name, store = open_store(self.catalog, name)
        return CrawlHandle(name, store, self._open_queue(name, store))

    def open_previous_store(self, store: CrawlStore) -> CrawlStore | None:
        """Open the crawl that the `since` option of `store` names, or return None."""
        name = store.get_info().options.get("since")
        return self.catalog.open(name) if name else None

    def delete(self, name: str) -> None:
        """Delete the crawl's queue, index, files and store."""
        if self._redis:
            with self.open(name) as crawl:
                crawl.queue.delete()
        delete_file(self.paths.get_queue_path(name))
        delete_file(self.paths.get_index_path(name))
        if (files_directory := self.paths.get_files_directory(name)).is_dir():
            with translate_os_errors(f"delete {files_directory}"):
                shutil.rmtree(files_directory)
        self.catalog.delete(name)

    def close(self) -> None:
        self.catalog.close()
        if self._redis:
            self._redis.close()

    def _open_queue(self, name: str, store: CrawlStore) -> CrawlQueue:
        if self._redis:
            from crawlers.storage.redis.queue import RedisQueue

            return RedisQueue(self._redis, replace(store.get_info(), key=name))
        if isinstance(store, SqliteStore):
            if store.database.is_read_only and not store.database.has_table("queue"):
                return _create_empty_queue(store.database.path)
            return SqliteQueue(store.database)
        if not (path := self.paths.get_queue_path(name)).exists() and not is_writable(path):
            return _create_empty_queue(path)
        with translate_os_errors(f"write to {self.paths.directory}"):
            self.paths.directory.mkdir(parents=True, exist_ok=True)
        return SqliteQueue(SqliteDatabase(path))
