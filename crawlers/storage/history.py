"""Finds the previous crawl of the same site."""

from collections.abc import Iterable

from crawlers.items import FinishReason
from crawlers.storage.rows import CrawlInfo

SINCE_LAST = "last"
"""The value of the `since` option that selects the previous crawl."""


def find_previous_crawl(info: CrawlInfo, crawls: Iterable[CrawlInfo]) -> CrawlInfo | None:
    """Return the latest of `crawls` that started before `info` and ended without failing.

    It must have the same spider, spider arguments and start URLs.
    """
    candidates = (
        crawl
        for crawl in crawls
        if crawl.started_at < info.started_at
        and crawl.reason not in (None, FinishReason.FAILED)
        and _get_site_key(crawl) == _get_site_key(info)
    )
    return max(candidates, key=lambda crawl: crawl.started_at, default=None)


def _get_site_key(info: CrawlInfo) -> tuple[object, ...]:
    arguments = {key: value for key, value in info.scope.items() if key.startswith("own ")}
    return info.spider, info.scope.get("url") or info.scope.get("url_file"), arguments
