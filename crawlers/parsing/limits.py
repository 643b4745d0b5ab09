"""The limits on reading one document, and which documents could exceed them.

An HTML parser has several quadratic cases, and markup alone does not show whether a page triggers
one. So these functions only prove a document cheap, and `sandbox` measures all the others.
"""

import re

MAX_CPU_SECONDS = 2
MAX_MEMORY = 300_000_000
MAX_NESTING = 10_000
MAX_LINKS = 200_000
MAX_LINK_CHARACTERS = 30_000_000

# These bound scans of the open elements, checks for duplicate attributes, copies of a growing
# text node, and the number and length of URLs.
_MAX_CHEAP_SIZE = 100_000
_MAX_CHEAP_TAG_COUNT = 8000
_MAX_CHEAP_URL_LENGTH = 500

_CLONE_BUDGET = 50_000_000
_NODE_SIZE = 250
_BLOCK_SIZE = 32_768

_FORMATTING_TAGS = "a|code|em|strong|b|i|s|u|tt|big|font|nobr|small|strike"
_SPACE = r"[ \t\n\r]"
# A subset of the tag grammar, on which this expression and the HTML tokenizer agree.
_ATTRIBUTES = (
    rf"""(?:{_SPACE}++[\w:@.-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s<>"']++))?+)*+{_SPACE}*+/?>"""
)
# The second branch is a fast path: after a quote that cannot open a value, `>` ends the tag.
_TAG_END = rf"""(?:>|[ ][^<>']*+(?<=[^=\s]")>|{_ATTRIBUTES})"""
_NEUTRAL_TAG = rf"</?(?:span|{_FORMATTING_TAGS}|img|br|div|p|h\d|sub|sup|svg|path|use){_TAG_END}"
_PLAIN_CONTENT = r"""(?:>|(?:[ ][a-z]++="[^"]*+")++>)[^<]*+"""
# The first two lookaheads only reject the most frequent tags early.
# The rest matches a start tag that may stay open, with its attributes unless they are irregular.
# An end tag after more than 7 other tags may not close it: the adoption agency stops at 8 blocks.
_UNCLOSED_TAG = re.compile(
    rf"""<(?![/dlp])(?!a[ ]href="[^"]*+">[^<]*+</a>|sp|a{_PLAIN_CONTENT}</a>|
    code{_PLAIN_CONTENT}</code>)
    (?i:({_FORMATTING_TAGS}|style|base)(?=[\s/>])
    (?!{_TAG_END}[^<]*+(?:</\1>|(?:(?!</?\1\b){_NEUTRAL_TAG}[^<]*+){{1,7}}+</\1>)(?<!base>))
    ({_ATTRIBUTES})?)""",
    re.A | re.X,
)


class LimitExceededError(Exception):
    """A document is too expensive to read. The message names the limit."""


def is_cheap_html(html: str, url: str) -> bool:
    """Return True if reading the page is certain to stay within the limits."""
    if len(html) > _MAX_CHEAP_SIZE or len(url) > _MAX_CHEAP_URL_LENGTH:
        return False
    tag_count = html.count("<")
    if tag_count > _MAX_CHEAP_TAG_COUNT:
        return False
    # After any tag, the parser may clone every open formatting element with its attributes.
    clone_size = 0
    for match in _UNCLOSED_TAG.finditer(html):
        name, attributes = match[1].lower(), match[2]
        if (
            not attributes
            or name == "style"
            or (name == "base" and len(attributes) > _MAX_CHEAP_URL_LENGTH)
        ):
            return False
        clone_size += len(attributes) + _NODE_SIZE * (1 + len(attributes.split()))
        if clone_size * tag_count > _CLONE_BUDGET:
            return False
    return True


def may_be_deep(html: str) -> bool:
    """Estimate from the balance of start and end tags whether to measure the nesting."""
    depth = 0
    for start in range(0, len(html), _BLOCK_SIZE):
        block = html[start : start + _BLOCK_SIZE]
        depth = max(0, depth + block.count("<") - 2 * block.count("</"))
        if depth > MAX_NESTING // 4:
            return True
    return False


def is_cheap_css(css: str, url: str) -> bool:
    """Return True if reading the stylesheet is certain to stay within the limits."""
    max_link_count = sum(map(css.count, "(@")) + sum(map(css.count, "\"'")) // 2
    return len(css) < 1_000_000 and max_link_count * (len(url) + _NODE_SIZE) < MAX_LINK_CHARACTERS
