"""Normalizes percent-escapes, and matches a string in any of its escaped forms."""

import re
from functools import cache, lru_cache
from html.entities import html5
from urllib.parse import quote

_BACKSLASH = r"(?:\\|%5C)"
_AMPERSAND = r"(?:&|\\{1,4}u0026|%26)(?:amp(?:;|%3B)){0,3}"
_UNRESERVED = re.compile(r"[\w.~-]", re.ASCII)
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]+")


def normalize_escape(match: re.Match[str]) -> str:
    """Return the RFC 3986 normal form of a matched percent-escape or character to be escaped."""
    if len(match[0]) == 1:
        return quote(match[0], errors="surrogateescape")
    character = chr(int(match[0][1:], 16))
    return character if _UNRESERVED.match(character) else match[0].upper()


def build_escaped_pattern(text: str) -> str:
    """Return a pattern for `text` under percent, HTML, JSON, JavaScript and CSS escaping.

    Each character may be escaped differently, and escapes may be nested, as for JSON in an HTML
    attribute. ASCII letters and digits match only themselves, because encoders leave them alone.
    """
    return "".join(map(_build_character_pattern, text))


def find_invariant_substring(text: str) -> str:
    """Return the longest substring of `text` that every escaped form contains. It may be empty."""
    return max(_ALPHANUMERIC_RUN.findall(text), key=len, default="")


@lru_cache(maxsize=1024)
def _build_character_pattern(character: str) -> str:
    if _ALPHANUMERIC_RUN.match(character):
        return character
    # Form encoding writes a space as "+", and form decoding turns a literal "+" into a space.
    equivalents = "+ " if character in "+ " else character
    alternatives = [form for equivalent in equivalents for form in _list_escapes(equivalent)]
    alternatives += [r"\s+"] if character.isspace() else []
    return f"(?i:{_BACKSLASH}{{0,7}}(?:{'|'.join(alternatives)}))"


def _list_escapes(character: str) -> list[str]:
    """Return a pattern for each form of `character`, with the literal forms last."""
    code_point = ord(character)
    utf8 = character.encode(errors="surrogatepass")
    utf16_units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    entities = [f"#0*{code_point}", f"#x0*{code_point:x}", *_get_entity_names().get(character, ())]
    return [
        f"{_AMPERSAND}(?:{'|'.join(entities)})(?:;|%3B)",
        "".join(f"%(?:25){{0,3}}{byte:02x}" for byte in utf8),
        f"%{code_point:02x}",
        "".join(f"{_BACKSLASH}{{1,4}}u{unit}" for unit in utf16_units),
        "".join(rf"\\x{byte:02x}" for byte in utf8),
        rf"\\(?:x{code_point:02x}|u\{{0*{code_point:x}\}}|0*{code_point:x} ?)",
        # UTF-8 that was decoded as Latin-1, which is also how bytes are searched.
        re.escape(utf8.decode("latin-1")),
        re.escape(character),
    ]


@cache
def _get_entity_names() -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, character in html5.items():
        if name.endswith(";"):
            names.setdefault(character, []).append(name[:-1])
    return names
