"""Applies Scrapy's depth and duplicate settings to a spider's requests, and keeps their stats."""

import logging

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter, DiskDupeFilter, RFPDupeFilter
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler, load_object

from crawlers.caching import BoundedDict
from crawlers.frontier.hooks import CrawlHooks
from crawlers.frontier.request_identity import RequestIdentity
from crawlers.frontier.serialization import SKIP_DUPEFILTER

logger = logging.getLogger(__name__)

_MAX_SEEN_COUNT = 200_000


class RequestFilter:
    """Only a custom `DUPEFILTER_CLASS` drops a request here.

    The queue decides about every other, because a request is void if the callback that yielded it
    raises later. `count_request` predicts that decision, for the stats and `request_dropped`.
    """

    def __init__(
        self, crawler: Crawler, hooks: CrawlHooks, identity: RequestIdentity, max_depth: int | None
    ) -> None:
        settings = crawler.settings
        self._crawler, self._stats, self._identity = crawler, crawler.stats, identity
        self._is_allowed_domain, self._max_depth = hooks.is_allowed_domain, max_depth
        self._depth_priority = settings.getint("DEPTH_PRIORITY")
        self._counts_depths = settings.getbool("DEPTH_STATS_VERBOSE")
        self._logs_duplicates = settings.getbool("DUPEFILTER_DEBUG")
        self._seen_hashes = BoundedDict[int, None](_MAX_SEEN_COUNT)
        self._offsite_hosts = BoundedDict[str | None, None](_MAX_SEEN_COUNT)
        self._custom_filter: BaseDupeFilter | None = None
        filter_class = load_object(settings["DUPEFILTER_CLASS"])
        if filter_class not in (RFPDupeFilter, DiskDupeFilter):
            self._custom_filter = build_from_crawler(filter_class, crawler)

    async def open_filter(self) -> None:
        if self._custom_filter:
            await ensure_awaitable(self._custom_filter.open())

    async def close_filter(self, reason: str) -> None:
        if self._custom_filter:
            await ensure_awaitable(self._custom_filter.close(reason))

    def apply_depth(self, request: Request, depth: int) -> bool:
        """For a callback's request. Return whether `depth` is within the limit."""
        request.priority -= depth * self._depth_priority
        if self._max_depth is not None and depth > self._max_depth:
            self._stats.inc_value("depth/request_ignored_count")
            return False
        self.count_depth(depth)
        self._stats.max_value("request_depth_max", depth)
        return True

    def count_depth(self, depth: int) -> None:
        if self._counts_depths:
            self._stats.inc_value(f"request_depth_count/{depth}")

    def count_if_offsite(self, request: Request) -> bool:
        """Return whether `allowed_domains` excludes `request`."""
        if (
            not self._is_allowed_domain
            or request.dont_filter
            or request.meta.get("allow_offsite")
            or self._is_allowed_domain(request.url)
        ):
            return False
        if (host := urlparse_cached(request).hostname) not in self._offsite_hosts:
            self._offsite_hosts.put(host, None)
            self._stats.inc_value("offsite/domains")
        self._stats.inc_value("offsite/filtered")
        return True

    def apply_custom_filter(self, request: Request) -> bool:
        """Return False to drop `request`. One that the custom filter accepts bypasses ours."""
        if not self._custom_filter or _is_unfiltered(request):
            return True
        if self._custom_filter.request_seen(request):
            assert self._crawler.spider
            self._custom_filter.log(request, self._crawler.spider)
            return False
        request.meta[SKIP_DUPEFILTER] = True
        return True

    def count_request(self, request: Request) -> bool:
        """Return False if this process has counted a duplicate of `request`."""
        if not _is_unfiltered(request):
            if (request_hash := self._identity.compute_hash(request)) in self._seen_hashes:
                self._stats.inc_value("dupefilter/filtered")
                if self._logs_duplicates:
                    logger.debug("Filtered duplicate request: %s", request)
                return False
            self._seen_hashes.put(request_hash, None)
        self._stats.inc_value("scheduler/enqueued")
        self._stats.inc_value("scheduler/enqueued/disk")
        return True


def _is_unfiltered(request: Request) -> bool:
    return bool(request.dont_filter or request.meta.get(SKIP_DUPEFILTER))
