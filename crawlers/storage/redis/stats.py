"""Stands in for scrapy-redis's stats collector, which blocks the event loop on each call."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.statscollectors import MemoryStatsCollector

from crawlers.errors import CrawlError
from crawlers.storage.redis.server import RedisServer

logger = logging.getLogger(__name__)

_PUBLISH_INTERVAL = 1


class RedisStatsCollector(MemoryStatsCollector):
    """Keeps this process's stats, and adds them to the hash `STATS_KEY` once a second."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self._server = RedisServer(settings["REDIS_URL"], settings)
        name = crawler.spider.name if crawler.spider else crawler.spidercls.name
        self._key = settings.get("STATS_KEY", "%(spider)s:stats") % {"spider": name}
        self._is_persistent = settings.getbool("SCHEDULER_PERSIST")
        self._counter_names: set[str] = set()
        self._published: dict[str, Any] = {}
        self._stopped = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        crawler.signals.connect(self._start_publishing, signals.spider_opened)
        crawler.signals.connect(self._finish_publishing, signals.engine_stopped)

    def inc_value(self, key: str, count: float = 1, start: float = 0, spider: Any = None) -> None:
        self._counter_names.add(key)
        super().inc_value(key, count, start)

    def _start_publishing(self) -> None:
        self._task = asyncio.create_task(self._publish_periodically())

    async def _finish_publishing(self) -> None:
        self._stopped.set()
        if self._task:
            await self._task
        self._server.close()

    async def _publish_periodically(self) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), _PUBLISH_INTERVAL)
            is_last = self._stopped.is_set()
            try:
                await asyncio.to_thread(self._publish, dict(self.get_stats()), is_last)
            except CrawlError as error:
                if is_last:
                    logger.warning("The final stats were not published. %s", error)

    def _publish(self, stats: dict[str, Any], is_last: bool) -> None:
        with self._server.use_client() as client, client.pipeline() as pipeline:
            for name, value in stats.items():
                if (previous := self._published.get(name)) == value:
                    continue
                if name in self._counter_names:
                    pipeline.hincrbyfloat(self._key, name, value - (previous or 0))
                else:
                    shown = value.timestamp() if isinstance(value, datetime) else value
                    pipeline.hset(self._key, name, str(shown))
            if is_last and not self._is_persistent:
                pipeline.delete(self._key)
            pipeline.execute()
        self._published = stats
