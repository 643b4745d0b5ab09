"""Reads a stored crawl."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any, Self

from scrapy.settings import Settings

from crawlers.api.environment import build_settings
from crawlers.api.pages import CrawledPage
from crawlers.archive.exporting import build_link_table
from crawlers.audit.status import get_status
from crawlers.errors import CrawlError
from crawlers.pipelines.item_rows import get_item_fields
from crawlers.storage.export.items import iter_stored_items
from crawlers.storage.local_state import LocalState
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.rows import AttachedFieldsRow, get_collection_name
from crawlers.storage.store import WITH_BODY, WITHOUT_LINKS, RecordQuery


class StoredCrawl:
    """A crawl's results. Iterators are lazy. The store is open until this is closed or dropped."""

    def __init__(self, settings: Settings, name: str | None, reason: str | None = None) -> None:
        exit_stack = ExitStack()
        self.close = weakref.finalize(self, exit_stack.close)
        # A fake site's directory is deleted when its settings are garbage-collected.
        self._settings = settings
        repository = exit_stack.enter_context(closing(CrawlRepository(settings)))
        crawl = exit_stack.enter_context(repository.open(name))
        self._crawl, self._store = crawl, crawl.store
        status = get_status(crawl)
        self.name = crawl.name
        self.location = crawl.store.location
        self.reason: str | None = reason or status["reason"]
        """Why the run ended. None while the crawl is running."""
        self.counts: dict[str, int] = {
            **{name: status[name] for name in ("pages", "resources", "failed", "waiting")},
            "skipped": sum(status["skipped"].values()),
            "items": sum(crawl.store.count_items().values()),
        }

    def pages(self) -> Iterator[CrawledPage]:
        """Yield every page, including redirects and failures."""
        return self._iter_pages(RecordQuery(body=True, pages=True))

    def resources(self) -> Iterator[CrawledPage]:
        return self._iter_pages(RecordQuery(body=True, pages=False))

    def failures(self) -> Iterator[CrawledPage]:
        return self._iter_pages(RecordQuery(body=True, failed=True))

    def links(self) -> Iterator[dict[str, Any]]:
        yield from build_link_table(self._store).iter_dicts()

    def items(self, kind: type | str | None = None) -> Iterator[dict[str, Any]]:
        """Yield the fields of the spider's items: all of them, or those of the class `kind`."""
        name = kind.__name__ if isinstance(kind, type) else kind
        if not name or get_collection_name(name) in self._store.get_collections():
            yield from map(dict, iter_stored_items(self._store, name))

    def page(self, url: str) -> CrawledPage | None:
        """Return the page at `url`, which may be a path, or None if it was not fetched."""
        record = self._crawl.find_record(url, WITH_BODY)
        if record is None:
            return None
        return CrawledPage.from_record(next(self._store.add_page_metadata([record])))

    def attach(self, page: CrawledPage | str, /, **fields: Any) -> None:
        """Merge `fields` into the `fields` of `page`, a page or a URL. Exports include them."""
        record = (
            self._crawl.find_record(page, WITHOUT_LINKS) if isinstance(page, str) else page.record
        )
        if record is None:
            raise CrawlError(f"The crawl {self.name!r} has no page {page}. Pass a fetched URL.")
        existing = self._store.get_row(AttachedFieldsRow, record.key)
        values = (existing.fields if existing else {}) | get_item_fields(fields)
        self._store.write(
            rows=[AttachedFieldsRow(record.key, values), LocalState.build_attached_at_row()]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<crawl {self.name}: {self.reason or 'running'}, {self.counts['pages']:,} pages>"

    def _iter_pages(self, query: RecordQuery) -> Iterator[CrawledPage]:
        records = self._store.add_page_metadata(self._store.iter_records(query))
        yield from map(CrawledPage.from_record, records)


def open_crawl(
    name: str | None = None, *, settings: Mapping[str, Any] | None = None
) -> StoredCrawl:
    """Open the crawl `name`, or the latest. `settings` may set `CRAWLS_DIR` or `MONGO_URI`."""
    return StoredCrawl(build_settings(settings), name)
