"""Separates the main content of a page from its boilerplate."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from selectolax.lexbor import LexborNode

from crawlers.parsing.text import parse_html

EXTRACTOR_VERSION = 2
"""Increment it when the extracted content changes, so that stored analyses are redone."""

_MAIN_SELECTOR = ":is(main, [role=main]):not([hidden])"
_NON_CONTENT_SELECTOR = (
    ":is(script, style, noscript, template, nav, dialog, input, [role=navigation],"
    "[hidden]:not([role=tabpanel], [hidden=until-found]), [role=search],"
    "[role=dialog], a.headerlink)"
)
_BOILERPLATE_SELECTOR = (
    ":is(header, footer, aside, [role=banner], [role=contentinfo], [role=complementary])"
    ":not(article *), :is(title, button, select, textarea, label, iframe, [aria-hidden=true],"
    "[style*='display:none'], [style*='display: none']):not([role=tabpanel])"
)
_CONTAINER_SELECTOR = (
    ":is(div, p, ul, section, table):is([id], [class]):not(pre *, [class*=caption]:has(img))"
)
# `header` must be a whole name, as `post-header` holds the title of the content.
_BOILERPLATE_NAME = re.compile(
    r"(^|\s)(site|page|main|top)?-?header($|\s)"
    r"|(^|[\s_-])(site|page|main|top)?(nav(bar|header|footer|igation)?|menu|sidebar|breadcrumbs?"
    r"|footer|(cookie|consent)(bar|banner|notice)?|modal|popup|shar(e|ing)|social|newsletter|promo"
    r"|related|recommended|popular|trending|byline|author-bio|ads?|advert(isement)?"
    r"|print|(post|entry|article)-?meta|timestamp|caption|credits?)($|[\s_-])",
    re.I,
)
_MIN_WRAPPER_LENGTH = 500
_MENU_LINK_DENSITY = 0.5
_MIN_CONTENT_LENGTH = 100


def extract_main_content(html: str) -> LexborNode:
    """Return the page's `main` element, or else its body without boilerplate.

    The node belongs to a new tree, so the caller may modify it.
    """
    tree = parse_html(html)
    main = next((node for node in tree.css(_MAIN_SELECTOR) if node.text(strip=True)), None)
    root = main or tree.body or tree.root
    assert root
    for node in root.css(_NON_CONTENT_SELECTOR):
        node.decompose(recursive=False)
    if not main:
        _remove_boilerplate(root, root.css(_BOILERPLATE_SELECTOR), _MIN_WRAPPER_LENGTH)
        named_nodes = filter(_has_boilerplate_name, root.css(_CONTAINER_SELECTOR))
        _remove_boilerplate(root, named_nodes, _MIN_WRAPPER_LENGTH)
        html_with_menus = root.html or ""
        _remove_boilerplate(root, _find_menus(root))
        if _get_text_length(root) < _MIN_CONTENT_LENGTH:
            # The content of a listing page consists of links.
            root = parse_html(html_with_menus).body or root
    for node in root.css("[hidden]"):
        del node.attrs["hidden"]
    return root


def _remove_boilerplate(
    root: LexborNode, candidates: Iterable[LexborNode], min_wrapper_length: int = 0
) -> None:
    """Remove `candidates`, except those with half of the text of `root`.

    Such a node wraps the content, and may be named after what is beside it, as in `has-sidebar`.
    """
    max_length = max(_get_text_length(root) / 2, min_wrapper_length)
    for node in [node for node in candidates if _get_text_length(node) < max_length]:
        if node.mem_id != root.mem_id:
            node.decompose(recursive=False)


def _find_menus(root: LexborNode) -> Iterator[LexborNode]:
    """Yield the containers whose text is mostly links, except lists that follow the `h1`."""
    content_ids = {node.mem_id for node in root.css("h1 ~ ul, h1 ~ ul *")}
    for node in root.css(":is(ul, div, section):not(pre *, td *)"):
        is_menu = _get_link_density(node) > _MENU_LINK_DENSITY
        if is_menu and node.mem_id not in content_ids and not node.css_first("h1"):
            yield node


def _has_boilerplate_name(node: LexborNode) -> bool:
    return _is_boilerplate_name(f"{node.id or ''} {node.attrs.get('class') or ''}"[:500])


@lru_cache(maxsize=10_000)
def _is_boilerplate_name(names: str) -> bool:
    return bool(_BOILERPLATE_NAME.search(names))


def _get_link_density(node: LexborNode) -> float:
    link_length = sum(map(_get_text_length, node.css("a[href]")))
    return link_length and link_length / _get_text_length(node)


def _get_text_length(node: LexborNode) -> int:
    return len(node.text(strip=True))
