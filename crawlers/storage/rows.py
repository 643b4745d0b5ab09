"""The rows and records of a store. Their field names are the stored column names."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, ClassVar

from scrapy.http import HtmlResponse

from crawlers.errors import CrawlError
from crawlers.items import PAGE, Link, Page, Resource, get_timestamp

FORMAT_VERSION = 2
"""Each format only adds to the one before, and the stores read an absent value as None."""


def check_format_version(version: int, location: str) -> None:
    """Raise CrawlError if the store at `location` has a `version` that this one cannot read."""
    if version > FORMAT_VERSION:
        raise CrawlError(
            f"{location} was written by a newer version of crawlers: its format is {version}, "
            f"and this version reads up to {FORMAT_VERSION}. Upgrade crawlers."
        )


@dataclass(slots=True)
class StoredRow:
    """One row of `table`. Writing the same `key` again never adds a second row."""

    table: ClassVar[str]
    key: str

    @property
    def replaces(self) -> bool:
        """Whether this row overwrites a stored row with its key. Otherwise it is discarded."""
        return True

    @classmethod
    def get_columns(cls) -> tuple[str, ...]:
        return tuple(name for name in cls.__dataclass_fields__ if name != "table")

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.get_columns()}


@dataclass(slots=True)
class CrawlInfo(StoredRow):
    """A crawl's metadata. `key` is its name, and `reason` is None until it has ended."""

    table = "crawl"
    spider: str
    options: dict[str, Any]
    scope: dict[str, Any]
    started_at: str = field(default_factory=get_timestamp)
    ended_at: str | None = None
    reason: str | None = None


@dataclass(slots=True)
class RunRow(StoredRow):
    """One process's part of a crawl. `reason` is None while it runs, and if it was killed."""

    table = "runs"
    machine: str
    pid: int
    options: dict[str, Any]
    started_at: str = field(default_factory=get_timestamp)
    ended_at: str | None = None
    reason: str | None = None
    fetched: int = 0
    failed: int = 0
    unchanged: int = 0
    heard_at: str = field(default_factory=get_timestamp)
    rate: float = 0
    """URLs per second at `heard_at`, the time of the run's last heartbeat."""


@dataclass(slots=True)
class LogLine(StoredRow):
    """One of a worker's most recent log messages."""

    table = "log"
    worker: str
    level: str
    text: str
    at: str = field(default_factory=get_timestamp)


@dataclass(slots=True)
class StartUrlRow(StoredRow):
    table = "starts"
    url: str


@dataclass(slots=True)
class StateRow(StoredRow):
    """One value of `SharedState` or `LocalState`, which define the keys."""

    table = "notes"
    value: str


@dataclass(slots=True)
class SkipRow(StoredRow):
    """A URL that was discovered and not fetched. Readers ignore it if the URL has a record.

    `rule` is the pattern or robots.txt line that matched. A `final` skip was decided after the URL
    was enqueued, and overwrites a skip that was decided from a single link.
    """

    table = "skips"
    url: str
    reason: str
    rule: str | None = None
    found_on: str | None = None
    final: bool = False
    entry: dict[str, Any] | None = None
    """The serialized queue entry, for `queue retry`, if `reason` is retryable."""

    @property
    def replaces(self) -> bool:
        return self.final


@dataclass(slots=True)
class RobotsFile(StoredRow):
    """The robots.txt of the origin `key`, decoded as Latin-1. `text` is empty if there is none."""

    table = "robots"
    text: str


@dataclass(slots=True)
class SitemapRow(StoredRow):
    """A sitemap. `urls` is its URL count once parsed. `found_on` is None if `url` was guessed."""

    table = "sitemaps"
    url: str
    found_on: str | None
    urls: int | None = None
    problem: str | None = None

    @property
    def replaces(self) -> bool:
        return self.urls is not None


@dataclass(slots=True)
class ListingRow(StoredRow):
    """A page that `sitemap` lists, with the `depth` at which it is enqueued."""

    table = "listings"
    url: str
    sitemap: str
    lastmod: str | None
    depth: int


@dataclass(slots=True)
class RequestRow(StoredRow):
    """The queue entry of a spider request, stored so that the queue can be rebuilt."""

    table = "requests"
    entry: dict[str, Any]

    @property
    def replaces(self) -> bool:
        return False


@dataclass(slots=True)
class AttachedFieldsRow(StoredRow):
    """The fields that a user attached to the page `key`."""

    table = "attached"
    fields: dict[str, Any]


MISSING_FIELDS = "missing_required"
"""The attached field that lists the required item fields which a page lacks."""


@dataclass(slots=True)
class ItemField(StoredRow):
    """A field of the items in `collection`. A row with an empty `name` declares the collection."""

    table = "item_fields"
    collection: str
    name: str

    @property
    def replaces(self) -> bool:
        return False


