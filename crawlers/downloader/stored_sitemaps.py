"""Rebuilds the sitemaps of a stored crawl, which keeps their URLs and not their bodies."""

from collections import defaultdict
from xml.sax.saxutils import escape

from crawlers.storage.rows import ListingRow, SitemapRow
from crawlers.storage.store import CrawlStore


def build_stored_sitemaps(store: CrawlStore) -> dict[str, bytes]:
    """Return the XML of each sitemap that could be read, by URL. This blocks."""
    elements: defaultdict[str, bytearray] = defaultdict(bytearray)
    for listing in store.iter_rows(ListingRow):
        lastmod = f"<lastmod>{escape(listing.lastmod)}</lastmod>" if listing.lastmod else ""
        elements[listing.sitemap] += f"<url>{_format_location(listing.url)}{lastmod}</url>".encode()
    bodies = {url: b"<urlset>" + urls + b"</urlset>" for url, urls in elements.items()}
    # The others are indexes and redirects, whose targets are enqueued once however often named.
    targets = "".join(f"<sitemap>{_format_location(url)}</sitemap>" for url in bodies)
    index = f"<sitemapindex>{targets}</sitemapindex>".encode()
    readable = (row.url for row in store.iter_rows(SitemapRow) if row.urls or not row.problem)
    return dict.fromkeys(readable, index) | bodies


def _format_location(url: str) -> str:
    return f"<loc>{escape(url)}</loc>"
