"""Measures how much of a page's content the crawl has already seen."""

import re
from calendar import month_abbr, month_name
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from enum import IntEnum
from typing import NamedTuple

from crawlers.caching import BoundedDict
from crawlers.parsing.text import parse_html
from crawlers.parsing.urls.variants import PatternKind, unquote_repeatedly

_MAX_HASH_COUNT, _MAX_KEY_COUNT = 200_000, 20_000
_MAX_PENDING_BYTES, _MAX_PENDING_COUNT = 8_000_000, 2000

_TOKEN = re.compile(r"\d+(?:[.:,]\d+)*|[^\W\d_]+")
_VOLATILE_TEXT = re.compile(r"\d+(?::\d+)+(?:[.,]\d+)?|\d\.\d{3,} ?(?:s|ms|sec\w*)\b")
"""A time of day, or the time that the server took."""
_RESULT_COUNT = re.compile(
    r"^\d+(?= [a-z]+$)|\d+(?= (?:result|item|product)s?\b)|(?<=\()\d+(?=\))|(?<=\d of )\d+"
)
_DATE_PART = re.compile(r"[0-5]?\d|[12]\d{3}|\d+\.\d+\.\d+")
_YEAR = re.compile(r"\b[12]\d{3}\b")
_MONTHS = {name.lower() for name in (*month_name, *month_abbr) if name}
_CALENDAR_NAVIGATION = re.compile(r"(next|previous) (day|week|month|year)")
_VALUE_SELECTOR = "input[value]:not([type=hidden], [type=search], [type=submit]), img[src]"


class Novelty(IntEnum):
    DUPLICATE = 0
    """Another page has the same lines."""
    RECOMBINED = 1
    """Each line is on some other page, as in a filtered listing."""
    URL_ECHO = 2
    """Its new lines differ from known ones only in words of its URL."""
    NEW = 3


class Comparison(NamedTuple):
    novelty: Novelty
    has_new_title: bool = True
    content_hash: int = 0
    original_key: str = ""
    """The key of the first page with the same lines."""


class _PageText(NamedTuple):
    title: str
    lines: set[str]
    """The visible text, the values of form fields, and the sources of images."""
    link_lines: set[str]
    """They are kept apart, so that a link to a page does not make the page's heading known."""


class ContentIndex:
    """Remembers hashes of pages and of their lines. Forgetting one only makes a page look new."""

    def __init__(self) -> None:
        self._hashes: set[int] = set()
        self._first_keys: BoundedDict[int, str] = BoundedDict(_MAX_KEY_COUNT)
        """By content hash, the key of the first page that had it."""
        self._content_hashes: BoundedDict[int, int] = BoundedDict(_MAX_HASH_COUNT)
        self._pending_bodies: OrderedDict[str, bytes] = OrderedDict()
        self._pending_bytes = 0

    def defer_page(self, key: str, body: bytes) -> None:
        """Keep `body` unparsed for a while, in case a later page must be compared with it."""
        self._pending_bytes += len(body) - len(self._pending_bodies.pop(key, b""))
        self._pending_bodies[key] = body
        while (
            self._pending_bytes > _MAX_PENDING_BYTES
            or len(self._pending_bodies) > _MAX_PENDING_COUNT
        ):
            self._pending_bytes -= len(self._pending_bodies.popitem(last=False)[1])

    def get_content_hash(self, key: str) -> int | None:
        """Return the `content_hash` of the page `key`, and index that page if it was deferred."""
        if body := self._pending_bodies.pop(key, None):
            self._pending_bytes -= len(body)
            self.compare_page(key, body)
        return self._content_hashes.get(hash(key))

    def compare_page(
        self, key: str, body: bytes, link_kind: PatternKind | None = None
    ) -> Comparison:
        """Index the page, and compare it with the others.

        Dates are ignored in a calendar, and counts of results in a combination of filters.
        """
        if len(self._hashes) > _MAX_HASH_COUNT:
            self._hashes.clear()
        text = _extract_text(body)
        content_hash = hash((frozenset(text.lines), frozenset(text.link_lines)))
        self._content_hashes.put(hash(key), content_hash)
        has_new_title = self._add_hashes([("title", text.title)])
        if (original_key := self._first_keys.get(content_hash, key)) != key:
            return Comparison(Novelty.DUPLICATE, has_new_title, content_hash, original_key)
        self._first_keys.put(content_hash, key)
        new_lines = [
            (is_link, line)
            for is_link, lines in enumerate((text.lines, text.link_lines))
            for line in lines
            if hash((is_link, line)) not in self._hashes
        ]
        masked_lines = [(is_link, _RESULT_COUNT.sub("", line)) for is_link, line in new_lines]
        if link_kind == PatternKind.COMBINATION:
            new_lines = [line for line in masked_lines if hash(line) not in self._hashes]
        self._add_hashes(new_lines + masked_lines)
        is_dated = link_kind == PatternKind.CALENDAR or any(
            map(_CALENDAR_NAVIGATION.search, text.link_lines)
        )
        url_words = set(_TOKEN.findall(unquote_repeatedly(key).lower().replace(",", " ")))
        if self._add_hashes(_normalize_line(line, url_words, is_dated) for _, line in new_lines):
            novelty = Novelty.NEW
        elif is_dated:
            novelty = Novelty.DUPLICATE
        else:
            novelty = Novelty.URL_ECHO if new_lines else Novelty.RECOMBINED
        return Comparison(novelty, has_new_title, content_hash)

    def _add_hashes(self, values: Iterable[Hashable]) -> bool:
        """Return whether any of `values` is new."""
        known_count = len(self._hashes)
        self._hashes.update(map(hash, values))
        return len(self._hashes) > known_count


def _extract_text(body: bytes) -> _PageText:
    tree = parse_html(body)
    tree.strip_tags(["script", "style", "template"])
    values = [
        node.attrs.get("value") or node.attrs.get("src") for node in tree.css(_VALUE_SELECTOR)
    ]
    title = node.text() if (node := tree.css_first("title")) else ""
    link_text = "\n".join([node.text(separator="\n") for node in tree.tags("a")])
    tree.strip_tags(["a"])
    text = "\n".join([tree.root.text(separator="\n") if tree.root else "", *filter(None, values)])
    return _PageText(title, _split_lines(text), _split_lines(link_text))


def _split_lines(text: str) -> set[str]:
    return {*map(str.strip, _VOLATILE_TEXT.sub("", text.lower()).split("\n"))} - {""}


def _normalize_line(line: str, url_words: set[str], drop_dates: bool) -> tuple[str, ...]:
    """Return the words of `line`, without `url_words`."""
    words = _TOKEN.findall(line)
    if drop_dates and not _is_data(words):
        words = [word for word in words if word not in _MONTHS and not _DATE_PART.fullmatch(word)]
    return tuple([word for word in words if word not in url_words])


def _is_data(words: list[str]) -> bool:
    """Return whether a line's small numbers are data, such as scores, and not parts of a date."""
    has_date = any(word in _MONTHS or _YEAR.search(word) for word in words)
    return not has_date and 2 <= sum(word[0].isdigit() for word in words) < len(words)
