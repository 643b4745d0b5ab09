"""Stands in for scrapy-redis's item pipeline, which needs a Twisted reactor."""

import asyncio
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy_redis import pipelines  # type: ignore[import-untyped]


class RedisPipeline:
    """Appends each item to the list `REDIS_ITEMS_KEY`, before its page is acknowledged."""

    def __init__(self, crawler: Crawler) -> None:
        self._pipeline, self._spider = pipelines.RedisPipeline.from_crawler(crawler), crawler.spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Any) -> Any:
        return await asyncio.to_thread(self._pipeline._process_item, item, self._spider)
