"""A queue entry that this worker is processing, and the result of that."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crawlers.frontier.discovery import Discovery
from crawlers.items import PAGE, ErrorCode, Page, Resource
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord, SkipRow, StoredRow

_current_lease: ContextVar[Lease | None] = ContextVar("lease", default=None)


class SpiderRequest(NamedTuple):
    """A request that a spider yielded."""

    url: str
    serialized: dict[str, Any] | None
    """None if following a link to `url` has the same effect."""


@dataclass(slots=True, eq=False)
class Lease:
    """Components fill in the result. `on_end` receives it once Scrapy is done with the request."""

    entry: QueueEntry
    on_end: Callable[[Lease], None]
    record: CrawlRecord | None = None
    keep_record: bool = False
    """Whether to store `record`. It is false if a pipeline dropped the item."""
    item_rows: list[StoredRow] = field(default_factory=list)
    spider_requests: list[SpiderRequest] = field(default_factory=list)
    discovery: Discovery | None = None
    """What the links of `record` lead to."""
    skip: SkipRow | None = None
    delay: float | None = None
    """If set, the entry returns to the queue for this many seconds, and nothing is stored."""
    has_raised: bool = False
    is_redirect_handled: bool = False
    """The spider's callback received the redirect, so it is not followed."""
    redirect_referrer: str | None = None
    """The Referer for the redirect's target: "" for none, and None to keep the request's own."""
    robots_sitemaps: list[str] = field(default_factory=list)
    """For a start URL: the sitemaps that robots.txt names."""
    sitemap_url_count: int | None = None
    """Set if the response was a sitemap."""
    sitemap_error: str | None = None
    is_scraping: bool = False
    has_ended: bool = False

    def start_scraping(self) -> None:
        """Call this when the response or the failure reaches the spider middlewares.

        Scrapy has no signal for the end of a request. It runs the callback and the pipelines of
        each response in one task, so the lease ends when that task does.
        """
        if not self.is_scraping:
            self.is_scraping = True
            _current_lease.set(self)
            task = asyncio.current_task()
            assert task
            task.add_done_callback(self._end_scraping)

    def record_exception(self, traceback: str) -> None:
        """Give the URL the error `exception`."""
        self.has_raised = True
        if not (self.record or self.skip):
            self.record, self.delay = build_empty_record(self.entry), None
        if self.record:
            self.record.item.error, self.record.item.error_detail = ErrorCode.EXCEPTION, traceback
            self.keep_record = True

    def _end_scraping(self, task: asyncio.Task[object]) -> None:
        self.has_ended = True
        if not task.cancelled():
            self.on_end(self)
        # Tasks that this task started keep its context, and with it this object.
        self.record, self.discovery, self.item_rows, self.spider_requests = None, None, [], []


def build_empty_record(entry: QueueEntry) -> CrawlRecord:
    """Return the record of `entry`, with the fields that do not depend on a response."""
    item = (Page if entry.kind == PAGE else Resource)(
        url=entry.url,
        kind=entry.kind,
        redirected_from=entry.redirected_from,
        depth=entry.depth,
        found_on=entry.found_on,
        external=entry.external,
        tries=entry.tries + 1,
    )
    is_plain = not entry.request and entry.key == entry.record_key
    queued = None if is_plain else {"key": entry.key, "request": entry.request}
    return CrawlRecord(entry.record_key, item, entry=queued)


def get_current_lease() -> Lease | None:
    """Return the lease that the calling callback, spider middleware or pipeline is handling."""
    lease = _current_lease.get()
    return None if lease is None or lease.has_ended else lease
