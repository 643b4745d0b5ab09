"""Extracts the title, links and metadata of an HTML page from its HTML5 tree."""

from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from string import punctuation
from urllib.parse import quote

import frostwork
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlers.items import PAGE, Link
from crawlers.parsing.css import add_css_links
from crawlers.parsing.limits import is_cheap_html
from crawlers.parsing.link_relations import Attributes, add_relation_links, is_feed_relation
from crawlers.parsing.links import MAX_TEXT_LENGTH, LinkCollector, normalize_text
from crawlers.parsing.scripts import ScriptSignature, build_script_signature
from crawlers.parsing.srcset import parse_srcset
from crawlers.parsing.text import expose_shadow_roots, parse_html
from crawlers.parsing.urls.resolve import resolve_url, split_fragment, strip_userinfo

# Without `:is`, a node is returned once for each selector that it matches. The `:not` spares the
# most frequent elements from the long list.
_RELEVANT_ELEMENTS = """:is(
    [href],
    :not(span, p, code, li, div, em, dt, dd, strong):is(
        [src], meta, img, script, style, title, link, source, video, object,
        [srcdoc], [cite], [background]
    ),
    [style*='(']:is([style*='url(' i], [style*='image-set(' i])
)"""
_REGION_TAGS = frozenset({"header", "nav", "main", "footer"})
_REGION_ROLES = {"banner": "header", "navigation": "nav", "main": "main", "contentinfo": "footer"}
_URL_ATTRIBUTES: dict[str, dict[str, str]] = {
    **{tag: {"src": PAGE} for tag in ("iframe", "frame")},
    **{tag: {"src": "media"} for tag in ("audio", "source", "track", "embed")},
    **{tag: {"background": "image"} for tag in ("body", "table", "tr", "td", "th")},
    **{tag: {"href": "image", "xlink:href": "image"} for tag in ("image", "use", "feImage")},
    "video": {"src": "media", "poster": "image"},
    "object": {"data": "media"},
    "script": dict.fromkeys(("src", "href", "xlink:href"), "script"),
    "input": {"src": "image"},
}
"""By tag, the link kind of each attribute that has one URL."""
_CITING_TAGS = ("blockquote", "q", "ins", "del")
_MAX_FRAME_DEPTH = 3
_MAX_REDIRECT_DELAY = 60
"""In seconds. A meta refresh with a longer delay is a session timeout, and counts as a link."""
_META_KINDS = {
    **dict.fromkeys(("og:image", "og:image:url", "og:image:secure_url"), "og_image"),
    **dict.fromkeys(("twitter:image", "twitter:image:src"), "og_image"),
    **dict.fromkeys(("og:video", "og:video:url", "og:video:secure_url"), "media"),
    **dict.fromkeys(("og:audio", "og:audio:url", "og:audio:secure_url"), "media"),
    "msapplication-tileimage": "image",
}


@dataclass(slots=True)
class HtmlDocument:
    """The result of `read_html`."""

    title: str | None = None
    links: list[Link] = field(default_factory=list)
    feed_links: list[Link] = field(default_factory=list)
    """The RSS and Atom feeds that `link` elements name, which are not in `links`."""
    refresh_to: str | None = None
    """The target of a meta refresh that acts as a redirect."""
    metas: list[tuple[str, str]] = field(default_factory=list)
    """The lower-case name and the content of each `meta` element."""
    scripts: ScriptSignature | None = None


def read_html(
    html: str, url: str, encoding: str = "utf-8", *, scripts: bool = False
) -> HtmlDocument:
    """Parse the page `html`, and resolve its links against `url` or its `base` element.

    Non-ASCII queries are encoded in `encoding`. With `scripts`, the result includes the script
    signature of the page.
    """
    return _HtmlReader(expose_shadow_roots(html), url, encoding).read_document(scripts)


