"""Streams the URLs out of sitemaps, sitemap indexes, RSS and Atom feeds and plain lists.

An XML parser's recovery mode alters and drops text after an error. So a tolerant scanner reads the
URLs, and a strict parser only identifies the first fault.
"""

import re
from collections.abc import Iterator
from html import unescape
from html.entities import html5
from itertools import chain
from typing import IO, NamedTuple
from urllib.parse import quote

from crawlers.items import PAGE
from crawlers.parsing.sitemap_source import SitemapSource

_MAX_TOKEN_SIZE = 32_768
_ROOT_TAG = re.compile(r"<(?:([\w.-]++):)?(urlset|sitemapindex|rss|feed|RDF)(?=[\s>/])(\s++xmlns)?")
_HTML_START = re.compile(r"<(!doctype\s+)?html", re.I)
_DECLARATION = re.compile(r"\A(\s*+)<\?xml\s[^>]*>")
_URL_LINE = re.compile(r"https?://", re.I)
_UNDECODABLE = re.compile("[\udc80-\udcff]+")

_ENTRY_TAGS = ("url", "sitemap", "item", "entry")
_DATE_TAGS = ("lastmod", "updated", "pubdate", "date")
_EXTENSION_TAGS = ("image", "video", "source")
"""Children of an entry that have a `loc` or `link` of their own."""
_TEXT_KINDS = {"loc": "image", "thumbnail_loc": "image", "content_loc": "media"}
"""The link kinds of an extension's children whose text is a URL."""
_ATTRIBUTE_KINDS = {"enclosure": "media", "content": "media", "thumbnail": "image"}
"""The link kinds of a feed's elements that have a `url` attribute."""
_TAG_NAMES = "|".join(
    (*_ENTRY_TAGS, *_DATE_TAGS, *_EXTENSION_TAGS, *_TEXT_KINDS, *_ATTRIBUTE_KINDS, "link")
)
_MAX_REFERENCES = 2000
_TOKEN = re.compile(
    rf"""<(?:(?P<section>!--|!\[CDATA\[)
    | (?P<slash>/?)(?:(?P<prefix>[\w.-]++):)?+(?P<name>{_TAG_NAMES})(?=[\s/><])
      (?P<attributes>(?:[^<>"]++|"[^<"]*+"|")*+)>?)""",
    re.I | re.X,
)
# Text is complete if an end tag or a sibling follows it. Other markup may have interrupted it.
_TEXT = re.compile(
    rf"""((?:[^<]++|<!\[CDATA\[|<!--[^<>]*+>|<(?!/)(?=[^<>]*+</))*+)
    <(?:/|[\w.-]++:|(?:{_TAG_NAMES}|changefreq|priority|title|guid|description)\b)""",
    re.I | re.X,
)
_ATTRIBUTE = re.compile(r"""\s(href|rel|url)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_ESCAPE = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]>|\Z)|<!--[^<>]*+>|&(#?\w{1,32};)", re.S)


class SitemapEntry(NamedTuple):
    """An unresolved URL in a sitemap. `is_sitemap` marks an entry of a sitemap index."""

    href: str
    lastmod: str | None = None
    is_sitemap: bool = False
    references: tuple[tuple[str, str], ...] = ()
    """The URL and link kind of each translation, image, video and enclosure of the entry."""


class NotASitemapError(Exception):
    """The content is in none of the supported formats."""


class MalformedSitemapError(Exception):
    """The sitemap has a fault. It is raised after every recoverable URL has been yielded."""


def read_sitemap(file: IO[bytes]) -> Iterator[SitemapEntry]:
    """Yield the entries of `file`, detecting its compression, encoding and format.

    Raise NotASitemapError for other content, and MalformedSitemapError after the last recoverable
    entry of a sitemap that has a fault.
    """
    source = SitemapSource(file)
    blocks = source.read_text()
    head = next(blocks, "")
    if root := _find_root(head):
        blocks = source.check_xml(chain([_DECLARATION.sub(r"\1", head)], blocks))
        yield from _read_xml(blocks, root[1], "<!ENTITY" in head[: root.start()])
    elif _is_url_list(head):
        yield from _read_url_list(chain([head], blocks), source)
    elif source.is_incomplete:
        raise MalformedSitemapError(source.fault)
    else:
        raise NotASitemapError("it is not a sitemap" if head.strip() else "it is empty")
    if source.fault:
        raise MalformedSitemapError(source.fault)


def _find_root(head: str) -> re.Match[str] | None:
    """Return the root's start tag, which may follow other output such as a PHP warning."""
    root = _ROOT_TAG.search(head)
    if root is None or _HTML_START.search(head, 0, root.start()):
        return None
    is_first = root.start() < 4096 and head.lstrip().startswith("<")
    is_distinctive = root[2] in ("urlset", "sitemapindex") or root[3]
    return root if is_first or is_distinctive or "<?xml " in head[: root.start()] else None


def _is_url_list(head: str) -> bool:
    lines = [line for line in map(str.strip, head.splitlines()) if line[:1] not in "#"]
    is_url = [bool(_URL_LINE.match(line)) and " " not in line for line in lines]
    return any(is_url) and (
        is_url[0] or (2 * sum(is_url) >= len(lines) and not _HTML_START.search(head))
    )


def _read_url_list(blocks: Iterator[str], source: SitemapSource) -> Iterator[SitemapEntry]:
    for line in map(str.strip, _split_lines(blocks, source)):
        if _URL_LINE.match(line):
            if (url := _quote_undecodable(line)) != line:
                source.report_fault("it is not valid UTF-8")
            yield SitemapEntry(url)
        elif line[:1] not in "#":
            source.report_fault(f"the line {line[:40]!r} is not a URL")


def _split_lines(blocks: Iterator[str], source: SitemapSource) -> Iterator[str]:
    partial_line = ""
    for block in blocks:
        *lines, partial_line = (
            (partial_line[:_MAX_TOKEN_SIZE] + block).replace("\r", "\n").split("\n")
        )
        yield from lines
    if not source.is_incomplete:
        yield partial_line


def _scan_tags(blocks: Iterator[str]) -> Iterator[re.Match[str]]:
    """Yield the relevant tags outside comments and CDATA. Each match's string has its text."""
    buffer, terminator = "", ""
    for block in chain(blocks, [None]):
        buffer += block or ""
        position, end = 0, len(buffer) - (0 if block is None else _MAX_TOKEN_SIZE)
        while position < end:
            if terminator:
                if (index := buffer.find(terminator, position)) < 0:
                    break
                position, terminator = index, ""
            token = _TOKEN.search(buffer, position)
            if token is None or token.start() >= end:
                break
            position = token.end()
            if token["section"]:
                terminator = "-->" if token["section"] == "!--" else "]]>"
                continue
            yield token
            # An element's own CDATA is skipped with its text, so it may lack the terminator.
            if buffer.startswith("<![CDATA[http", position) and token["name"] == "loc":
                position += 1
        buffer = buffer[max(position, end) :]


def _read_xml(
    blocks: Iterator[str], root_prefix: str | None, has_dtd: bool
) -> Iterator[SitemapEntry]:
    """Yield the entries. Each ends at its end tag or at the next entry, so tags may be missing."""
    href = lastmod = entry_prefix = None
    entry_tag, is_index, in_extension = "", False, False
    references: list[tuple[str, str]] = []
    for tag in _scan_tags(blocks):
        name, prefix = tag["name"].lower(), tag["prefix"]
        is_start = not tag["slash"]
        if name in _ENTRY_TAGS:
            if in_extension and prefix not in (root_prefix, entry_prefix):
                continue
            if href:
                yield SitemapEntry(href, lastmod, is_index, tuple(references))
            href, lastmod, in_extension, references = None, None, False, []
            entry_tag, entry_prefix, is_index = name if is_start else "", prefix, name == "sitemap"
        elif name in _EXTENSION_TAGS:
            in_extension = bool(entry_tag) and is_start and not tag["attributes"].endswith("/")
        elif not is_start:
            continue
        elif reference := _read_reference(tag, name, entry_tag, in_extension, has_dtd):
            if reference[0] and len(references) < _MAX_REFERENCES:
                references.append(reference)
        elif in_extension:
            continue
        elif name in _DATE_TAGS:
            lastmod = lastmod or (entry_tag and _read_text(tag, has_dtd)[:100]) or None
        elif prefix not in (root_prefix, entry_prefix):
            continue
        elif name == "link":
            href = href or (entry_tag and _read_link(tag, entry_tag, has_dtd))
        elif name == "loc" and (location := _read_text(tag, has_dtd)):
            if href:
                yield SitemapEntry(href, lastmod, is_index)
                lastmod = None
            href = location
    if href:
        yield SitemapEntry(href, lastmod, is_index, tuple(references))


def _read_reference(
    tag: re.Match[str], name: str, entry_tag: str, in_extension: bool, has_dtd: bool
) -> tuple[str, str] | None:
    """Return the URL and link kind if `tag` names something other than the entry's own page."""
    if in_extension:
        return (_read_text(tag, has_dtd), _TEXT_KINDS[name]) if name in _TEXT_KINDS else None
    if kind := _ATTRIBUTE_KINDS.get(name):
        return _decode_text(_read_attributes(tag).get("url", ""), has_dtd), kind
    if name == "link" and (href := (attributes := _read_attributes(tag)).get("href")):
        if attributes.get("rel") == "enclosure":
            return _decode_text(href, has_dtd), "media"
        if entry_tag == "url":
            return _decode_text(href, has_dtd), PAGE
    return None


def _read_attributes(tag: re.Match[str]) -> dict[str, str]:
    pairs = _ATTRIBUTE.findall(tag["attributes"])
    return {name: double_quoted or single_quoted for name, double_quoted, single_quoted in pairs}


def _read_link(tag: re.Match[str], entry_tag: str, has_dtd: bool) -> str:
    attributes = _read_attributes(tag)
    if attributes.get("rel", "alternate") != "alternate":
        return ""
    if entry_tag == "entry":
        return _decode_text(attributes.get("href", ""), has_dtd)
    return _read_text(tag, has_dtd)


def _read_text(tag: re.Match[str], has_dtd: bool) -> str:
    text = _TEXT.match(tag.string, tag.end(), tag.end() + _MAX_TOKEN_SIZE)
    return _decode_text(text[1], has_dtd) if text and not tag["attributes"].endswith("/") else ""


def _decode_text(text: str, has_dtd: bool) -> str:
    """Expand XML's and HTML's references. Text that needs an entity of the DTD is discarded."""

    def expand_escape(match: re.Match[str]) -> str:
        if not (reference := match[2]):
            return match[1] or ""
        if reference[0] == "#" or reference in html5:
            return unescape(match[0])
        return "\0" if has_dtd else match[0]

    if "&" in text or "<" in text:
        text = _ESCAPE.sub(expand_escape, text)
    return "" if "\0" in text else _quote_undecodable(text.strip())


def _quote_undecodable(text: str) -> str:
    """Percent-encode the bytes that are not UTF-8, so that the server receives the same bytes."""
    if text.isascii():
        return text
    return _UNDECODABLE.sub(lambda match: quote(match[0], errors="surrogateescape"), text)
