"""Decides whether a found URL is enqueued, and with which rank."""

import re
from enum import Enum, auto
from typing import NamedTuple

from crawlers.frontier.hooks import CrawlHooks
from crawlers.frontier.unsafe_actions import UnsafeActionDetector
from crawlers.items import PAGE, FetchedItem, Link
from crawlers.options import CrawlOptions
from crawlers.parsing.unsafe_links import UnsafeEvidence
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.resolve import HTTP_PREFIXES
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue import RANKS_PER_LEVEL
from crawlers.storage.shared_state import SharedState

_FIRST_GROUP, _LINK_GROUP, _SITEMAP_GROUP, _LAST_GROUP = 0, 10, 15, 20
_MAX_PRIORITY = 10_000


class DiscoverySource(Enum):
    """How a URL was found."""

    START = auto()
    """It is a start URL, or the target of a start URL's redirect."""
    REDIRECT = auto()
    SITEMAP = auto()
    LINK = auto()
    REQUEST = auto()
    """A spider requested it, so `scope=path` and `include` do not apply."""
    OFFSITE_REQUEST = auto()
    """As `REQUEST`, and it may be on any site."""


_SPIDER_SOURCES = (DiscoverySource.REQUEST, DiscoverySource.OFFSITE_REQUEST)


class FilterResult(NamedTuple):
    """The URL is skipped if there is a `reason`. `rule` is the pattern or line that decided."""

    reason: SkipReason | None = None
    rule: str | None = None
    external: bool = False


_FETCH, _CHECK_EXTERNAL = FilterResult(), FilterResult(external=True)


