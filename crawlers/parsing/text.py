"""Parses HTML and extracts its visible text."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from crawlers.parsing.media_types import is_xml

_XML_SYNTAX = re.compile(
    r"""<!--.*?(?:-->|\Z)
    | <!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | <\?xml-stylesheet(?P<stylesheet>\s[^<>]*)\?>
    | <(?!br\b)(?P<tag>[a-z][\w:.-]*+)(?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+(?<=/)>""",
    re.S | re.X,
)


def parse_html(html: bytes | str) -> LexborHTMLParser:
    """Parse without DOM mutation events, which take quadratic time on a `select`'s options."""
    return LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)


def extract_text_lines(html: bytes | str, excluded_tags: tuple[str, ...] = ()) -> set[str]:
    """Return the distinct lines of visible text outside `excluded_tags`, in lower case."""
    tree = parse_html(html)
    tree.strip_tags(["script", "style", "template", *excluded_tags])
    text = tree.root.text(separator="\n") if tree.root else ""
    return {*map(str.strip, text.lower().split("\n"))} - {""}


def convert_to_html_syntax(markup: str, media_type: str) -> str:
    """Rewrite what an HTML parser misreads in XHTML or SVG, such as `<script/>`."""
    is_xml_syntax = is_xml(media_type) if media_type else markup.startswith("<?xml")
    return _XML_SYNTAX.sub(_convert_xml_token, markup) if is_xml_syntax else markup


def _convert_xml_token(token: re.Match[str]) -> str:
    if token["tag"]:
        return f"{token[0][:-2]}></{token['tag']}>"
    if token["stylesheet"]:
        return f"<link rel=stylesheet{token['stylesheet']}>"
    # An ampersand stays, because `style` and `script` would not decode its reference.
    return token[0] if token["cdata"] is None else token["cdata"].replace("<", "&lt;")


def expose_shadow_roots(html: str) -> str:
    """Rename declarative shadow roots, whose visible content the parser omits from the tree."""
    return html.replace("<template shadowrootmode", "<shadow-root mode")
