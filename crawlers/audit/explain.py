"""Explains why a URL was or was not fetched, for `scrapy why` and the dashboard."""

from crawlers.audit.inlinks import find_inlinks
from crawlers.audit.rendering import explain_rendering
from crawlers.audit.skips import describe_skip
from crawlers.errors import UsageError
from crawlers.parsing.urls.resolve import parse_user_url, resolve_url, strip_userinfo
from crawlers.storage.queue import EntryState
from crawlers.storage.queue_entry import SITEMAP
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import ListingRow, SitemapRow, SkipRow
from crawlers.storage.store import RecordQuery
from crawlers.terminal import format_count, get_command_name

_MAX_INLINKS = 10


def explain_url(
    repository: CrawlRepository, crawl: CrawlHandle, url_text: str, *, may_scan: bool = True
) -> list[str]:
    """Return lines on the outcome and the inlinks of `url_text`, a URL or a path on the site.

    `may_scan` is passed to `find_inlinks`. Raise UsageError if `url_text` is neither.
    """
    options, url_text = crawl.load_options(), strip_userinfo(url_text)
    fingerprinter = options.build_fingerprinter()
    urls = [
        fingerprinter.rewrite_url(url) or url for url in _list_candidate_urls(url_text, options.url)
    ]
    candidates = [(url, fingerprinter.get_fingerprint(url)) for url in urls]
    # A malformed link is stored under its literal text.
    for url, key in [*candidates, (url_text, url_text)]:
        if lines := _describe_outcome(crawl, url, key):
            break
    else:
        if not candidates:
            raise UsageError(
                f"{url_text[:200]!r} is not a URL. Pass a URL, or a path that starts with /."
            )
        url, key = candidates[0]
        lines = [f"{url} was not fetched: no crawled page links to it."]
        if crawl.store.get_info().reason is None:
            lines.append("The crawl is unfinished, so it may still be found.")
    if listing := crawl.store.get_row(ListingRow, key):
        lastmod = f", last modified {listing.lastmod}" if listing.lastmod else ""
        lines.append(f"It is listed in {listing.sitemap}{lastmod}")
    if inlinks := find_inlinks(repository, crawl, url, key, _MAX_INLINKS + 1, may_scan=may_scan):
        lines.append("Linked from:")
        for source_url, text in inlinks[:_MAX_INLINKS]:
            lines.append(f'  {source_url}  "{text}"' if text else f"  {source_url}")
        if len(inlinks) > _MAX_INLINKS:
            lines.append(f"  and more; `{get_command_name()} export links` writes them all.")
    return lines


def _list_candidate_urls(url_text: str, start_urls: tuple[str, ...]) -> list[str]:
    """Return the URLs that `url_text` may denote. A path is relative to the first start URL."""
    is_path = url_text.startswith("/") and start_urls
    try:
        url = parse_user_url(resolve_url(start_urls[0], url_text) or "" if is_path else url_text)
    except ValueError:
        return []
    url = strip_userinfo(url)
    return [url] if "://" in url_text else [url, url.replace("https:", "http:", 1)]


def _describe_outcome(crawl: CrawlHandle, url: str, key: str) -> list[str]:
    if record := crawl.store.find_record(key, url, RecordQuery(links=False)):
        item = record.item
        lines = [f"{item.url} was fetched at {item.fetched_at}: {item.outcome}."]
        if item.url != url:
            lines.append(f"{url} counts as the same page.")
        if item.redirect_to:
            lines.append(f"It redirects to {item.redirect_to}")
        return [*lines, *explain_rendering(record), _describe_discovery(item.found_on, item.depth)]
    if queued := crawl.queue.find_entry(key):
        entry, state = queued
        is_active = state == EntryState.LEASED and crawl.queue.list_workers()
        return [
            f"{url} is not fetched yet: it is {'being fetched' if is_active else 'waiting'}.",
            _describe_discovery(entry.found_on, entry.depth),
        ]
    if skip := crawl.store.get_row(SkipRow, key):
        return [
            f"{url} was not fetched: {describe_skip(skip)}.",
            _describe_discovery(skip.found_on, None),
        ]
    if sitemap := crawl.store.get_row(SitemapRow, f"{SITEMAP}:{key}"):
        url_count = sitemap.urls
        detail = (
            "not read yet" if url_count is None else f"it lists {format_count(url_count, 'URL')}"
        )
        return [f"{url} was requested as a sitemap: {sitemap.problem or detail}."]
    return []


def _describe_discovery(found_on: str | None, depth: int | None) -> str:
    if found_on is None:
        return "It is a start URL."
    return f"It was found{'' if depth is None else f' at depth {depth}'} on {found_on}"
