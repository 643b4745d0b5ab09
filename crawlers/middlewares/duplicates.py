"""Skips duplicates and crawler traps."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler

from crawlers.addon import get_addon
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import RequestSkipped
from crawlers.frontier.duplicates import DuplicateDetector


class DuplicateMiddleware:
    """Checks each entry when it is leased, as the evidence is usually newer than the entry."""

    def __init__(self, detector: DuplicateDetector) -> None:
        self._detector = detector

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(get_addon(crawler).duplicate_detector)

    async def process_request(self, request: Request) -> None:
        lease = get_context(request).lease
        if lease and (result := await self._detector.check_lease(lease)) and result.reason:
            raise RequestSkipped(result.reason, result.rule)
