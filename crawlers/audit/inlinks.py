"""Finds the pages that link to a URL."""

import re
from collections.abc import Iterator
from itertools import islice

from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.index.state import has_index
from crawlers.parsing.urls.resolve import HTTP_PREFIXES
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.store import RecordQuery

_SELECT_INLINKS = (
    "SELECT page.url, min(text) FROM urls JOIN edges ON target = urls.id "
    "JOIN fetched AS page ON page.id = source WHERE key = ? GROUP BY source LIMIT ?"
)


def find_inlinks(
    repository: CrawlRepository,
    crawl: CrawlHandle,
    url: str,
    key: str,
    limit: int,
    *,
    may_scan: bool = True,
) -> list[tuple[str, str | None]] | None:
    """Return up to `limit` pairs of source URL and link text for `url`, with fingerprint `key`.

    If `may_scan`, a missing or stale index causes a scan of all records. Otherwise a stale index
    is used, and the result is None if there is no index.
    """
    if url.startswith(HTTP_PREFIXES) and has_index(repository, crawl, require_current=may_scan):
        with QueryIndex(repository, crawl, crawl.load_options()) as index:
            return [*index.run_query(_SELECT_INLINKS, (key, limit)).rows]
    return [*islice(_scan_records(crawl, url, key), limit)] if may_scan else None


def _scan_records(crawl: CrawlHandle, url: str, key: str) -> Iterator[tuple[str, str | None]]:
    store, fingerprinter = crawl.store, crawl.load_options().build_fingerprinter()
    # Without rewrite rules, all URLs with one fingerprint share the start of the last segment.
    substring = ""
    if url.startswith(HTTP_PREFIXES) and not fingerprinter.has_rewrite_rules:
        last_segment = key.partition("?")[0].rstrip("/").rpartition("/")[2]
        substring = re.split(r"[^\w.-]", last_segment)[0]
    for record in store.iter_records(RecordQuery(links_to=substring or None)):
        for link in record.item.links:
            if substring.lower() not in link.url.lower():
                continue
            link_key = link.url
            if not link.malformed:
                link_key = fingerprinter.get_fingerprint(fingerprinter.rewrite_url(link.url) or "")
            if link_key == key:
                yield record.item.url, link.text
                break
