"""Decides what the redirect and the links of a fetched URL lead to."""

import re
from collections.abc import Hashable
from urllib.parse import unquote

from crawlers.frontier.discovery import Discovery, SeenCache
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.lease import Lease
from crawlers.frontier.url_filter import DiscoverySource, FilterResult
from crawlers.items import PAGE, ErrorCode, FetchedItem
from crawlers.parsing.urls.resolve import MAX_CACHED_LENGTH
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.parsing.urls.variants import split_query
from crawlers.storage.queue import UNLIMITED
from crawlers.storage.queue_entry import QueueEntry

_HEADING_RULE = "it is an anchor to a heading of the same route"


class LinkFollower:
    """Reads the seen cache and never updates it, so a discarded result hides no link."""

    def __init__(self, entry_factory: EntryFactory, seen_cache: SeenCache) -> None:
        self._entry_factory = entry_factory
        self._url_filter, self._state = entry_factory.url_filter, entry_factory.state
        self._seen_cache = seen_cache

    def discover_links(
        self, parent: QueueEntry, item: FetchedItem, body: bytes | None = None
    ) -> Discovery:
        """Return the entries and skips for `item`. `body` shows which routes are anchors."""
        discovery = Discovery(scope_version=self._state.scope_version)
        if item.redirect_to and item.error != ErrorCode.TOO_MANY_REDIRECTS and not parent.request:
            discovery.add_outcome(
                self._entry_factory.create_redirect_entry(parent, item.redirect_to)
            )
        self._add_new_links(parent.depth + 1, item, body or b"", discovery)
        return discovery

    def discover_lease_links(self, lease: Lease) -> Discovery:
        assert lease.record
        return self.discover_links(lease.entry, lease.record.item, lease.record.body)

    def _add_new_links(
        self, depth: int, item: FetchedItem, body: bytes, discovery: Discovery
    ) -> None:
        factory, source = self._entry_factory, DiscoverySource.LINK
        cached_depths, seen_depths = self._seen_cache.get_depths(), discovery.seen_depths
        for link in item.links:
            url = link.url
            seen_key: Hashable = url if link.kind == PAGE else (link.kind, url)
            if cached_depths.get(seen_key, UNLIMITED) <= depth or seen_key in seen_depths:
                continue
            if link_result := self._url_filter.check_link(item, link):
                # Another link to the same URL may be allowed.
                seen_key = (SkipReason.NOFOLLOW, url)
                if seen_key in cached_depths or seen_key in seen_depths:
                    continue
            if len(url) < MAX_CACHED_LENGTH:
                seen_depths[seen_key] = depth
            if link.malformed:
                discovery.add_outcome(factory.create_malformed_skip(url, item.url))
            elif link.rel != "refresh" or not item.redirect_to:
                if "#" in url and not link_result and _is_heading_link(item.url, url, body):
                    link_result = FilterResult(SkipReason.DUPLICATE, _HEADING_RULE)
                    link_result = None if self._url_filter.always.match(url) else link_result
                discovery.add_outcome(
                    factory.create_entry(url, link.kind, depth, item.url, source, link_result)
                )


def _is_heading_link(page_url: str, url: str, body: bytes) -> bool:
    """Return whether `url` is the page's own hash route, with a parameter that names a heading.

    A hash route has no fragment of its own, so routers write anchors as `#/page?id=heading`.
    """
    address, terms = split_query(url)
    if len(terms) != 1 or address.removesuffix("#/") != page_url.removesuffix("#/"):
        return False
    heading_id = re.escape(unquote(terms[0].partition("=")[2])).encode()
    return re.search(rb'<h[1-6](?: [^<>]{0,500})? id="%b"' % heading_id, body) is not None


def is_crawled_start(entry: QueueEntry, item: FetchedItem) -> bool:
    """Return whether `item` shows that a start URL could be crawled."""
    return bool(entry.start and not item.redirect_to and (item.links or not item.failed))