@dataclass(slots=True)
class ItemRow(StoredRow):
    """A spider's item. Without a declared key it has a `page`, whose next record deletes it."""

    table = "scraped"
    collection: str
    page: str | None
    found_on: str | None
    fields: dict[str, Any]
    scraped_at: str = field(default_factory=get_timestamp)


@dataclass(slots=True)
class AnalysisRow(StoredRow):
    """The `results` and `errors` of the record `key`, by analyser name.

    `stamp` identifies the fetch, the analysers and their arguments, so a stale row is detected.
    """

    table = "analyses"
    stamp: str
    results: dict[str, Any]
    errors: dict[str, str]


@dataclass(slots=True)
class MainText(StoredRow):
    """The main text of the page or document `key`."""

    table = "texts"
    text: str


ROW_TYPES: tuple[type[StoredRow], ...] = (
    *(CrawlInfo, RunRow, LogLine, StartUrlRow, StateRow, SkipRow, RobotsFile, SitemapRow),
    *(ListingRow, RequestRow, AttachedFieldsRow, ItemField, ItemRow, MainText, AnalysisRow),
)
_RESERVED_NAMES = {"records", "contents", "bodies", "crawls", "format"}
_RESERVED_NAMES |= {row_type.table for row_type in ROW_TYPES}


def get_collection_name(class_name: str) -> str:
    """Return the collection of an item class: `class_name`, prefixed if a store reserves it."""
    name = class_name.lower()
    is_reserved = name in _RESERVED_NAMES or name.partition("_")[0] in ("queue", "sqlite")
    return "items" if name == "dict" else f"items_{class_name}" if is_reserved else class_name


class RenderReason(StrEnum):
    """Why a page was rendered or, for the last two values, stored as it was served."""

    REQUESTED = "requested"
    APP_SHELL = "app_shell"
    APP_ROUTE = "app_route"
    ADDS_CONTENT = "adds_content"
    ADDS_PAGES = "adds_pages"
    REDIRECTS = "redirects"
    READS_URL = "reads_url"
    GROUP = "group"
    SAMPLED = "sampled"
    NOT_SAMPLED = "not_sampled"


@dataclass(slots=True)
class CrawlRecord:
    """A fetched URL: its item, and the data that feeds omit. `key` is the URL's fingerprint."""

    key: str
    item: Page | Resource
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes | None = None
    script_group: str | None = None
    """The group of similar pages, if the page has scripts and was not rendered."""
    entry: dict[str, Any] | None = None
    """The queue key and the spider request, if they cannot be derived from the URL."""
    unchanged_since: str | None = None
    """The download time of `body`, if it was reused from an earlier crawl."""
    item_page_key: str | None = None
    """Writing the record deletes the earlier items of this `page`. It is not stored."""
    served_body: bytes | None = None
    """The HTML that the browser was given, if `body` is a rendered DOM. It loads with `body`."""
    render_reason: str | None = None
    """A `RenderReason`, or None if rendering was not considered."""

    def get_header(self, name: str) -> str | None:
        """Return the first value of the header `name`, which must be lowercase."""
        return next((value for key, value in self.headers if key.lower() == name), None)

    @property
    def text(self) -> str:
        """The body, decoded as it was during the crawl."""
        return self._decode_body(self.body)

    @property
    def served_text(self) -> str:
        """The body before any script ran. A rendered page of format 1 has only its DOM."""
        return self._decode_body(self.served_body or self.body)

    @property
    def body_byte_count(self) -> int:
        return len(self.body or b"") + len(self.served_body or b"")

    def _decode_body(self, body: bytes | None) -> str:
        headers = {"Content-Type": self.get_header("content-type") or ""}
        return HtmlResponse("about:blank", headers=headers, body=body or b"").text


NEEDS_BROWSER, MAY_NEED_BROWSER = "needs_browser", "unchecked"
"""Values of `script_group` without a browser: the page needs rendering, or may need it."""


JOINED_PAGE_FIELDS = ("in_sitemap", "lastmod", "fields")
"""The fields of a Page that are not in its record. `CrawlStore.add_page_metadata` sets them."""
PAGE_FIELDS = tuple(
    spec.name for spec in fields(Page) if spec.name not in ("links", *JOINED_PAGE_FIELDS)
)
RESOURCE_FIELDS = tuple(spec.name for spec in fields(Resource) if spec.name != "links")
RECORD_FIELDS = ("script_group", "entry", "unchanged_since", "render_reason")
"""The fields of a CrawlRecord that are stored with those of its item."""
LINK_FIELDS = tuple(spec.name for spec in fields(Link))


def build_item(stored: Any, links: list[Link]) -> Page | Resource:
    """Build a Page or a Resource from `stored`, a mapping of column names to values."""
    if stored["kind"] == PAGE:
        return Page(links=links, **{name: stored[name] for name in PAGE_FIELDS})
    return Resource(links=links, **{name: stored[name] for name in RESOURCE_FIELDS})
