"""Restores the text that the server sent and that a script removed."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from crawlers.parsing.scripts import is_loading_message
from crawlers.parsing.text import parse_html

_LIST_AND_TABLE_TAGS = frozenset({"ul", "ol", "dl", "table", "thead", "tbody", "tfoot"})
_BLOCK_TAGS = _LIST_AND_TABLE_TAGS.union(
    {"p", "li", "pre", "tr", "dt", "dd", "blockquote", "figcaption", "summary", "div", "section"}
    | {"article", "aside", "main", "body", "header", "footer", "details", "figure"}
    | {"h1", "h2", "h3", "h4", "h5", "h6"}
)
_BLOCK_SELECTOR = f":is({', '.join(sorted(_BLOCK_TAGS))})"
_CONTAINER_TAGS = {"li": "ul", "tr": "table", "dt": "dl", "dd": "dl"}
_TEMPLATE_EXPRESSION = re.compile(r"\{\{.*?\}\}")
_MAX_SCANNED_CHARACTERS = 500_000_000


def restore_removed_text(served: LexborNode, rendered: LexborNode) -> None:
    """Insert into the content `rendered` each block of `served` whose words it no longer has.

    A block goes after the one that preceded it. Loading messages and templates are not restored.
    """
    anchors = {_get_key(text): node for node, text in _iter_blocks(rendered)}
    rendered_words = set(_split_words(rendered.text(separator=" ")))
    rendered_key = _get_key(rendered.text())
    remaining_scans = _MAX_SCANNED_CHARACTERS // (len(rendered_key) + 1)
    anchor: LexborNode | None = None
    for node, text in list(_iter_blocks(served)):
        key = _get_key(text)
        if key in anchors:
            anchor = anchors[key]
            continue
        if is_loading_message(text) or _TEMPLATE_EXPRESSION.search(text[:1000]):
            continue
        # A script may have added words to the block, or changed its markup.
        remaining_scans -= 1
        if rendered_words.issuperset(_split_words(text)) or (
            remaining_scans > 0 and key in rendered_key
        ):
            continue
        anchor = _insert_block(rendered, anchor, node)


def _iter_blocks(root: LexborNode) -> Iterator[tuple[LexborNode, str]]:
    """Yield in document order the innermost blocks, and the inline nodes between blocks."""
    parent_ids = {root.mem_id}
    for block in root.css(_BLOCK_SELECTOR):
        parent = block.parent
        while parent and parent.mem_id not in parent_ids:
            parent_ids.add(parent.mem_id)
            parent = parent.parent
    stack = [root]
    while stack:
        node = stack.pop()
        if node.mem_id in parent_ids:
            stack += reversed([*node.iter(include_text=True)])
        elif not node.is_comment_node and (text := node.text(separator=" ").strip()):
            yield node, text


def _insert_block(root: LexborNode, anchor: LexborNode | None, node: LexborNode) -> LexborNode:
    """Insert a copy of `node` after `anchor`, or first in `root`, and return the copy."""
    container_tag = _CONTAINER_TAGS.get(node.tag or "")
    if container_tag and anchor and _CONTAINER_TAGS.get(anchor.tag or "") == container_tag:
        return _insert_copy(root, anchor, node)
    while anchor and (parent := anchor.parent) and parent.tag in _LIST_AND_TABLE_TAGS:
        anchor = parent
    if not container_tag:
        return _insert_copy(root, anchor, node)
    container = parse_html(f"<{container_tag}>{node.html}").css(container_tag)[0]
    return _insert_copy(root, anchor, container).css(node.tag or "")[0]


def _insert_copy(root: LexborNode, anchor: LexborNode | None, node: LexborNode) -> LexborNode:
    if anchor:
        anchor.insert_after(node)
    elif first := root.first_child:
        first.insert_before(node)
    else:
        root.insert_child(node)
    copy = anchor.next if anchor else root.first_child
    assert copy
    return copy


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _get_key(text: str) -> str:
    return "".join(_split_words(text))
