"""Extracts the URLs of `url()`, `image-set()` and `@import` from CSS."""

import re

from crawlers.items import Link
from crawlers.parsing.links import LinkCollector

_STRING = r""" "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)*+'? """
_ARGUMENTS = rf"""\((?:[^()"']++|{_STRING}|\([^()]*+\))*+\)?"""
# Comments and strings are matched so that a `url(` inside them is skipped.
_TOKEN = re.compile(
    rf"""/\*.*?(?:\*/|\Z)
    | (?P<rule>@import|@font-face|@namespace|[;}}])
    | (?<![\w-])url\(\s*+(?P<url>{_STRING}|(?:[^\s)\\]|\\[\da-f]{{1,6}}\s?|\\.)*+)
    | (?P<image_set>image-set\((?:[^()"';}}]++|{_STRING}|{_ARGUMENTS})*+)
    | (?P<string>{_STRING})""",
    re.I | re.S | re.X,
)
# Only a string directly inside `image-set()` is a URL, unlike that of `type("image/avif")`.
_IMAGE_SET_OPTION = re.compile(
    rf"""/\*.*?(?:\*/|\Z) | url\(\s*+({_STRING}|[^\s)]*+) | {_ARGUMENTS} | ({_STRING})""",
    re.I | re.S | re.X,
)
_ESCAPE = re.compile(r"\\(?:([\da-f]{1,6})\s?|\n|(.))", re.I | re.S)


def _decode_escape(match: re.Match[str]) -> str:
    if not match[1]:
        return match[2] or ""
    code_point = int(match[1], 16)
    return (
        chr(code_point) if 0 < code_point < 0xD800 or 0xDFFF < code_point <= 0x10FFFF else "\ufffd"
    )


def _decode_url(text: str) -> str:
    if text[:1] in ("'", '"'):
        text = text[1:].removesuffix(text[0])
    return _ESCAPE.sub(_decode_escape, text)


def add_css_links(css: str, collector: LinkCollector, region: str | None = None) -> None:
    """Add the images, fonts and imported stylesheets of `css` to `collector`."""
    lower_css, rule = css.lower(), ""
    if not ("url(" in lower_css or "@import" in lower_css or "image-set(" in lower_css):
        return
    for token in _TOKEN.finditer(css):
        token_type, text = token.lastgroup, token[token.lastgroup or 0]
        if token_type == "rule":
            if text != ";" or rule != "@font-face":
                rule = text.lower()
        elif (token_type == "url" and rule != "@namespace") or (
            token_type == "string" and rule == "@import"
        ):
            kind = {"@import": "stylesheet", "@font-face": "font"}.get(rule, "image")
            collector.add_resource(_decode_url(text), kind, region=region)
            if rule == "@import":
                rule = ""
        elif token_type == "image_set":
            for url, string in _IMAGE_SET_OPTION.findall(text, len("image-set(")):
                collector.add_resource(_decode_url(url or string), "image", region=region)


def read_css(css: str, url: str) -> list[Link]:
    """Return the links of the stylesheet `css`, resolved against its `url`."""
    collector = LinkCollector(url)
    add_css_links(css, collector)
    return collector.links
