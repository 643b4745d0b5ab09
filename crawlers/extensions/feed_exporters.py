"""Subclasses of Scrapy's feed exporter, each of which writes one kind of feed."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack
from enum import Enum, auto
from pathlib import Path
from typing import Any

from filelock import FileLock
from itemadapter import ItemAdapter
from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import (
    FeedExporter,
    FeedSlot,
    FeedStorageProtocol,
    FileFeedStorage,
    ItemFilter,
    StdoutFeedStorage,
)

from crawlers.errors import CrawlError, translate_os_errors
from crawlers.extensions.feed_cursors import FeedCursor, FeedCursorStore
from crawlers.extensions.feed_files import StagedFile, compute_digest
from crawlers.extensions.feed_merging import DOCUMENT_FORMATS
from crawlers.extensions.feed_streams import StreamFeedStorage, UnbufferedFeedStorage, is_stream
from crawlers.frontier.lease import get_current_lease
from crawlers.frontier.run_controller import RunController
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.cache import get_cache_path, is_writable
from crawlers.storage.export.items import StoredItem
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.rows import ItemRow, get_collection_name
from crawlers.storage.store import RecordQuery
from crawlers.terminal import escape_controls

logger = logging.getLogger(__name__)


class FeedKind(Enum):
    LIVE = auto()
    OVERWRITTEN = auto()
    APPENDED = auto()


def _get_feed_kind(uri: str, feed_options: dict[str, Any], options: CrawlOptions) -> FeedKind:
    """A record may still be replaced, as by its rendering, so a feed is live only if it must be."""
    if feed_options.get("mode") == "overwrite":
        return FeedKind.OVERWRITTEN
    is_endless = options.keep_alive and feed_options["format"] not in DOCUMENT_FORMATS
    is_live = (is_endless or uri.startswith("stdout:")) and options.workers == 1
    return FeedKind.LIVE if is_live else FeedKind.APPENDED


def _escape_surrogates(value: Any) -> Any:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_escape_surrogates(key): _escape_surrogates(part) for key, part in value.items()}
    return [*map(_escape_surrogates, value)] if isinstance(value, list) else value


class _StoredItemFilter(ItemFilter):
    """Matches `item_classes` by name, as a stored item is no instance of its original class."""

    def accepts(self, item: Any) -> bool:
        names = (get_collection_name(item_class.__name__) for item_class in self.item_classes)
        return super().accepts(item) or (isinstance(item, StoredItem) and item.collection in names)


class BaseFeedExporter(FeedExporter):
    """Exports the feeds of `kind`, and reports failures to `run`.

    Raises NotConfigured if there is no such feed.
    """

    def __init__(
        self, crawler: Crawler, options: CrawlOptions, run: RunController, kind: FeedKind
    ) -> None:
        self._run = run
        self._close_errors: list[OSError] = []
        super().__init__(crawler)
        self.feeds = {
            uri: feed_options
            for uri, feed_options in self.feeds.items()
            if _get_feed_kind(uri, feed_options, options) == kind
        }
        if not self.feeds:
            raise NotConfigured

    def connect_signals(self) -> None:
        """Connect what Scrapy's `from_crawler` does, except for the state of JOBDIR."""
        connect = self.crawler.signals.connect
        connect(self.open_spider, signals.spider_opened)
        connect(self._on_engine_started, signals.engine_started)
        connect(self.item_scraped, signals.item_scraped)
        connect(self.close_spider, signals.spider_closed)

    def _create_file_storage(self, path: Path, feed_options: dict[str, Any]) -> FeedStorageProtocol:
        raise NotImplementedError

    def _get_storage(self, uri: str, feed_options: dict[str, Any]) -> FeedStorageProtocol:
        storage = super()._get_storage(uri, feed_options)
        if type(storage) is StdoutFeedStorage:
            return StreamFeedStorage(storage, self._close_errors)
        if type(storage) is not FileFeedStorage or feed_options.get("mode") == "create":
            return storage
        path = Path(storage.path)
        if is_stream(path):
            return StreamFeedStorage(storage, self._close_errors)
        return self._create_file_storage(path, feed_options)

    async def _close_slot(self, slot: FeedSlot, spider: Spider) -> None:
        """Scrapy runs this in a task whose exception it never reads."""
        try:
            await super()._close_slot(slot, spider)
        except OSError as error:
            self._close_errors.append(error)
        if isinstance(slot.storage, StagedFile | StreamFeedStorage | UnbufferedFeedStorage):
            replaced = StdoutFeedStorage if slot.uri.startswith("stdout:") else FileFeedStorage
            self._rename_stats(type(slot.storage).__name__, replaced.__name__)

    def _rename_stats(self, old_class_name: str, new_class_name: str) -> None:
        """Scrapy names a feed's stats after its storage class, and monitors expect its own."""
        stats = self.crawler.stats
        for key in [*stats.get_stats()]:
            prefix, _, class_name = key.rpartition("/")
            if class_name == old_class_name:
                stats.inc_value(f"{prefix}/{new_class_name}", stats.get_stats().pop(key))

    async def _close_slots(self, spider: Spider) -> None:
        await super().close_spider(spider)
        if self._close_errors:
            error = self._close_errors[0]
            self._close_errors.clear()
            raise error