class UrlFilter:
    def __init__(self, options: CrawlOptions, hooks: CrawlHooks, state: SharedState) -> None:
        self._options, self._hooks, self._state = options, hooks, state
        self._has_login = bool(options.credentials) or hooks.has_login or hooks.has_actions
        self.scope = state.scope
        self.unsafe_actions = UnsafeActionDetector(options, state)
        self.has_priorities = False
        """Whether `get_rank` has seen a priority other than 0."""
        self._include, self._exclude, self.always, self._first, self._last = (
            UrlPatterns(getattr(options, name), options.ignore_case)
            for name in ("include", "exclude", "always", "first", "last")
        )

    @property
    def has_credentials(self) -> bool:
        """Whether requests may be authenticated, so that unsafe actions must be skipped."""
        return self._has_login or self._state.has_form_login

    def mark_logged_in(self) -> None:
        """Call this for a login in the spider's `start`, which the shared state does not record."""
        self._has_login = True

    def check_url(self, url: str, kind: str, depth: int, source: DiscoverySource) -> FilterResult:
        options = self._options
        if not url.startswith(HTTP_PREFIXES):
            return FilterResult(SkipReason.NOT_HTTP)
        if len(url) > self._hooks.max_url_length:
            return FilterResult(SkipReason.TOO_LONG)
        if kind != PAGE and kind not in options.resources:
            return FilterResult(SkipReason.RESOURCE)
        result = _FETCH if self.always.match(url) else self._check_scope(url, kind, source)
        if result.reason or kind != PAGE or result.external:
            return result
        if source == DiscoverySource.LINK and (not options.follow or options.sitemaps == "only"):
            rule = "sitemaps=only" if options.follow else "follow=false"
            return FilterResult(SkipReason.NOT_FOLLOWED, rule)
        if options.depth is not None and depth > options.depth:
            return FilterResult(SkipReason.DEPTH, f"depth={options.depth}")
        return _FETCH

    def check_link(self, page: FetchedItem, link: Link) -> FilterResult | None:
        """Return why this one link is not followed. Another link to its URL may be."""
        options = self._options
        if link.kind != PAGE:
            return None
        if self.has_credentials:
            evidence = self.unsafe_actions.find_in_link(page.url, link)
            if result := self._build_unsafe_result(link.url, evidence):
                return result
        if options.follow_nofollow:
            return None
        if page.nofollow and options.robots:
            return FilterResult(SkipReason.NOFOLLOW, "the page's meta robots or X-Robots-Tag")
        if link.rel and "nofollow" in re.split("[ ,]", link.rel):
            return FilterResult(SkipReason.NOFOLLOW, "rel=nofollow")
        return None

    def check_subrequest(self, url: str) -> SkipReason | None:
        """Return why a page may not load `url`, which may be on any site."""
        if self.is_excluded(url):
            return SkipReason.EXCLUDED
        result = self.find_unsafe(url)
        return result.reason if result else None

    def is_excluded(self, url: str) -> bool:
        return bool(self._exclude.match(url)) and not self.always.match(url)

    def is_on_site(self, url: str) -> bool:
        return url.startswith(HTTP_PREFIXES) and self.scope.has_site(url)

    def find_unsafe(self, url: str) -> FilterResult | None:
        """Return a result if a GET of `url` would end the login or change state on the site."""
        if not self.has_credentials:
            return None
        return self._build_unsafe_result(url, self.unsafe_actions.find_in_url(url))

    def find_unsafe_script_request(self, method: str, url: str, body: bytes) -> FilterResult | None:
        """As `find_unsafe`, for a request that a page's scripts make."""
        if not self.has_credentials:
            return None
        evidence = self.unsafe_actions.find_in_script_request(method, url, body)
        return self._build_unsafe_result(url, evidence)

    def get_rank(
        self,
        url: str,
        depth: int,
        source: DiscoverySource = DiscoverySource.LINK,
        priority: int = 0,
    ) -> int:
        """Order by priority; then by `first`, links, sitemaps and `last`; then by depth.

        A page from a sitemap follows the linked pages, so that a link can give it its true depth.
        Under a depth limit, depth comes first, as it is exact only once the level above is done.
        """
        group = _SITEMAP_GROUP if source == DiscoverySource.SITEMAP else _LINK_GROUP
        if self._first.match(url):
            group = _FIRST_GROUP
        elif self._last.match(url):
            group = _LAST_GROUP
        if not priority and self._hooks.priority_of:
            priority = int(self._hooks.priority_of(url) or 0)
        self.has_priorities |= bool(priority)
        priority = max(-_MAX_PRIORITY, min(priority, _MAX_PRIORITY))
        group += (_MAX_PRIORITY - priority) * (_LAST_GROUP + 1)
        if self._options.depth is None:
            return group * RANKS_PER_LEVEL + depth
        return depth * RANKS_PER_LEVEL + group

    def is_sitemap_rank(self, rank: int) -> bool:
        """Return whether `get_rank` gave `rank` to a page that only a sitemap lists."""
        level, offset = divmod(rank, RANKS_PER_LEVEL)
        group = level if self._options.depth is None else offset
        return group % (_LAST_GROUP + 1) == _SITEMAP_GROUP

    def _build_unsafe_result(
        self, url: str, evidence: UnsafeEvidence | None
    ) -> FilterResult | None:
        if evidence is None or self.always.match(url):
            return None
        return FilterResult(evidence.reason, evidence.rule)

    def _check_scope(self, url: str, kind: str, source: DiscoverySource) -> FilterResult:
        if pattern := self._exclude.match(url):
            return FilterResult(SkipReason.EXCLUDED, pattern)
        if source == DiscoverySource.START:
            return _FETCH
        is_in_scope = self._hooks.is_allowed_domain or self.scope.has_site
        if source != DiscoverySource.OFFSITE_REQUEST and not is_in_scope(url):
            if self._options.external != "check":
                return FilterResult(SkipReason.OFF_SITE)
            return self.find_unsafe(url) or _CHECK_EXTERNAL
        # A spider's request is checked when it is sent, because its method is not known here.
        unsafe = self.find_unsafe(url)
        if unsafe and (unsafe.reason == SkipReason.LOGOUT or source not in _SPIDER_SOURCES):
            return unsafe
        if self._hooks.should_crawl and not self._hooks.should_crawl(url):
            return FilterResult(SkipReason.SPIDER)
        if kind != PAGE or source in _SPIDER_SOURCES:
            return _FETCH
        if not self.scope.has_path(url):
            return FilterResult(SkipReason.OUTSIDE_PATH)
        if self._include and not self._include.match(url):
            return FilterResult(SkipReason.NOT_INCLUDED)
        return _FETCH
