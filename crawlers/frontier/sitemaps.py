"""Turns sitemaps into queue entries. A sitemap is queued like a page, but has no record."""

from collections.abc import Iterable

from crawlers.frontier.discovery import Discovery
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.lease import Lease
from crawlers.frontier.url_filter import DiscoverySource
from crawlers.items import PAGE
from crawlers.options import CrawlOptions
from crawlers.parsing.sitemaps import SitemapEntry
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, LinkResolver, get_origin
from crawlers.parsing.urls.skip_reasons import MAX_URL_LENGTH
from crawlers.storage.queue_entry import SITEMAP, QueueEntry
from crawlers.storage.rows import ListingRow, SitemapRow, SkipRow

_MAX_HOPS = 8
"""Nested indexes and redirects, counted together."""


class SitemapEnqueuer:
    def __init__(self, options: CrawlOptions, entry_factory: EntryFactory) -> None:
        self._entry_factory, self._fingerprinter = entry_factory, entry_factory.fingerprinter
        self._finds_sitemaps = options.discovers_sitemaps
        self._default_depth = 0 if options.depth == 0 else 1
        self._last_origin = ""

    def discover_from_lease(self, lease: Lease) -> Discovery:
        """Record the outcome of a sitemap, or find the sitemaps of a start URL's origin."""
        entry, item = lease.entry, lease.record.item if lease.record else None
        discovery = Discovery()
        if entry.kind == SITEMAP or lease.sitemap_url_count is not None:
            error = lease.sitemap_error
            if item is None:
                error = f"skipped as {lease.skip.reason}" if lease.skip else None
            elif item.failed:
                error = item.outcome
            elif item.redirect_to:
                self._add_sitemap(discovery, item.redirect_to, entry.found_on, entry)
            key, url_count = self._build_key(entry.url), lease.sitemap_url_count or 0
            found_on = entry.found_on if entry.kind == SITEMAP else entry.url
            discovery.rows.append(SitemapRow(key, entry.url, found_on, url_count, error))
            discovery.finished_sitemap_keys.append(key)
        elif item and item.status and not item.redirect_to and self._finds_sitemaps:
            self._add_origin(discovery, get_origin(entry.url), lease.robots_sitemaps)
        return discovery

    def discover_listed_urls(self, parent: QueueEntry, listed: Iterable[SitemapEntry]) -> Discovery:
        """The pages get the depth of `parent`, which is 0 for a sitemap that was given as `url`."""
        discovery, resolve_href = Discovery(), LinkResolver(parent.url)
        all_references: dict[tuple[str, str], None] = {}
        for href, lastmod, is_sitemap, references in listed:
            all_references.update(dict.fromkeys(references))
            url = resolve_href(href)[0]
            if url is None:
                discovery.add_outcome(self._entry_factory.create_malformed_skip(href, parent.url))
            elif is_sitemap:
                if url != parent.url:
                    self._add_sitemap(discovery, url, parent.url, parent)
            elif len(url) <= MAX_URL_LENGTH:
                rewritten_url = self._fingerprinter.rewrite_url(url) or url
                key = self._fingerprinter.get_fingerprint(rewritten_url)
                discovery.rows.append(
                    row := ListingRow(key, url, parent.url, lastmod, parent.depth)
                )
                discovery.add_outcome(self.create_listed_entry(row))
        create_entry, source = self._entry_factory.create_entry, DiscoverySource.SITEMAP
        for href, kind in all_references:
            if url := resolve_href(href)[0]:
                discovery.add_outcome(create_entry(url, kind, parent.depth, parent.url, source))
        return discovery

    def discover_from_rows(self, sitemaps: Iterable[SitemapRow]) -> Discovery:
        """Enqueue the stored sitemaps that are unread, and mark the others as finished."""
        discovery = Discovery()
        for sitemap in sitemaps:
            if sitemap.urls is None:
                self._add_sitemap(discovery, sitemap.url, sitemap.found_on)
            else:
                discovery.finished_sitemap_keys.append(sitemap.key)
        return discovery

    def create_listed_entry(self, row: ListingRow) -> QueueEntry | SkipRow:
        source = DiscoverySource.SITEMAP
        return self._entry_factory.create_entry(row.url, PAGE, row.depth, row.sitemap, source)

    def _add_origin(self, discovery: Discovery, origin: str, robots_sitemaps: list[str]) -> None:
        if origin != self._last_origin:
            self._last_origin = origin
            robots_url = f"{origin}/robots.txt"
            for url, _ in map(LinkResolver(robots_url), robots_sitemaps):
                self._add_sitemap(discovery, url or "", robots_url)
            self._add_sitemap(discovery, f"{origin}/sitemap.xml", None)

    def _add_sitemap(
        self, discovery: Discovery, url: str, found_on: str | None, parent: QueueEntry | None = None
    ) -> None:
        """A sitemap may be on any host. The pages that it lists are subject to every rule."""
        depth, hop_count = (
            (parent.depth, parent.hop_count + 1) if parent else (self._default_depth, 0)
        )
        is_valid = url.startswith(HTTP_PREFIXES) and len(url) <= MAX_URL_LENGTH
        if (
            is_valid
            and hop_count <= _MAX_HOPS
            and not self._entry_factory.url_filter.is_excluded(url)
        ):
            key = self._build_key(url)
            entry = QueueEntry(key, url, SITEMAP, depth, found_on, hop_count=hop_count)
            discovery.entries.append(entry)
            discovery.rows.append(SitemapRow(key, url, found_on))

    def _build_key(self, url: str) -> str:
        return f"{SITEMAP}:{self._fingerprinter.get_fingerprint(url)}"
