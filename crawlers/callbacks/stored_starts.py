"""For `replay` of a RedisSpider, whose start requests were pushed and are not in its code."""

import asyncio
from collections.abc import AsyncIterator

from scrapy import Request, Spider

from crawlers.frontier.serialization import deserialize_request
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.rows import RequestRow


async def iter_stored_starts(
    repository: CrawlRepository, crawl_name: str, spider: Spider
) -> AsyncIterator[Request]:
    """Yield the requests of the crawl `crawl_name` that no page led to."""

    def list_start_entries() -> list[QueueEntry]:
        with repository.open(crawl_name) as crawl:
            entries = (QueueEntry.from_dict(row.entry) for row in crawl.store.iter_rows(RequestRow))
            return [entry for entry in entries if entry.start and not entry.redirected_from]

    for entry in await asyncio.to_thread(list_start_entries):
        yield deserialize_request(entry.url, entry.request or {"callback": None}, spider)