class LiveFeedExporter(BaseFeedExporter):
    """Writes each item when it is scraped, before its page is stored."""

    def __init__(self, crawler: Crawler, options: CrawlOptions, run: RunController) -> None:
        super().__init__(crawler, options, run, FeedKind.LIVE)
        self._operation = f"write {', '.join(map(strip_userinfo, self.feeds))}"

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        try:
            with translate_os_errors(self._operation):
                await super().item_scraped(item, spider)
                for slot in self.slots:
                    if slot.file:
                        slot.file.flush()
        except CrawlError as error:
            # The URL returns to the queue, so the next run writes its rows.
            self._run.fail_run(error, get_current_lease())

    async def close_spider(self, spider: Spider) -> None:
        try:
            with translate_os_errors(self._operation):
                await self._close_slots(spider)
        except CrawlError as error:
            self._run.record_error(error)

    def _create_file_storage(self, path: Path, feed_options: dict[str, Any]) -> FeedStorageProtocol:
        return UnbufferedFeedStorage(str(path), feed_options=feed_options)


class StoredFeedExporter(BaseFeedExporter):
    """Writes feeds from the store when the run ends. Until then, their files are unchanged.

    With `cursor_store`, it appends to each appended feed the rows that the feed lacks. Without,
    it writes the whole crawl, over all runs and workers, to each overwritten feed. The rows are
    the spider's items if `exports_items`, and otherwise the records.
    """

    def __init__(
        self,
        crawler: Crawler,
        options: CrawlOptions,
        run: RunController,
        crawl: CrawlHandle,
        staging_directory: Path,
        cursor_store: FeedCursorStore | None,
        *,
        exports_items: bool,
    ) -> None:
        self._crawl, self._cursor_store, self._exports_items = crawl, cursor_store, exports_items
        self._staged_files: list[StagedFile] = []
        self._staging_directory = staging_directory
        if not is_writable(staging_directory):
            self._staging_directory = get_cache_path(staging_directory)
        kind = FeedKind.APPENDED if cursor_store else FeedKind.OVERWRITTEN
        super().__init__(crawler, options, run, kind)
        for uri, feed_options in self.feeds.items():
            if "item_filter" not in feed_options:
                self.filters[uri] = _StoredItemFilter(feed_options)
        if cursor_store:
            cursor_store.register_feeds(self.feeds)

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        pass

    async def close_spider(self, spider: Spider) -> None:
        """Write every feed. One that fails does not stop the others."""
        has_failed = False
        for slot in [*self.slots]:
            try:
                with translate_os_errors(f"write {strip_userinfo(slot.uri)}"):
                    await self._write_feed(slot, spider)
            except CrawlError as error:
                has_failed = True
                advice = f"To write its rows, run again with -a crawl={self._crawl.name}."
                self._run.record_error(CrawlError(f"{error} {advice}"))
        try:
            if self._cursor_store and not has_failed:
                self._cursor_store.clear_pending_rows()
        except CrawlError as error:
            self._run.record_error(error)

    def _create_file_storage(self, path: Path, feed_options: dict[str, Any]) -> FeedStorageProtocol:
        self._staged_files.append(StagedFile(path, feed_options, self._staging_directory))
        return self._staged_files[-1]

    async def _write_feed(self, slot: FeedSlot, spider: Spider) -> None:
        self._staging_directory.mkdir(parents=True, exist_ok=True)
        lock_name = f"lock-{compute_digest(os.path.realpath(slot.uri_template))}"
        with FileLock(self._staging_directory / lock_name), ExitStack() as stack:
            self.slots = [slot]
            self._staged_files = [slot.storage] if isinstance(slot.storage, StagedFile) else []
            stack.callback(self._remove_staged_files)
            cursor_store, failure_count = self._cursor_store, self._count_failures()
            cursor = cursor_store.open_cursor(slot.uri_template) if cursor_store else None
            for key, item in self._iter_rows(cursor):
                await self._export_row(key, item, spider)
            await self._close_slots(spider)
            if self._count_failures() > failure_count:
                raise CrawlError(f"Cannot write {strip_userinfo(slot.uri)}; the log has the cause.")
            files = [file for file in self._staged_files if file.is_open]
            extents = [extent for file in files if (extent := file.prepare())]
            if cursor and extents:
                cursor.prepare(extents)
            for file in files:
                file.commit()
            if cursor:
                cursor.commit()

    def _remove_staged_files(self) -> None:
        for file in self._staged_files:
            file.clean_up()

    def _count_failures(self) -> int:
        """Scrapy logs and counts the failures of a storage, and does not raise them."""
        prefixes = ("feedexport/failed_count/", "feedexport/conflicts/")
        stats = self.crawler.stats.get_stats()
        return sum(count for name, count in stats.items() if name.startswith(prefixes))

    def _iter_rows(self, cursor: FeedCursor | None) -> Iterator[tuple[str, Any]]:
        """Yield the key and item of each row that the feed lacks, or of all without a cursor."""
        store = self._crawl.store
        if self._exports_items:
            collections = store.get_collections().values()
            columns = [*dict.fromkeys(name for names in collections for name in names)]
            for row in store.iter_rows(ItemRow):
                if cursor is None or cursor.accept_item(row):
                    yield row.key, StoredItem(row, columns)
            return
        query = RecordQuery(fetched_since=cursor.since if cursor else None)
        for record in store.add_page_metadata(store.iter_records(query), 200):
            if cursor is None or cursor.accept_row(record.key, record.item.fetched_at):
                yield record.key, record.item

    async def _export_row(self, key: str, item: Any, spider: Spider) -> None:
        """Export `item`, or log its `key` if the format cannot represent it."""
        try:
            try:
                await super().item_scraped(item, spider)
            except UnicodeEncodeError:
                adapter = ItemAdapter(item)
                adapter.update({name: _escape_surrogates(adapter[name]) for name in adapter})
                await super().item_scraped(item, spider)
        except OSError:
            raise
        except Exception as error:
            uri = strip_userinfo(self.slots[0].uri)
            logger.error("%s", escape_controls(f"The row {key[:200]} is not in {uri}: {error}."))
