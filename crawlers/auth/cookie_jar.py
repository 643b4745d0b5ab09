"""Stores cookies, and selects those for a URL, as RFC 6265bis does."""

from collections.abc import Iterator
from itertools import count
from urllib.parse import ParseResult

from crawlers.auth.set_cookie import Cookie, list_cookie_domains

_MAX_COOKIES_PER_DOMAIN = 180
_SECURE_SCHEMES = ("https", "wss")


class CookieJar:
    """A lookup costs time in proportion to the cookies of one host, not to all in the jar."""

    def __init__(self) -> None:
        self._domains: dict[str, dict[tuple[str, str], tuple[int, Cookie]]] = {}
        """By domain, then by name and path with the latest last: creation index and cookie."""
        self._creation_indexes = count()

    def __iter__(self) -> Iterator[Cookie]:
        return (cookie for entries in self._domains.values() for _, cookie in entries.values())

    def may_set(self, cookie: Cookie, url: ParseResult, now: float) -> bool:
        """Return False if `url` is insecure, and `cookie` is Secure or would shadow such a one."""
        if url.scheme in _SECURE_SCHEMES:
            return True
        return not cookie.is_secure and not any(
            other.is_secure and other.name == cookie.name
            for _, other in self._iter_matches(url.hostname or "", cookie.path, now)
        )

    def set_cookie(self, cookie: Cookie, now: float) -> None:
        """Add or replace `cookie`. An expired one deletes the cookie that it replaces."""
        entries, key = self._domains.setdefault(cookie.domain, {}), (cookie.name, cookie.path)
        previous = entries.pop(key, None)
        if not cookie.is_expired(now):
            entries[key] = (previous[0] if previous else next(self._creation_indexes), cookie)
        if len(entries) > _MAX_COOKIES_PER_DOMAIN:
            del entries[min(entries, key=lambda key: _rank_for_eviction(entries[key][1], now))]

    def list_pairs(self, url: ParseResult, now: float) -> list[str]:
        """Return the parts of the Cookie header for `url`: longer paths, then older ones, first."""
        path = f"{url.path};{url.params}" if url.params else url.path or "/"
        matches = sorted(
            self._iter_matches(url.hostname or "", path, now),
            key=lambda entry: (-len(entry[1].path), entry[0]),
        )
        is_secure = url.scheme in _SECURE_SCHEMES
        return [cookie.pair for _, cookie in matches if is_secure or not cookie.is_secure]

    def _iter_matches(self, host: str, path: str, now: float) -> Iterator[tuple[int, Cookie]]:
        for domain in list_cookie_domains(host):
            for index, cookie in self._domains.get(domain, {}).values():
                directory = cookie.path if cookie.path.endswith("/") else f"{cookie.path}/"
                is_match = path == cookie.path or path.startswith(directory)
                if is_match and not cookie.is_expired(now):
                    yield index, cookie


def _rank_for_eviction(cookie: Cookie, now: float) -> tuple[bool, bool, bool]:
    """The lowest is evicted first, so a cookie for each page does not displace the session's."""
    return not cookie.is_expired(now), cookie.is_secure, cookie.is_http_only
