"""One of two compared crawls, with its pages under keys that match those of the other."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.overview import SQL
from crawlers.items import FinishReason
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_origin
from crawlers.storage.rows import SitemapRow

_SCOPE_OPTIONS = (
    *("follow", "scope", "include", "exclude"),
    *("sitemaps", "robots", "credentials", "url_file"),
)


class PageSummary(NamedTuple):
    """The compared fields of a page. `text` is the hash of its main text."""

    url: str
    found_on: str | None
    error: str | None
    status: int | None
    redirect: str | None
    title: str | None
    canonical: str | None
    noindex: int
    text: str | None
    has_unknown_links: int
    has_failed: int
    """Whether its analysis or indexing failed."""

    @property
    def exists(self) -> bool:
        return (self.status or 999) < 400

    @property
    def may_have_unknown_links(self) -> bool:
        return bool(self.error or self.has_unknown_links)


class ComparedCrawl:
    """Reads a crawl's pages by page key. Call `pair_with` on both crawls before anything else."""

    def __init__(self, index: QueryIndex) -> None:
        self.index, self.info = index, index.crawl.store.get_info()
        self.has_all_links = index.has_all_links()
        self._fingerprinter = index.options.build_fingerprinter()
        rows = index.run_query(SQL["select_page_summaries"]).rows
        self._rows = [(key, url_id, PageSummary(*fields)) for key, *fields, url_id in rows]
        self._origins = Counter(
            get_origin(page.url) for *_, page in self._rows if page.status == 200
        )
        self._stripped_origins: tuple[str, ...] = ()
        self._other = self

    def pair_with(self, other: ComparedCrawl) -> None:
        """Set the other crawl. If they share no origin, page keys omit each one's main origin."""
        self._other = other
        origins = self._origins, other._origins
        if all(origins) and self._origins.keys().isdisjoint(other._origins):
            self._stripped_origins = tuple(counts.most_common(1)[0][0] + "/" for counts in origins)

    def get_page_key(self, url: Any) -> Any:
        """Return a key that is equal for the same page in both crawls, or `url` if it is no URL."""
        is_url = isinstance(url, str) and url.startswith(HTTP_PREFIXES) and "/" in url[8:]
        return self._strip_origin(self._fingerprinter.get_fingerprint(url)) if is_url else url

    @cached_property
    def pages(self) -> dict[str, PageSummary]:
        # A record keyed by its exact URL sorts last, and so replaces the redirect that led to it.
        rows = sorted(self._rows, key=lambda row: " http" in row[0])
        return {self._strip_origin(key.partition(" ")[0]): page for key, _, page in rows}

    @cached_property
    def url_states(self) -> dict[str, str]:
        """By key of each discovered URL, its final response: `known`, `unknown` or `failing`."""
        rows = self.index.run_query(SQL["select_url_states"]).rows
        return {self._strip_origin(key): state for key, state in rows}

    def covers_crawl(self, other: ComparedCrawl) -> bool:
        """Return whether this crawl would have reached each still linked page of `other`."""
        start_keys, other_start_keys = (
            [*map(crawl.get_page_key, crawl.info.scope.get("url", ()))] for crawl in (self, other)
        )
        has_same_scope = start_keys == other_start_keys and all(
            self.info.scope.get(name) == other.info.scope.get(name) for name in _SCOPE_OPTIONS
        )
        return (
            self.info.reason == FinishReason.COMPLETED
            and not self.index.read_value(SQL["has_limit_or_outage_skips"])
            and (has_same_scope or self.has_all_links)
        )

    def is_page_absent(self, page_key: str) -> bool:
        """Return whether a missing page is absent, not unreachable. Requires `covers_crawl`."""
        return page_key not in self._unreachable_keys

    def has_new_failed_pages(self) -> bool:
        """Return whether a page failed that the other crawl never saw, so its links are unknown."""
        return any(
            page.has_unknown_links and key not in self._other.url_states
            for key, page in self.pages.items()
        )

    @cached_property
    def _unreachable_keys(self) -> set[str]:
        """The other crawl's pages that this one did not read, and their missing descendants."""
        other = self._other
        children = defaultdict[str, list[str]](list)
        for key in other.pages.keys() - self.pages.keys():
            children[other.get_page_key(other.pages[key].found_on)].append(key)
        pending = [*filter(self._is_unread, other.pages), *self._find_unread_listings()]
        unreachable = set(pending)
        while pending:
            key = pending.pop()
            targets = {*children[key], *other._read_link_targets(key)} - unreachable
            missing = [target for target in targets if target not in self.pages]
            unreachable.update(missing)
            pending += missing
        return unreachable

    def _is_unread(self, page_key: str) -> bool:
        page, state = self.pages.get(page_key), self.url_states.get(page_key, "known")
        return bool(page and page.may_have_unknown_links) or state != "known"

    def _find_unread_listings(self) -> list[str]:
        """Return the missing pages that the other crawl found in a sitemap that failed here."""
        other, sitemaps = self._other, self.index.crawl.store.iter_rows(SitemapRow)
        problems = {self.get_page_key(sitemap.url): sitemap.problem for sitemap in sitemaps}
        # A sitemap that was never requested may be listed in a sitemap index that failed.
        has_any_problem = any(problems.values())
        return [
            page_key
            for key, sitemap_url in other.index.run_query(SQL["select_sitemap_listings"]).rows
            if (page_key := other._strip_origin(key)) not in self.pages
            and problems.get(other.get_page_key(sitemap_url), has_any_problem)
        ]

    def _read_link_targets(self, page_key: str) -> list[str]:
        result = self.index.run_query(
            SQL["select_link_targets"], {"id": self._page_ids.get(page_key)}
        )
        return [self._strip_origin(key) for (key,) in result.rows]

    @cached_property
    def _page_ids(self) -> dict[str, int]:
        return {self._strip_origin(key.partition(" ")[0]): url_id for key, url_id, _ in self._rows}

    def _strip_origin(self, key: str) -> str:
        return key[key.index("/", 8) :] if key.startswith(self._stripped_origins) else key
