"""Detects scripts that add to a page only at some URLs, which a few samples would not reveal."""

import re
from collections.abc import Iterable

_URL_READ = re.compile(r"location\.(?:pathname|href|search)\b|document\.URL\b")
_SUBJECT = rf"(?:(?:window\.|document\.)?(?:{_URL_READ.pattern}))"
_ALIAS = re.compile(rf"([\w$]{{1,40}})\s*=\s*{_SUBJECT}\s*[,;\n]")
_TEST = (
    r"URL\s*[!=]=|[!=]==?\s*URL|\[\s*URL\s*\]|(?:test|exec|includes|indexOf|has|switch)\s*\(\s*URL"
    r"|URL\.(?:startsWith|endsWith|includes|indexOf|match|split|slice|substring|replace|length)\b"
)
_BRANCH = re.compile(r"\b(?:if|switch|for)\s*\(|&&|\|\||\?")
_INSERTION = re.compile(
    r"\.(?:innerHTML|textContent|innerText)\s*\+?=[^=]|document\.write"
    r"|\.(?:append|appendChild|prepend|insertAdjacent\w+|insertBefore|after|before|html)\("
)
_ANCHOR = re.compile(r"""<a\s|createElement\(["'`]a["'`]""")
_STRING = re.compile(r""""[^"\n]*"|'[^'\n]*'""")
_PATH = re.compile(r"""["'`](/[\w%./~-]{1,200})["'`]""")
_SHORT_SCRIPT_LENGTH = 2000
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 300, 500
_MAX_READS, _MAX_PATHS = 200, 100


def find_tested_paths(scripts: Iterable[str]) -> list[str] | None:
    """Return None unless one of `scripts` tests the URL next to code that inserts content.

    Otherwise return the paths that this code names. Most libraries read the URL, so in a long
    script the code must create a link.
    """
    excerpts = [excerpt for script in scripts for excerpt in _list_excerpts(script)]
    if not (matching := [*filter(_inserts_conditionally, excerpts)]):
        return None
    return sorted({path for excerpt in matching for path in _PATH.findall(excerpt)})[:_MAX_PATHS]


def _list_excerpts(script: str) -> list[str]:
    starts = [match.start() for match in _URL_READ.finditer(script)][:_MAX_READS]
    if len(script) <= _SHORT_SCRIPT_LENGTH:
        return [script] if starts else []
    excerpts = (
        script[max(0, start - _CHARACTERS_BEFORE) : start + _CHARACTERS_AFTER] for start in starts
    )
    return [*filter(_ANCHOR.search, excerpts)]


def _inserts_conditionally(excerpt: str) -> bool:
    code = _STRING.sub("''", excerpt)
    aliases = (rf"(?<![\w$.]){re.escape(name)}(?![\w$])" for name in _ALIAS.findall(code))
    test = _TEST.replace("URL", f"(?:{'|'.join([_SUBJECT, *aliases])})")
    return bool(_INSERTION.search(code) and _BRANCH.search(code) and re.search(test, code))
