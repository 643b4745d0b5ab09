"""Writes the feeds that `-o`, `-O` and the setting FEEDS name."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlers.addon import get_addon

if TYPE_CHECKING:
    from crawlers.extensions.feed_exporters import BaseFeedExporter


class FeedExtension:
    """Holds an exporter for each kind of feed in use: live, overwritten and appended."""

    def __init__(self, exporters: Sequence[BaseFeedExporter]) -> None:
        # Signals refer to their receivers weakly.
        self._exporters = exporters
        for exporter in exporters:
            exporter.connect_signals()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not crawler.settings["FEEDS"] or addon.invocation.is_dry_run or addon.worker_config:
            raise NotConfigured
        # Importing Scrapy's feed exporter would slow the start of every crawl.
        from crawlers.extensions.feed_cursors import FeedCursorStore
        from crawlers.extensions.feed_exporters import LiveFeedExporter, StoredFeedExporter

        def build_stored_exporter(cursor_store: FeedCursorStore | None) -> StoredFeedExporter:
            return StoredFeedExporter(
                crawler,
                addon.options,
                addon.run,
                addon.crawl,
                addon.repository.paths.directory / ".feeds",
                cursor_store,
                exports_items=addon.hooks.has_callbacks,
            )

        exporters: list[BaseFeedExporter] = []
        with suppress(NotConfigured):
            exporters.append(LiveFeedExporter(crawler, addon.options, addon.run))
        for cursor_store in (None, FeedCursorStore(addon.crawl, addon.run_row)):
            with suppress(NotConfigured):
                exporters.append(build_stored_exporter(cursor_store))
        return cls(exporters)
