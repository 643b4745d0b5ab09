"""Matches URLs against substrings, globs and regular expressions."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from urllib.parse import unquote


def compile_pattern(pattern: str, ignore_case: bool = False) -> Callable[[str], object]:
    """Return a predicate that tests a URL against `pattern`.

    The pattern is a regular expression after `re:`, a glob if it contains `*`, and otherwise a
    substring. Raise ValueError for an invalid regular expression.
    """
    flags = re.I if ignore_case else 0
    if pattern.startswith("re:"):
        return compile_regex(pattern[3:], flags).search
    if "*" in pattern:
        # Only * is special, because ? and [ are common in URLs.
        glob = re.sub(r"[?[]", r"[\g<0>]", "*" + pattern)
        match = re.compile(fnmatch.translate(glob), flags).match
        return lambda url: match(url) or ("?" in url and match(url.partition("?")[0]))
    if ignore_case:
        return re.compile(re.escape(pattern), flags).search
    return lambda url: pattern in url


def compile_regex(expression: str, flags: int = 0) -> re.Pattern[str]:
    """Compile `expression`. Raise ValueError, with a message for the user, if it is invalid."""
    try:
        return re.compile(expression, flags)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{expression!r} is not a regular expression: {error}") from None


class UrlPatterns:
    """A list of compiled URL patterns, which is falsy when empty."""

    def __init__(self, patterns: Iterable[str], ignore_case: bool = False) -> None:
        self._matchers = [(pattern, compile_pattern(pattern, ignore_case)) for pattern in patterns]

    def __bool__(self) -> bool:
        return bool(self._matchers)

    def match(self, url: str) -> str | None:
        """Return the first pattern that matches `url`, or else its percent-decoded form."""
        if not self._matchers:
            return None
        for candidate in (url, unquote(url)) if "%" in url else (url,):
            for pattern, matcher in self._matchers:
                if matcher(candidate):
                    return pattern
        return None