def parse_refresh_header(header: bytes, url: str) -> str | None:
    """Return the target of a `Refresh` header, which has the syntax of the meta tag's content."""
    content = escape(quote(header, safe=punctuation + " \t"))
    return read_html(f'<meta http-equiv=refresh content="{content}">', url).refresh_to


def get_base_url(tree: LexborHTMLParser, url: str) -> str:
    """Return the URL of the first valid `base` element in `tree`, or else the page's `url`."""
    hrefs = (node.attributes.get("href") for node in tree.tags("base"))
    base_url = next((resolve_url(url, href) for href in hrefs if href is not None), None)
    return url if base_url is None or base_url.startswith(("data:", "javascript:")) else base_url


class _HtmlReader:
    def __init__(self, html: str, url: str, encoding: str, frame_depth: int = 0) -> None:
        self._html, self._url, self._encoding, self._frame_depth = html, url, encoding, frame_depth
        self._tree = parse_html(html)
        self._base_url = get_base_url(self._tree, url)
        self._collector = LinkCollector(self._base_url, encoding)
        self._document = HtmlDocument(links=self._collector.links)
        self._region_cache = _find_role_landmarks(self._tree)
        self._has_refresh = False
        self._script_nodes: list[LexborNode] = []

    def read_document(self, scripts: bool) -> HtmlDocument:
        add_link, find_region = self._collector.add_link, self._find_region
        for node in self._tree.css(_RELEVANT_ELEMENTS):
            tag, attributes = node.tag, node.attributes
            if "style" in attributes and "(" in (style := attributes["style"] or ""):
                add_css_links(style, self._collector, find_region(node))
            if tag != "a" and tag != "area":
                self._read_element(node, tag or "", attributes)
            elif "href" in attributes or "xlink:href" in attributes:
                # This is `normalize_text`, inlined because it runs for every link.
                text = " ".join(node.text().split())[:MAX_TEXT_LENGTH]
                text = text or _get_fallback_label(node, attributes)
                href, rel = attributes.get("href"), attributes.get("rel")
                add_link(
                    href or attributes.get("xlink:href") or "",
                    PAGE,
                    text,
                    rel and normalize_text(rel).lower(),
                    find_region(node),
                )
        if self._has_refresh:
            self._read_refresh()
        if scripts:
            sources = [link.url for link in self._collector.links if link.kind == "script"]
            self._document.scripts = build_script_signature(
                self._tree, self._html, self._script_nodes, sources
            )
        return self._document

    def _read_element(self, node: LexborNode, tag: str, attributes: Attributes) -> None:
        collector = self._collector
        if tag == "link":
            add_relation_links(attributes, collector)
            if "type" in attributes and is_feed_relation(attributes):
                feed_collector = LinkCollector(self._base_url, self._encoding)
                feed_collector.add_resource(attributes.get("href"), PAGE, rel="alternate")
                self._document.feed_links += feed_collector.links
        elif tag == "meta":
            name = (attributes.get("property") or attributes.get("name") or "").lower()
            if name in _META_KINDS:
                collector.add_resource(attributes.get("content"), _META_KINDS[name])
            self._document.metas.append((name, attributes.get("content") or ""))
            self._has_refresh |= (attributes.get("http-equiv") or "").lower() == "refresh"
        elif tag == "img" or (tag == "source" and _get_parent_tag(node) == "picture"):
            self._read_image(node, attributes)
        elif tag == "style":
            add_css_links(node.text(), collector)
        elif tag == "title":
            if self._document.title is None and not _is_in_svg(node):
                self._document.title = normalize_text(node.text())
        elif tag == "iframe" and "srcdoc" in attributes:
            self._read_inline_frame(attributes["srcdoc"] or "")
        elif tag in _CITING_TAGS:
            self._read_citation(attributes.get("cite"), "cite")
        elif kinds := _URL_ATTRIBUTES.get(tag):
            self._script_nodes += [node] if tag == "script" else []
            for name, kind in kinds.items():
                if source := attributes.get(name):
                    text = None if kind == "image" and tag != "input" else attributes.get("title")
                    collector.add_resource(source, kind, text, region=self._find_region(node))

    def _read_image(self, node: LexborNode, attributes: Attributes) -> None:
        sources = [attributes.get("src"), attributes.get("data-src")]
        for name in ("srcset", "data-srcset"):
            sources += parse_srcset(attributes.get(name) or "")
        # An empty alt marks a decorative image, whereas a missing alt is an audit finding.
        alt = normalize_text(attributes["alt"] or "") if "alt" in attributes else None
        for source in dict.fromkeys(sources):
            self._collector.add_resource(source, "image", alt, region=self._find_region(node))
        self._read_citation(attributes.get("longdesc"), "longdesc")

    def _read_citation(self, href: str | None, rel: str) -> None:
        # No browser shows these attributes, so many have a name or a sentence instead of a URL.
        if href and "/" in href and " " not in href:
            self._collector.add_resource(href, PAGE, rel=rel)

    def _read_inline_frame(self, html: str) -> None:
        # The sandbox has measured a page that is not cheap, with its frames.
        is_safe = is_cheap_html(html, self._base_url) or self._is_measured
        if is_safe and self._frame_depth < _MAX_FRAME_DEPTH:
            reader = _HtmlReader(html, self._base_url, self._encoding, self._frame_depth + 1)
            self._collector.links += reader.read_document(scripts=False).links

    @cached_property
    def _is_measured(self) -> bool:
        return not self._frame_depth and not is_cheap_html(self._html, self._url)

    def _read_refresh(self) -> None:
        refresh = frostwork.navigation(self._html, self._url, base_url=False).meta_refresh
        if refresh is None:
            return
        target = strip_userinfo(split_fragment(refresh.url)[0])
        if target not in (self._url, self._url.partition("#")[0]):
            self._document.refresh_to = target if refresh.delay <= _MAX_REDIRECT_DELAY else None
            self._collector.add_link(refresh.url, PAGE, rel="refresh")

    def _find_region(self, node: LexborNode) -> str | None:
        """Return the name of the nearest landmark that contains `node`."""
        cache, ancestor = self._region_cache, node.parent
        # Most links have a parent of their own, such as `li`, which is not worth caching.
        if ancestor is not None and ancestor.tag not in _REGION_TAGS:
            if (node_id := ancestor.mem_id) in cache:
                return cache[node_id]
            ancestor = ancestor.parent
        if ancestor is not None and (node_id := ancestor.mem_id) in cache:
            return cache[node_id]
        return self._search_ancestors(ancestor)

    def _search_ancestors(self, ancestor: LexborNode | None) -> str | None:
        """Return the nearest landmark at or above `ancestor`, and cache it along the path."""
        cache, path_ids, region = self._region_cache, [], None
        while ancestor is not None:
            if (node_id := ancestor.mem_id) in cache:
                region = cache[node_id]
                break
            path_ids.append(node_id)
            if (tag := ancestor.tag) in _REGION_TAGS:
                region = tag
                break
            ancestor = ancestor.parent
        for node_id in path_ids:
            cache[node_id] = region
        return region


def _find_role_landmarks(tree: LexborHTMLParser) -> dict[int, str | None]:
    return {
        node.mem_id: region
        for node in tree.css("[role]")
        if (region := _REGION_ROLES.get(node.attrs["role"] or "")) and node.tag not in _REGION_TAGS
    }


def _get_fallback_label(node: LexborNode, attributes: Attributes) -> str:
    """Return the accessible name of a link that has no text."""
    image = node.css_first("img[alt]") if node.first_child else None
    alt = image.attributes["alt"] if image else attributes.get("alt")
    return normalize_text(alt or attributes.get("aria-label") or attributes.get("title") or "")


def _get_parent_tag(node: LexborNode) -> str | None:
    return node.parent.tag if node.parent else None


def _is_in_svg(node: LexborNode) -> bool:
    parent = node.parent
    while parent is not None and parent.tag != "svg":
        parent = parent.parent
    return parent is not None
