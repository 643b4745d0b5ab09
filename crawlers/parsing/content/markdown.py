"""Converts the main content of a page to Markdown. Requires the `reports` extra."""

import re

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborNode

from crawlers.parsing.urls.resolve import resolve_url

_LANGUAGE_CLASS = re.compile(r"\b(?:highlight|language|lang)-(?!default|none|source)([\w+#]+)")
_MARKDOWN_SYNTAX = re.compile(r"(?<=\])\(|\b_+(?=[^\W_])|(?<=[^\W_])_+\b")
_BACKSLASH_PLACEHOLDER = "\U0010fffd"
"""The converter would double a literal backslash."""


def convert_to_markdown(content: LexborNode, base_url: str) -> str:
    """Return `content` as Markdown, with URLs resolved against `base_url`. Modifies `content`."""
    # Highlighters put line numbers and code in separate cells of a table.
    for table in content.css("table:has(td.linenos, td.lineno, td.rouge-gutter, td.gutter)"):
        if blocks := table.css("pre"):
            table.replace_with(blocks[-1])
    _resolve_urls(content, base_url)
    for block in content.css("pre"):
        if language := _find_language(block):
            block.attrs["class"] = f"language-{language}"
    _escape_markdown_syntax(content)
    options = ConversionOptions(
        extract_metadata=False,
        compact_tables=True,
        sup_symbol="^",
        sub_symbol="~",
        br_in_tables=True,
        escape_asterisks=True,
        preprocessing=PreprocessingOptions(enabled=False),
    )
    markdown = convert(content.html or "", options).content or ""
    return markdown.replace(_BACKSLASH_PLACEHOLDER, "\\").strip()


def _resolve_urls(content: LexborNode, base_url: str) -> None:
    # A selector ignores namespaces, so `[href]` also matches SVG's `xlink:href`.
    for node in content.css(":is([href], [src], img[data-src])"):
        attributes = node.attributes
        if node.tag == "img" and attributes.get("data-src"):
            attributes["src"] = attributes["data-src"]
        for name in attributes.keys() & {"href", "src"}:
            url = resolve_url(base_url, attributes[name] or "") or ""
            node.attrs[name] = "" if url.startswith(("javascript:", "data:")) else url


def _escape_markdown_syntax(content: LexborNode) -> None:
    """Escape `_` and `](` outside code. The converter's option escapes every dash and dot too."""
    code_ids = {
        node.mem_id
        for block in content.css(":is(pre, code, kbd, samp)")
        for node in block.traverse()
    }
    for node in list(content.traverse(include_text=True)):
        text = (node.is_text_node and node.text_content) or ""
        if ("_" in text or "](" in text) and node.parent and node.parent.mem_id not in code_ids:
            node.replace_with(_MARKDOWN_SYNTAX.sub(_escape_match, text))


def _escape_match(match: re.Match[str]) -> str:
    return "".join(_BACKSLASH_PLACEHOLDER + character for character in match[0])


def _find_language(block: LexborNode) -> str | None:
    """Return the language in a class of `block`, its parent or its grandparent."""
    nodes = [block, block.parent, block.parent and block.parent.parent]
    classes = " ".join(node.attributes.get("class") or "" for node in nodes if node)
    return match[1] if (match := _LANGUAGE_CLASS.search(classes)) else None
