"""Extracts values with the CSS or XPath selectors of a config file."""

import re
from functools import cache
from typing import Any

from cssselect import SelectorError
from parsel import Selector, css2xpath

from crawlers.parsing.urls.resolve import resolve_url

_XPATH = re.compile(r"/|\./|\.\.|\.$|\(|@|(normalize-space|string|count|concat|substring[\w-]*)\(")
_URL_ATTRIBUTE = re.compile(r"@(href|src|data-src|action|poster)$")
_INLINE_TAGS = frozenset(
    re.findall(r"\w+", "a abbr b code del em font i ins mark s small span strong sub sup time u")
)


@cache
def to_xpath(selector: str) -> str:
    """Convert a CSS or XPath `selector` to XPath. Raise ValueError if it is invalid."""
    selector = selector.strip()
    try:
        xpath: str = selector if _XPATH.match(selector) else css2xpath(selector)
        Selector(text="<p>").xpath(xpath)
    except SelectorError, ValueError, RecursionError:
        raise ValueError(f"{selector[:80]!r} is not a CSS or XPath selector") from None
    return xpath


def select_values(
    root: Selector, selector: str | tuple[str], base_url: str
) -> str | list[str] | None:
    """Return the first value that `selector` matches, or every value if it is in a tuple.

    The value of an element is its text. A URL attribute such as `href` is resolved against
    `base_url`.
    """
    xpath = to_xpath(selector if isinstance(selector, str) else selector[0])
    values = (text for match in root.xpath(xpath) if (text := _extract_text(match)))
    if _URL_ATTRIBUTE.search(xpath):
        values = (resolve_url(base_url, text) or text for text in values)
    return next(values, None) if isinstance(selector, str) else [*values]


def _extract_text(match: Selector) -> str:
    return " ".join(
        (_extract_visible_text(match.root) if hasattr(match.root, "tail") else match.get()).split()
    )


def _extract_visible_text(element: Any) -> str:
    """Return the text of `element` without scripts, and with spaces around block elements."""
    parts = [element.text or ""]
    for child in element:
        separator = "" if child.tag in _INLINE_TAGS or not isinstance(child.tag, str) else " "
        is_visible = isinstance(child.tag, str) and child.tag not in ("script", "style", "template")
        parts += [
            separator,
            _extract_visible_text(child) if is_visible else "",
            separator,
            child.tail or "",
        ]
    return "".join(parts)
