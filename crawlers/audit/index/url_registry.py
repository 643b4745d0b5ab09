"""Assigns an integer id to each URL fingerprint of an index."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlers.audit.index.encoding import replace_surrogates
from crawlers.caching import BoundedDict
from crawlers.parsing.urls.fingerprint import UrlFingerprinter
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_host
from crawlers.storage.sqlite.database import SqliteDatabase

_MAX_CACHED_TARGETS = 400_000


class LinkTarget(NamedTuple):
    id: int
    raw_url: str | None
    """The URL as linked, or None if it equals the first URL registered with this id."""
    host: str | None


class UrlRegistry:
    """Reads and writes the `urls` table. `target_cache` is public for lookups in hot loops."""

    def __init__(self, database: SqliteDatabase, fingerprinter: UrlFingerprinter) -> None:
        self._database, self._fingerprinter = database, fingerprinter
        self.target_cache = BoundedDict[str, LinkTarget](_MAX_CACHED_TARGETS)

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Open a transaction whose rollback also discards the cached ids."""
        try:
            with self._database.transaction():
                yield
        except BaseException:
            self.target_cache.clear()
            raise

    def get_fingerprint(self, url: str) -> str:
        """Return the fingerprint of `url` after the crawl's rewrite rules."""
        return self._fingerprinter.get_fingerprint(self._fingerprinter.rewrite_url(url) or url)

    def register_target(self, url: str) -> LinkTarget:
        """Return the target of a link to `url`, and assign an id if it has none."""
        if target := self.target_cache.get(url):
            return target
        url_id, first_url = self._upsert_url(self.get_fingerprint(url), url)
        raw_url = None if first_url == url else replace_surrogates(url)
        host = get_host(url) if url.startswith(HTTP_PREFIXES) else None
        return self.target_cache.put(url, LinkTarget(url_id, raw_url, host))

    def register_key(self, key: str, url: str) -> int:
        """Return the id of a stored row's `key`, and assign one if it has none."""
        return self._upsert_url(key, url)[0]

    def find_id(self, key: str) -> int | None:
        sql = "SELECT id FROM urls WHERE key = ?"
        url_id: int | None = self._database.read_value(sql, (replace_surrogates(key),))
        return url_id

    def _upsert_url(self, key: str, url: str) -> tuple[int, str]:
        parameters = replace_surrogates(key), replace_surrogates(url)
        # The no-op update makes RETURNING yield a row that already exists.
        sql = "INSERT INTO urls (key, url) VALUES (?, ?) ON CONFLICT DO UPDATE SET url = url"
        row = self._database.read(f"{sql} RETURNING id, url", parameters)[0]
        return row[0], row[1]
