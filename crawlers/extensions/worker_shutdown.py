"""In a process that `workers=N` started: stops the run when standard input closes."""

import asyncio
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlers.addon import get_addon
from crawlers.terminal import call_on_stdin


class WorkerShutdownExtension:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        crawler.signals.connect(self.watch_stdin, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not get_addon(crawler).worker_config:
            raise NotConfigured
        return cls(crawler)

    def watch_stdin(self) -> None:
        call_on_stdin(self._stop_crawler)

    def _stop_crawler(self) -> None:
        self._stop_task = asyncio.create_task(self._crawler.stop_async())
