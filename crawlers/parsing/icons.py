"""Recognizes the icons that label state-changing links."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

_ICON_VERBS = {
    **dict.fromkeys(("trash", "trashcan", "bin", "delete", "del", "drop"), "delete"),
    **dict.fromkeys(("remove", "eraser"), "remove"),
    # A cross also closes a dialog, so it maps to a verb that needs an operand.
    **dict.fromkeys(("x", "xmark", "times", "cross", "ban"), "cancel"),
}
_ICON_NAME = rf"({'|'.join(_ICON_VERBS)})\d?"
_VARIANT = (
    r"(?:[-_](?:o|alt|can|bin|fill|line|outline|solid|circle|square|lg|sm|forever|icon|\d+))*"
)
_ICON_SET = (
    r"(?:fa|bi|bxs?|la|mdi|oi|ph|pi|ri|ti|ion|uil|feather|lucide|typcn|zmdi|[a-z-]*icons?)[-_]{1,2}"
)
_ICON_CLASS = re.compile(rf"(?<!\S){_ICON_SET}(?:circle-|user-)?{_ICON_NAME}{_VARIANT}(?!\S)")
_ICON_FILE = re.compile(rf"(?:^|[/#])(?:{_ICON_SET}|b_|btn[-_])?{_ICON_NAME}{_VARIANT}(?:\.\w+)?$")
_NAME_ATTRIBUTES = ("src", "href", "xlink:href", "name", "data-icon", "data-feather", "data-lucide")
_MAX_ELEMENT_COUNT = 8
_MAX_VALUE_LENGTH = 200


def find_icon_verb(link: LexborNode) -> str | None:
    """Return the verb for an icon in `link`: an icon font class, an SVG symbol or an image."""
    for index, element in enumerate(islice(link.traverse(), _MAX_ELEMENT_COUNT)):
        attributes = element.attributes
        match = _ICON_CLASS.search((attributes.get("class") or "")[:_MAX_VALUE_LENGTH])
        # The first element is `link` itself, whose `href` and `name` do not name an icon.
        for name in _NAME_ATTRIBUTES if index else ():
            value = (attributes.get(name) or "").partition("?")[0][-_MAX_VALUE_LENGTH:]
            match = match or _ICON_FILE.search(value.lower())
        if match:
            return _ICON_VERBS[match[1]]
    return None
