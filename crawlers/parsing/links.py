"""Collects the links of one document."""

from crawlers.items import Link
from crawlers.parsing.urls.resolve import LinkResolver, strip_userinfo

MAX_TEXT_LENGTH = 1000

_INLINE_SCHEMES = ("data:", "javascript:", "blob:", "about:")


class LinkCollector:
    """Resolves references against `base_url` and appends them to `links`."""

    def __init__(self, base_url: str, encoding: str = "utf-8") -> None:
        self.links: list[Link] = []
        self._resolve = LinkResolver(base_url, encoding)
        self._get_cached = self._resolve.site_cache.get

    def add_link(
        self,
        href: str,
        kind: str,
        text: str | None = None,
        rel: str | None = None,
        region: str | None = None,
    ) -> None:
        """Add a link, unless `href` has an inline scheme such as `data:` or `javascript:`."""
        url, fragment = self._get_cached(href) or self._resolve(href)
        if url is None:
            raw_url = strip_userinfo(href)
            self.links.append(Link(raw_url, None, kind, text, rel, region, malformed=True))
        elif url[0] == "h" or not url.startswith(_INLINE_SCHEMES):
            self.links.append(Link(url, fragment, kind, text, rel, region))

    def add_resource(
        self,
        src: str | None,
        kind: str,
        text: str | None = None,
        rel: str | None = None,
        region: str | None = None,
    ) -> None:
        """Add a link to an embedded resource, unless `src` is empty or only a fragment."""
        if src and src.strip()[:1] not in "#":
            self.add_link(src, kind, text, rel, region)


def normalize_text(text: str) -> str:
    """Collapse the whitespace of `text`, and truncate it to `MAX_TEXT_LENGTH` characters."""
    return " ".join(text.split())[:MAX_TEXT_LENGTH]
