"""The hierarchy of a site's URLs."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.export.isolation import map_pages
from crawlers.terminal import format_count

_MAX_LEVELS = 50
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>&~|!#$]")


@dataclass(slots=True)
class TreeNode:
    """A path segment. `url` is None for an ancestor that was not crawled."""

    url: str | None = None
    outcome: str | None = None
    page_count: int = 0
    children: dict[str, TreeNode] = field(default_factory=dict)

    def list_children(self) -> list[tuple[str, TreeNode]]:
        """Return the names and nodes by descending page count, and then in natural order."""
        return sorted(
            self.children.items(), key=lambda pair: (-pair[1].page_count, _get_natural_key(pair[0]))
        )


def build_tree(pages: Iterable[tuple[str, str | None]]) -> TreeNode:
    """Return the root for `(url, outcome)` pairs. `outcome` is None for a page with status 200."""
    root = TreeNode()
    for url, outcome, names in map_pages(_split_page, pages, lambda page: page[0], "tree"):
        node = root
        for name in names:
            node = node.children.setdefault(unquote(name), TreeNode())
            node.page_count += 1
        if not node.url:
            node.url, node.outcome = url, outcome
            continue
        # `/a` and `/a/` map to one node. A successful page gets it, and the other becomes a child.
        if node.outcome and not outcome:
            url, outcome, node.url, node.outcome = node.url, node.outcome, url, None
        node.children.setdefault(f"({url.removeprefix(names[0])})", TreeNode(url, outcome, 1))
    return root


def _split_page(page: tuple[str, str | None]) -> tuple[str, str | None, list[str]]:
    """Return `page` with the names of the nodes from its origin down to it."""
    url, outcome = page
    origin = get_origin(url)
    path, separator, query = url[len(origin) :].replace("#", "/#", 1).partition("?")
    segments = [*path.split("/", _MAX_LEVELS), separator + query]
    return url, outcome, [origin, *filter(None, segments)]


def format_text_tree(
    node: TreeNode, depth: int, width: int, indent: str | None = None
) -> Iterator[str]:
    """Yield a line for each node, to `depth` levels below the origin and `width` children each."""
    for name, child, is_last in _limit_children(node, width):
        prefix = "" if indent is None else indent + ("└── " if is_last else "├── ")
        yield prefix + " ".join(name.split()) + _format_annotation(child)
        if depth:
            child_indent = "" if indent is None else indent + ("    " if is_last else "│   ")
            yield from format_text_tree(child, depth - 1, width, child_indent)


def format_markdown_tree(node: TreeNode, depth: int, width: int, indent: str = "") -> Iterator[str]:
    """Yield the lines of a nested list of links, with the limits of `format_text_tree`."""
    for name, child, _ in _limit_children(node, width):
        label = escape_markdown(name)
        label = format_markdown_link(label, child.url) if child.url else label
        yield f"{indent}- {label}{_format_annotation(child)}"
        if depth:
            yield from format_markdown_tree(child, depth - 1, width, indent + "  ")


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown's special characters escaped."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def format_markdown_link(label: str, url: str) -> str:
    """Return a Markdown link to `url`. `label` must already be escaped."""
    return f"[{label}]({quote(url, safe='%/:?&=#@+,;$!~*[]')})"


def _limit_children(node: TreeNode, width: int) -> Iterator[tuple[str, TreeNode, bool]]:
    """Yield `(name, child, is_last)`, with one placeholder for all children beyond `width`."""
    children = node.list_children()
    if omitted := children[width:]:
        pages = format_count(sum(child.page_count for _, child in omitted), "page")
        children[width:] = [(f"and {len(omitted):,} more, with {pages}", TreeNode())]
    return ((name, child, child is children[-1][1]) for name, child in children)


def _format_annotation(node: TreeNode) -> str:
    parts = [format_count(node.page_count, "page")] if node.children else []
    if node.outcome or (node.page_count and not node.url):
        parts.append(node.outcome or "no page itself")
    return f" ({', '.join(parts)})" if parts else ""


def _get_natural_key(name: str) -> list[tuple[int, str]]:
    """Return a sort key that orders runs of digits numerically."""
    return [(len(part) if part.isdigit() else 0, part) for part in re.split(r"(\d+)", name)]
