"""Scrapy's `downloader/*` and `httpcompression/*` stats, without a middleware's cost."""

import asyncio
from collections import Counter
from collections.abc import Collection, Sized
from functools import lru_cache
from http.client import responses
from itertools import chain

from aiohttp import ClientResponse
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.stats import DownloaderStats
from scrapy.statscollectors import StatsCollector
from scrapy.utils.python import global_object_name

_PUBLISH_INTERVAL = 0.1
"""In seconds. It equals the longest time between two commits."""


def needs_download_stats(crawler: Crawler) -> bool:
    """False if they are off, or if a project's middleware counts them, as scrapy-poet's does."""
    is_enabled = crawler.settings.getbool("DOWNLOADER_STATS")
    return is_enabled and not crawler.get_downloader_middleware(DownloaderStats)


class DownloadStats:
    """Counts in integers, and adds them to `stats` every 100 ms and on `publish_counts`."""

    def __init__(self, stats: StatsCollector, *, is_enabled: bool) -> None:
        self._stats = stats
        self._published_prefix = "" if is_enabled else "httpcompression/"
        self._counts = Counter[str]()
        self._timer: asyncio.TimerHandle | None = None

    def count_request(self, request: Request) -> None:
        counts = self._get_counts()
        counts["downloader/request_count"] += 1
        counts[f"downloader/request_method_count/{request.method}"] += 1

    def count_response(self, request: Request, response: ClientResponse) -> None:
        """Count `response`, and the bytes of the exchange so far, without chunk framing."""
        counts, sent = self._get_counts(), response.request_info
        counts["downloader/response_count"] += 1
        counts[f"downloader/response_status_count/{response.status}"] += 1
        counts["downloader/request_bytes"] += (
            len(f"{sent.method} {sent.url.raw_path_qs} HTTP/1.1\r\n\r\n")
            + _get_headers_size(sent.headers.items())
            + len(request.body)
        )
        counts["downloader/response_bytes"] += (
            _get_status_line_size(response.status)
            + _get_headers_size(response.raw_headers)
            + response.content.total_bytes
        )

    def count_decoded_body(self, size: int) -> None:
        counts = self._get_counts()
        counts["httpcompression/response_count"] += 1
        counts["httpcompression/response_bytes"] += size

    def count_exception(self, error: Exception) -> None:
        counts = self._get_counts()
        counts["downloader/exception_count"] += 1
        counts[f"downloader/exception_type_count/{global_object_name(type(error))}"] += 1

    def publish_counts(self) -> None:
        if self._timer:
            self._timer.cancel()
        for key, count in self._counts.items():
            if key.startswith(self._published_prefix):
                self._stats.inc_value(key, count)
        self._counts, self._timer = Counter(), None

    def _get_counts(self) -> Counter[str]:
        if self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_PUBLISH_INTERVAL, self.publish_counts)
        return self._counts


def _get_headers_size(headers: Collection[tuple[Sized, Sized]]) -> int:
    return sum(map(len, chain.from_iterable(headers))) + len(": \r\n") * len(headers)


@lru_cache
def _get_status_line_size(status: int) -> int:
    """The size includes the empty line after the headers."""
    return len(f"HTTP/1.1 {status} {responses.get(status, '')}\r\n\r\n")
