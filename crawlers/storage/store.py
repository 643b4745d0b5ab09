"""The interfaces to one crawl's results, and to the set of stored crawls."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched

from crawlers.items import Page, Resource
from crawlers.storage.rows import (
    AttachedFieldsRow,
    CrawlInfo,
    CrawlRecord,
    ItemField,
    ListingRow,
    StoredRow,
)


@dataclass(frozen=True, slots=True)
class RecordQuery:
    """Selects records. `links` and `body` choose what to load; the other fields are filters."""

    links: bool = True
    body: bool = False
    pages: bool | None = None
    """True selects pages, False selects resources, and None selects both."""
    failed: bool = False
    """Select only records with an error, or with a status of 400 or more."""
    depth: int | None = None
    fetched_since: str | None = None
    script_groups: tuple[str, ...] | None = None
    matching: str | None = None
    """A case-insensitive substring of the URL or the title."""
    links_to: str | None = None
    """A substring of a link's URL. This is a prefilter: the caller must check each record."""


WITH_BODY = RecordQuery(body=True)
WITH_LINKS = RecordQuery()
WITHOUT_LINKS = RecordQuery(links=False)


@dataclass(frozen=True, slots=True)
class OutcomeCount:
    """The `count` of records with one `kind`, `status`, `error`, `link_status` and `rendered`."""

    kind: str
    status: int | None
    error: str | None
    count: int
    link_status: str | None = None
    rendered: bool | None = False
    elapsed_ms: float = field(default=0, compare=False, repr=False)
    """The sum over those records."""


class CrawlStore(ABC):
    """The records and rows of one crawl. Several workers and readers may use it concurrently.

    Methods block. They raise BackendUnavailableError while the server is unreachable, and the
    caller may then retry. Any other failure is a CrawlError, which stops the run.
    """

    location: str
    """The path or URI to show in messages. It contains no password."""

    @abstractmethod
    def write(self, records: Sequence[CrawlRecord] = (), rows: Sequence[StoredRow] = ()) -> None:
        """Upsert `records` and `rows` by key. A row overwrites only if its `replaces` is true.

        When this returns, the caller may acknowledge the records' queue entries. A failure can
        leave a partial write, so the caller repeats the whole call, which is idempotent.
        """

    @abstractmethod
    def lookup_records(
        self, keys: Collection[str], query: RecordQuery = WITH_LINKS
    ) -> dict[str, CrawlRecord]:
        """Return the records of `keys`, by key. The caller treats a missing key as not fetched.

        Only `query.links` and `query.body` apply; the filters are ignored.
        """

    @abstractmethod
    def iter_records(self, query: RecordQuery = WITH_LINKS) -> Iterator[CrawlRecord]:
        """Yield the records that match `query`, in the order of their first write.

        Memory use is bounded, and the caller may write to the store during the iteration.
        """

    @abstractmethod
    def list_records(self, query: RecordQuery, offset: int, limit: int) -> list[CrawlRecord]:
        """Return up to `limit` of the records of `iter_records(query)`, starting at `offset`.

        The caller paginates with this: a shorter list is the last one.
        """

    @abstractmethod
    def lookup_rows[R: StoredRow](self, row_type: type[R], keys: Collection[str]) -> dict[str, R]:
        """Return the `row_type` rows of `keys`, by key. A key without a row is omitted."""

    @abstractmethod
    def iter_rows[R: StoredRow](
        self, row_type: type[R], non_null_column: str | None = None
    ) -> Iterator[R]:
        """Yield the `row_type` rows, in the order of their first write.

        `non_null_column` selects the rows in which it is set. Items do not support it, and are
        ordered only within a collection. The caller may write during the iteration.
        """

    @abstractmethod
    def count_outcomes(self) -> list[OutcomeCount]:
        """Return one count for each distinct outcome, in no defined order.

        Each record is in exactly one count, so the caller sums them for its totals.
        """

    @abstractmethod
    def count_skips(self) -> dict[str, int]:
        """Return the number of skipped URLs by reason, excluding URLs that have a record."""

    @abstractmethod
    def count_render_reasons(self) -> dict[str, int]:
        """Return the number of records by `render_reason`, excluding those without one."""

    @abstractmethod
    def count_items(self) -> dict[str, int]:
        """Return the number of spider items by collection. Empty collections are omitted."""

    @abstractmethod
    def close(self) -> None:
        """Release the store's own connection, if it has one. The caller must not use it again."""

    def find_record(self, key: str, url: str, query: RecordQuery) -> CrawlRecord | None:
        """Return the record of `url`, whose fingerprint is `key`, or None if it was not fetched.

        If a site distinguishes two URLs with one fingerprint, the second has the key `KEY URL`.
        """
        records = self.lookup_records([f"{key} {url}", key], query)
        return records.get(f"{key} {url}") or records.get(key)

    def get_row[R: StoredRow](self, row_type: type[R], key: str) -> R | None:
        """Return the `row_type` row of `key`, or None if there is none."""
        return self.lookup_rows(row_type, [key]).get(key)

    def get_collections(self) -> dict[str, list[str]]:
        """Return the field names of each item collection. The caller uses them as columns."""
        collections: dict[str, list[str]] = {}
        for row in self.iter_rows(ItemField):
            collections.setdefault(row.collection, []).extend([row.name] if row.name else [])
        return collections

    def iter_items(self, query: RecordQuery = WITH_LINKS) -> Iterator[Page | Resource]:
        """Yield the item of each record that matches `query`, complete for an export."""
        return (record.item for record in self.add_page_metadata(self.iter_records(query), 200))

    def add_page_metadata(
        self, records: Iterable[CrawlRecord], batch_size: int = 20
    ) -> Iterator[CrawlRecord]:
        """Yield `records`, after setting `in_sitemap`, `lastmod` and `fields` on each page."""
        for batch in batched(records, batch_size, strict=False):
            keys = [record.key for record in batch]
            listings = self.lookup_rows(ListingRow, keys)
            attachments = self.lookup_rows(AttachedFieldsRow, keys)
            for record in batch:
                if isinstance(page := record.item, Page):
                    listing, attached = listings.get(record.key), attachments.get(record.key)
                    page.in_sitemap = bool(listing)
                    page.lastmod = listing.lastmod if listing else None
                    page.fields = attached.fields if attached else {}
                yield record

    def get_info(self) -> CrawlInfo:
        """Read the crawl's metadata. To change it, the caller passes it to `write`."""
        return next(self.iter_rows(CrawlInfo))


class CrawlCatalog(ABC):
    """The stores in one directory or MongoDB database. Methods fail as those of CrawlStore do."""

    location: str
    """The path or URI to show in messages. It contains no password."""

    @abstractmethod
    def list_crawls(self) -> list[CrawlInfo]:
        """Return the crawls, oldest first. The caller can pass each `key` to `open`."""

    @abstractmethod
    def open(self, name: str) -> CrawlStore | None:
        """Return the store of the crawl `name`, which the caller closes, or None if it has none.

        Raise CrawlError if the store has a newer format version.
        """

    @abstractmethod
    def create(self, info: CrawlInfo) -> CrawlStore:
        """Return the store of the crawl `info.key`, which the caller closes.

        Create it with `info` if it does not exist. An existing crawl keeps its metadata.
        """

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete the store of the crawl `name`, if any. An interrupted call can be repeated."""

    @abstractmethod
    def close(self) -> None:
        """Close any connection. The caller must not use the catalog's stores afterwards."""
