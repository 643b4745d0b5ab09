"""Extracts the links of `link` elements and of `Link` headers, which have the same attributes."""

import re
from collections.abc import Iterator, Mapping

from crawlers.items import PAGE, Link
from crawlers.parsing.links import LinkCollector
from crawlers.parsing.srcset import parse_srcset

type Attributes = Mapping[str, str | None]

PAGE_RELS = frozenset({
    "next", "prev", "previous", "first", "last", "up", "index", "contents", "canonical", "amphtml",
    "author", "help", "license", "copyright", "privacy-policy", "terms-of-service", "prerender",
})  # fmt: skip
"""Relations to a page. Others, such as `edit`, `pingback` and `shortlink`, name no new content."""

_IMAGE_RELS = (
    "icon", "mask-icon", "image_src",
    "apple-touch-icon", "apple-touch-icon-precomposed", "apple-touch-startup-image",
)  # fmt: skip
_REL_KINDS = {
    **dict.fromkeys(PAGE_RELS, PAGE),
    **dict.fromkeys(_IMAGE_RELS, "image"),
    "stylesheet": "stylesheet",
    "modulepreload": "script",
    "manifest": "media",
}
_DESTINATION_KINDS = {
    **dict.fromkeys(("audio", "video", "track", "embed", "object", "fetch"), "media"),
    **dict.fromkeys(("script", "worker"), "script"),
    "style": "stylesheet",
    "image": "image",
    "font": "font",
    "document": PAGE,
}
_SUFFIX = re.compile(r"[^?#]*\.(\w+)(?:[?#]|$)")
_SUFFIX_KINDS = {"": PAGE, "html": PAGE, "js": "script", "mjs": "script", "css": "stylesheet"}
_FEED_TYPES = ("application/rss+xml", "application/atom+xml")

_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_HEADER_LINK = re.compile(rf'<([^<>]*+)>((?:[^",]++|{_QUOTED})*+)')
_HEADER_PARAMETER = re.compile(rf";\s*+([\w*-]++)\s*+(?:=\s*+({_QUOTED}|[^;]*+))?")


def add_relation_links(attributes: Attributes, collector: LinkCollector) -> None:
    """Add the targets of one `link` element or one value of a `Link` header to `collector`."""
    rels = (attributes.get("rel") or "").lower().split()
    href, language = attributes.get("href"), attributes.get("hreflang")
    kind = next((_REL_KINDS[rel] for rel in rels if rel in _REL_KINDS), None)
    if not kind and ("preload" in rels or "prefetch" in rels):
        kind = _DESTINATION_KINDS.get((attributes.get("as") or "").lower())
        if not kind and "prefetch" in rels:
            suffix = _SUFFIX.match(href or "")
            kind = _SUFFIX_KINDS.get(suffix[1].lower() if suffix else "", "media")
    if not kind and (language or ("alternate" in rels and attributes.get("media"))):
        kind = PAGE
    if kind:
        for source in dict.fromkeys([href, *parse_srcset(attributes.get("imagesrcset") or "")]):
            collector.add_resource(source, kind, language, " ".join(rels))


def is_feed_relation(attributes: Attributes) -> bool:
    """Return whether a `link` element with `attributes` names an RSS or Atom feed."""
    is_feed = (attributes.get("type") or "").lower() in _FEED_TYPES
    return is_feed and "alternate" in (attributes.get("rel") or "").lower().split()


def parse_link_header(value: str) -> Iterator[dict[str, str]]:
    """Yield each link of a `Link` header (RFC 8288) as the attributes of a `link` element."""
    for href, parameters in _HEADER_LINK.findall(value):
        # The first of two parameters with one name applies.
        pairs = reversed(_HEADER_PARAMETER.findall(parameters))
        yield {name.lower(): text.strip().strip('"') for name, text in pairs} | {"href": href}


def read_link_headers(headers: list[tuple[str, str]], url: str) -> list[Link]:
    """Return the links in the `Link` headers among `headers`, resolved against `url`."""
    if not (values := [value for name, value in headers if name.lower() == "link"]):
        return []
    collector = LinkCollector(url)
    for value in values:
        for attributes in parse_link_header(value):
            add_relation_links(attributes, collector)
    return collector.links
