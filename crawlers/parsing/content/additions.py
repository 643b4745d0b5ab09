"""Finds the content that rendering adds to a page."""

import re
from dataclasses import dataclass
from datetime import date

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlers.parsing.content.main_content import extract_main_content
from crawlers.parsing.scripts import LOADING_PLACEHOLDER, describe_placeholder
from crawlers.parsing.text import expose_shadow_roots, parse_html

_NON_TEXT = "script, style, noscript"
_HIDDEN = "[hidden], [style*='display:none'], [style*='display: none']"
_CONTROLS = f"{_NON_TEXT}, button, select, time, dialog, [role=dialog], [role=button]"
_BANNERS = "body :is([id*=cookie i], [class*=cookie i], [id*=consent i], [class*=consent i])"
_SCAN_BUDGET = 200_000_000
"""In characters. Elements may be nested, so inspecting each may scan the whole page."""
_TIME_OF_DAY = re.compile(r"\d+(:\d+)+( ?[ap]m)?")
_SUBSTANTIAL_WORD_COUNT, _SUBSTANTIAL_SHARE = 25, 0.2


@dataclass(frozen=True, slots=True)
class AddedContent:
    words: frozenset[str] = frozenset()
    is_substantial: bool = False
    """The words are many, or they fill an element that the server left empty for them."""
    text_hash: int | None = None
    """That of all the rendered content, if the words are many."""


def find_added_content(
    served: str, rendered: str, placeholders: frozenset[str] = frozenset(), *, main: bool = True
) -> AddedContent:
    """Return the words of the title and the main content that only `rendered` shows.

    Without `main`, the whole page is compared. `placeholders` are those of `served`.
    Controls, cookie banners, the time of day and the current year are ignored.
    """
    served, rendered = expose_shadow_roots(served), expose_shadow_roots(rendered)
    served_tree, rendered_tree = parse_html(served), parse_html(rendered)
    max_count = _SCAN_BUDGET // (len(served) + len(rendered) + 1)
    _remove_added_banners(served_tree, rendered_tree, max_count)
    _remove_elements(rendered_tree.root, _CONTROLS)
    _remove_elements(served_tree.root, f"{_NON_TEXT}, {_HIDDEN}" if main else _NON_TEXT)
    served_words = extract_words(served_tree.root)
    if extract_words(rendered_tree.root) <= served_words:
        return AddedContent()
    content = extract_main_content(rendered_tree.html or "") if main else rendered_tree.root
    content_words = extract_words(content) | extract_words(rendered_tree.css_first("title"))
    words = content_words - served_words
    if words and main:
        words -= extract_words(extract_main_content(served))
    if not (words and content):
        return AddedContent()
    return AddedContent(
        frozenset(words),
        len(words) >= min(_SUBSTANTIAL_WORD_COUNT, _SUBSTANTIAL_SHARE * len(content_words))
        or LOADING_PLACEHOLDER in placeholders
        or _fills_placeholder(content, placeholders, words, max_count),
        hash(content.text(strip=True)) if len(words) >= _SUBSTANTIAL_WORD_COUNT else None,
    )


def extract_words(node: LexborNode | None) -> set[str]:
    """Return the lowercase words of `node`, without times of day and the current year."""
    text = _TIME_OF_DAY.sub("", node.text(separator=" ").lower() if node else "")
    return set(re.findall(r"\w+", text)) - {str(date.today().year)}


def _fills_placeholder(
    content: LexborNode, placeholders: frozenset[str], added_words: set[str], max_count: int
) -> bool:
    nodes = [node for node in content.traverse() if describe_placeholder(node) in placeholders]
    # An element that was served with text may have the same description as an empty one.
    word_sets = filter(None, map(extract_words, nodes[:max_count]))
    return any(3 * len(words & added_words) >= len(words) for words in word_sets)


def _remove_added_banners(
    served_tree: LexborHTMLParser, rendered_tree: LexborHTMLParser, max_count: int
) -> None:
    # An element that matches `_BANNERS` and has text before rendering may be the main content.
    banners = served_tree.css(_BANNERS)[:max_count]
    served_keys = {_get_banner_key(node) for node in banners if node.text(strip=True)}
    for node in reversed(rendered_tree.css(_BANNERS)[:max_count]):
        if _get_banner_key(node) not in served_keys and not node.css_first("main, h1"):
            node.decompose(recursive=False)


def _get_banner_key(node: LexborNode) -> tuple[str | None, ...]:
    return node.tag, node.id, *(node.attributes.get("class") or "").split()[:1]


def _remove_elements(root: LexborNode | None, selector: str) -> None:
    for node in root.css(f":is({selector}):not(html)") if root else ():
        node.decompose(recursive=False)
