"""Resolves and splits URLs according to the WHATWG URL standard."""

import re
from functools import cached_property, lru_cache
from itertools import count
from urllib.parse import quote, unquote

from ada_url import join_url, normalize_url

HTTP_PREFIXES = ("http://", "https://")
MAX_CACHED_LENGTH = 400
"""Longer URLs stay out of caches, so that a bound on entries is also a bound on memory."""

_C0_AND_SPACE = "".join(map(chr, range(0x21)))
_URL_REFERENCE = re.compile(r"(?:[a-z][a-z\d+.-]*+:|[/\\?.])\S*+", re.I)
_USERINFO = re.compile(r"\A((?:https?:)?[/\\]{2,}+|[a-z][a-z\d+.-]*+://)[^/?#]*@", re.I)
_USERINFO_IN_TEXT = re.compile(r"(?<=//)[^/?#]*@")
_BARE_LOCAL_HOST = re.compile(
    r"([^/?#]*@)?(([^/?#]*\.)?localhost|[\d.]+|\[.*\])(:\d+)?([/?#]|$)", re.I
)
_HAS_SCHEME = re.compile(r"[a-z][a-z\d+.-]*:/", re.I)
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


def resolve_url(base_url: str, href: str) -> str | None:
    """Resolve `href` against `base_url`. Return None if it is malformed."""
    try:
        return join_url(base_url, href)
    except ValueError:
        return None


def strip_userinfo(url: str) -> str:
    """Remove the user name and password from a URL, or from every URL in other text.

    A URL has them only before its host. Its path and query may contain `//name@`, and are kept.
    """
    if "@" not in url:
        return url
    if _URL_REFERENCE.fullmatch(url):
        return _USERINFO.sub(r"\1", url)
    return _USERINFO_IN_TEXT.sub("", url)


def is_route(fragment: str) -> bool:
    """Return whether `fragment` is a hash route such as `/users`, as opposed to an anchor."""
    return fragment[:1] in "/!" and fragment not in ("", "/", "!", "!/")


def split_fragment(url: str) -> tuple[str, str | None]:
    """Return `url` without its fragment, and the fragment. A hash route stays in the URL."""
    address, _, fragment = url.partition("#")
    return (url, None) if is_route(fragment) else (address, fragment or None)


def is_different_page(url: str, other_url: str) -> bool:
    """Return whether two URLs differ in more than a query, a trailing slash or an anchor."""
    return _get_page_key(url) != _get_page_key(other_url)


def _get_page_key(url: str) -> list[str]:
    parts = split_fragment(url)[0].split("#")
    return [unquote(part.partition("?")[0]).rstrip("/") for part in parts]


def get_host(url: str) -> str:
    """Return the host of a resolved HTTP(S) `url`, with its port unless that is the default."""
    return url.split("/", 3)[2]


def get_origin(url: str) -> str:
    """Return the scheme and host of a resolved HTTP(S) `url`, without a trailing slash."""
    return url[: url.index("/", 8)]


def get_directory(url: str) -> str:
    """Return `url` up to and including the last slash of its path."""
    path = url.partition("#")[0].partition("?")[0]
    return path[: path.rfind("/") + 1]


def parse_user_url(text: str) -> str:
    """Normalize a URL that may lack its scheme. Raise ValueError unless it is HTTP(S)."""
    text = text.strip()
    if not _HAS_SCHEME.match(text) and not text.startswith("/"):
        text = ("http://" if _BARE_LOCAL_HOST.match(text) else "https://") + text
    try:
        url = normalize_url(text)
    except ValueError:
        url = ""
    if not url.startswith(HTTP_PREFIXES):
        raise ValueError(f"{strip_userinfo(text)[:200]!r} is not an http or https URL")
    return split_fragment(url)[0]


def _resolve_address(base_url: str, href: str) -> str | None:
    # The added "#" preserves whitespace that preceded a fragment.
    url = resolve_url(base_url, href + "#")
    return url and strip_userinfo(url[:-1])


_CACHE_SIZE = 1 << 16
_resolve_address_cached = lru_cache(maxsize=_CACHE_SIZE)(_resolve_address)
type _ResolvedLink = tuple[str | None, str | None]
_insertion_counter = count(1)


@lru_cache(maxsize=1000)
def _get_site_cache(root_url: str) -> dict[str, _ResolvedLink]:
    return {}


class LinkResolver:
    """Resolves the links of one document. The results contain no user name or password.

    Each link is resolved against the shortest part of the base that it depends on, so that
    pages share cached results.
    """

    def __init__(self, base_url: str, encoding: str = "utf-8") -> None:
        self.base_url = base_url
        is_http = base_url.startswith(HTTP_PREFIXES)
        self._root_url = get_origin(base_url) + "/" if is_http else base_url
        self._directory_url = get_directory(base_url) if is_http else base_url
        self._legacy_encoding = None if encoding.startswith("utf") else encoding
        self.site_cache = _get_site_cache(self._root_url) if is_http else {}
        """The results for absolute and root-relative links, shared by all pages of the origin."""

    def __call__(self, raw_href: str) -> _ResolvedLink:
        """Return the URL of `raw_href`, or None if it is malformed, and its fragment."""
        href, _, fragment = raw_href.strip(_C0_AND_SPACE).partition("#")
        if self._legacy_encoding and "?" in href:
            href = _encode_query(href, self._legacy_encoding)
        first_character = href[:1]
        if is_rooted := first_character == "/" or href.startswith(HTTP_PREFIXES):
            base_url = self._root_url
        elif first_character in "?" or ":" in href:
            base_url = self.base_url
        else:
            base_url = self._directory_url
        is_short = len(raw_href) < MAX_CACHED_LENGTH
        is_shared = is_short and is_rooted and raw_href.isascii()
        if not href:
            url = self._document_url
        else:
            url = (_resolve_address_cached if is_short and not is_shared else _resolve_address)(
                base_url, href
            )
        resolved = url, fragment or None
        if url and fragment and is_route(fragment):
            resolved = resolve_url(url, "#" + fragment), None
        if is_shared:
            if next(_insertion_counter) % _CACHE_SIZE == 0:
                _get_site_cache.cache_clear()
            self.site_cache[raw_href] = resolved
        return resolved

    @cached_property
    def _document_url(self) -> str | None:
        return _resolve_address(self.base_url, "")


def _encode_query(href: str, encoding: str) -> str:
    """Percent-encode the query of `href` in the page's `encoding`, as browsers do."""
    path, _, query = href.partition("?")
    encoded = _NON_ASCII.sub(
        lambda match: quote(match[0].encode(encoding, "xmlcharrefreplace")), query
    )
    return f"{path}?{encoded}"
