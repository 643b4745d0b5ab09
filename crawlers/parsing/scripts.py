"""Groups pages by their scripts and by the empty elements that these may fill."""

import re
from dataclasses import dataclass
from hashlib import blake2b

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlers.parsing.text import extract_text_lines, parse_html

_EXECUTABLE_TYPE = re.compile(r"|module|.*(java|ecma)script.*|text/babel", re.I)
_STRING_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?""")
_OPERATION = re.compile(r"(?<![\w$])[\w$]+(?=\s*\()|\.\w+(?=\s*\+?=[^=])|\bimport\b")
_MAX_SCANNED_LENGTH = 20_000
_NUMBERED_NAME = re.compile(r"(?<![a-z\d])[a-z]*\d[a-z\d]*", re.I)
_PLACEHOLDERS = (
    # `:empty` is first because it is the cheapest test that rejects most elements.
    ":empty:is(div, section, main, article, aside, nav, ul, ol, tbody, table,"
    ":is(span, p)[class]:not([class*=icon], [class*=fa-], [aria-hidden])),"
    "[aria-busy], [data-reactroot], [ng-app], [v-cloak]"
)
_LOADING = re.compile(r"oading(?:\s*<|[^<>]{0,30}(?:\.\.\.|…|&hellip;)\s*<)")
_LOADING_MESSAGE = re.compile(r".{0,80}\b(loading|please wait|javascript)\b.{0,120}|\W*")
_MAX_MESSAGE_LENGTH = 80
LOADING_PLACEHOLDER = "loading"


@dataclass(frozen=True, slots=True)
class ScriptSignature:
    """Digests by which pages share one decision on rendering."""

    group: str
    """Equal for pages that have the same scripts and the same empty placeholder elements."""
    placeholders: frozenset[str] = frozenset()

    @property
    def code(self) -> str:
        """The digest of the scripts alone, which ignores the data in them."""
        return self.group.partition("-")[0]


def build_script_signature(
    tree: LexborHTMLParser, html: str, script_nodes: list[LexborNode], script_urls: list[str]
) -> ScriptSignature | None:
    """Return the signature of a page, or None if it runs no script.

    `script_nodes` are its `script` elements, and `script_urls` the URLs of its external scripts.
    """
    script_keys = {url.partition("?")[0] for url in script_urls}
    if len(script_keys) > sum("src" in node.attributes for node in script_nodes):
        script_keys = _exclude_resource_hints(script_keys, tree, script_nodes)
    for node in filter(_is_inline, script_nodes):
        script_keys.add(_summarize_script(node.text(deep=False)))
    for node in tree.css("[onload]:not(link)") if "onload" in html or "ONLOAD" in html else ():
        script_keys.add(_summarize_script(node.attributes.get("onload") or ""))
    if not script_keys:
        return None
    placeholders = {describe_placeholder(node) for node in tree.css(_PLACEHOLDERS) if node.attrs}
    prefixes = (
        html[max(0, match.start() - 20) : match.start()] for match in _LOADING.finditer(html)
    )
    if any(re.search(r">\s*[Ll]$", prefix) for prefix in prefixes):
        placeholders.add(LOADING_PLACEHOLDER)
    group = f"{_compute_digest(script_keys)}-{_compute_digest(placeholders)}"
    return ScriptSignature(group, frozenset(placeholders))


def is_app_shell(html: str) -> bool:
    """Return whether `html` has no visible text other than a loading message."""
    return all(
        map(
            _LOADING_MESSAGE.fullmatch, extract_text_lines(html, excluded_tags=("head", "noscript"))
        )
    )


def is_loading_message(text: str) -> bool:
    """Return whether `text` only stands in for content until scripts have run."""
    return len(text) < _MAX_MESSAGE_LENGTH and bool(_LOADING_MESSAGE.fullmatch(text.lower()))


def list_inline_scripts(html: str) -> list[str]:
    return [node.text(deep=False) for node in parse_html(html).css("script") if _is_inline(node)]


def _exclude_resource_hints(
    urls: set[str], tree: LexborHTMLParser, script_nodes: list[LexborNode]
) -> set[str]:
    """Drop the `urls` that are only preloaded. Site generators preload a chunk for each page."""

    def get_file_name(url: str | None) -> str:
        return (url or "").partition("?")[0].rpartition("/")[2]

    hinted_names = {get_file_name(node.attributes["href"]) for node in tree.css("link[href]")}
    hinted_names -= {get_file_name(node.attributes.get("src")) for node in script_nodes}
    return {url for url in urls if get_file_name(url) not in hinted_names}


def _is_inline(script: LexborNode) -> bool:
    attributes = script.attributes
    return "src" not in attributes and bool(
        _EXECUTABLE_TYPE.fullmatch(attributes.get("type") or "")
    )


def _summarize_script(script: str) -> str:
    """Return the names that `script` calls or assigns to, which do not depend on its data."""
    return " ".join(
        sorted(set(_OPERATION.findall(_STRING_LITERAL.sub("", script[:_MAX_SCANNED_LENGTH]))))
    )


def describe_placeholder(node: LexborNode) -> str:
    """Return what the corresponding element of a similar page has in common with `node`."""
    attributes = node.attributes
    names = [name for name in attributes if name.startswith("data-")]
    # An empty span's id is nearly always an anchor that is unique to the page.
    anchor = attributes.get("id") if node.tag != "span" else None
    return _NUMBERED_NAME.sub("", f"{node.tag} {anchor} {attributes.get('class')} {names}")


def _compute_digest(parts: set[str]) -> str:
    return blake2b("\n".join(sorted(parts)).encode(errors="replace"), digest_size=6).hexdigest()
