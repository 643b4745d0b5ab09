"""Start URLs: those that are given, and numbered ranges."""

from collections.abc import Iterable

from crawlers.frontier.discovery import Discovery
from crawlers.frontier.entries import EntryFactory
from crawlers.parsing.urls.ranges import UrlRange, is_url_range
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.rows import StartUrlRow

MAX_WAITING_FOR_STARTS = 2000
"""Generated start URLs are enqueued only while fewer pages than this are waiting."""


class UrlRangeFeeder:
    """Enqueues the URLs of numbered start URLs in parts, as the crawl needs them."""

    def __init__(self, start_urls: Iterable[str], entry_factory: EntryFactory) -> None:
        self._entry_factory, self._state = entry_factory, entry_factory.state
        urls = map(strip_userinfo, start_urls)
        self._ranges = {url: UrlRange(url) for url in urls if is_url_range(url)}

    @property
    def has_remaining_urls(self) -> bool:
        get_progress = self._state.get_range_progress
        return any(get_progress(url) < url_range.size for url, url_range in self._ranges.items())

    def discover_next_urls(self) -> Discovery:
        """The caller must add the result to the current batch, which also has the progress."""
        urls: list[str] = []
        progress = {}
        for pattern, url_range in self._ranges.items():
            start = self._state.get_range_progress(pattern)
            progress[pattern] = end = min(start + MAX_WAITING_FOR_STARTS // 2, url_range.size)
            urls += map(url_range.get_url, range(start, end))
        discovery = discover_start_urls(urls, self._entry_factory)
        for pattern, url_count in progress.items():
            self._state.set_range_progress(pattern, url_count)
        return discovery


def discover_start_urls(urls: Iterable[str], entry_factory: EntryFactory) -> Discovery:
    discovery = Discovery()
    for url in map(strip_userinfo, urls):
        discovery.rows.append(StartUrlRow(url, url))
        discovery.add_outcome(entry_factory.create_start_entry(url))
    return discovery
