"""Extracts the links of an RSS or Atom feed."""

import re
from contextlib import suppress
from io import BytesIO

from crawlers.items import PAGE, Link
from crawlers.parsing.links import LinkCollector
from crawlers.parsing.sitemaps import MalformedSitemapError, NotASitemapError, read_sitemap

_FEED_ROOT = re.compile(rb"<(?:[\w.-]++:)?(?:rss|feed|RDF)[\s>]")
_MAX_LINKS = 20_000
"""Bounds the time and memory for one feed, which is read outside the sandbox."""


def read_feed(body: bytes, url: str) -> list[Link]:
    """Return the entries and enclosures of the feed `body`, or no links for other content."""
    if not _FEED_ROOT.search(body, 0, 4096):
        return []
    collector = LinkCollector(url)
    with suppress(NotASitemapError, MalformedSitemapError):
        for entry in read_sitemap(BytesIO(body)):
            collector.add_resource(entry.href, PAGE, rel="alternate")
            for href, kind in entry.references:
                collector.add_resource(href, kind)
            if len(collector.links) > _MAX_LINKS:
                break
    return collector.links
