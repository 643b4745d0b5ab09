"""One secret: where it may be sent, how it is matched, and its placeholder in a stored URL."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from string import punctuation
from urllib.parse import quote, quote_plus, unquote, urlsplit

from crawlers.parsing.secret_detection import is_guessable_value
from crawlers.parsing.urls.escapes import build_escaped_pattern, find_invariant_substring

PLACEHOLDER_PREFIX = "~secret-"
PLACEHOLDER = re.compile(rf"{PLACEHOLDER_PREFIX}([\da-f]{{6}})([\da-f]{{6}})?(?:-([1-6]))?(~|%7e)")
"""A secret in a stored URL: the digest of its name, that of its value, and its encoder's index.

It ends with `%7e` if the escapes were in lower case. Fingerprints ignore that difference.
"""

type UrlPredicate = Callable[[str], bool]

_MIN_WORD_LENGTH = 8
_ESCAPE = re.compile("%[0-9A-F]{2}")
_PADDING = r"""(?:[ "'\\+]|&quot;|&#\w{2,4};|%2[027]){0,4}"""
_ASSIGNMENT = r"[=:]|%3[ADad]|&#\w{2,4};|\\u003[ADad]|(?<=Bearer)[ +]|(?<=Basic)[ +]"
_SEPARATOR = f"{_PADDING}(?:{_ASSIGNMENT}){_PADDING}"
_WORD_END = r"(?![A-Za-z\d])"
_ENCODERS: tuple[Callable[[str], str], ...] = (
    partial(quote, safe=""),
    str,
    quote,
    quote_plus,
    partial(quote, safe=punctuation),
    lambda value: quote(quote(value, safe="")),
    unquote,
)


@dataclass(frozen=True)
class HostScope:
    """A UrlPredicate for one host and port. A leading dot in `host` includes its subdomains."""

    host: str
    port: int | None

    @classmethod
    def from_url(cls, url: str) -> HostScope:
        parts = urlsplit(url)
        return cls(parts.hostname or "", parts.port)

    def __call__(self, url: str) -> bool:
        target = self.from_url(url)
        is_same = target.host.removeprefix("www.") == self.host.removeprefix("www.")
        is_subdomain = self.host.startswith(".") and f".{target.host}".endswith(self.host)
        return target.port == self.port and (is_same or is_subdomain)


@dataclass(eq=False)
class Secret:
    """A value that is redacted, and is restored only in URLs for which `may_send_to` is true."""

    name: str
    """Identifies the secret in every worker and run, although its value may differ there."""
    value: str
    may_send_to: UrlPredicate
    labels: tuple[str, ...] = ()
    """If any are given, `value` is a common word, and a secret only as in `label=value`."""
    may_identify_page: bool = False
    """Whether URLs that differ only in this secret's value may be different pages."""
    is_public_word: bool = False
    """Whether the crawl's own URLs or patterns contain `value`, so that `labels` always apply."""

    @cached_property
    def name_digest(self) -> str:
        return compute_digest(self.name)

    @cached_property
    def value_digest(self) -> str:
        return compute_digest(self.value)

    @cached_property
    def variants(self) -> list[str]:
        decoded = unquote(self.value)
        is_distinct = decoded != self.value and not is_guessable_value(decoded)
        return [self.value, decoded] if is_distinct else [self.value]

    @cached_property
    def anchor(self) -> str:
        """A substring of every match, so that a pattern is rarely compiled or run."""
        anchor = find_invariant_substring(self.variants[-1])
        return anchor if anchor in self.value else ""

    @cached_property
    def url_pattern(self) -> re.Pattern[str]:
        """Its first group is the value."""
        if not self.labels:
            return re.compile(self._value_group)
        labels = "|".join(map(build_escaped_pattern, self.labels))
        return re.compile(f"(?i:{labels})(?:{_SEPARATOR}){self._value_group}{_WORD_END}")

    @cached_property
    def text_pattern(self) -> re.Pattern[str]:
        """Like `url_pattern`, but a long word needs no label, as text does not affect the crawl."""
        is_long_word = self.labels and len(self.value) >= _MIN_WORD_LENGTH
        if is_long_word and not self.is_public_word:
            return re.compile(self._value_group + _WORD_END)
        return self.url_pattern

    @property
    def _value_group(self) -> str:
        # CSV and SQL escape a quotation mark by doubling it.
        variants = [variant.replace(mark, 2 * mark) for variant in self.variants for mark in "\"'"]
        longest_first = sorted({*variants, *self.variants}, key=len, reverse=True)
        return f"({'|'.join(map(build_escaped_pattern, longest_first))})"

    def encode_value(self, placeholder: re.Match[str]) -> str:
        """Return `value` in the encoding that a match of `PLACEHOLDER` names."""
        encoded = _ENCODERS[int(placeholder[3] or 0)](self.value)
        if placeholder[4] == "~":
            return encoded
        return _ESCAPE.sub(lambda escape: escape[0].lower(), encoded)

    def build_placeholder(self, encoded_value: str) -> str:
        """Return the placeholder for `encoded_value`, which is `value` as a URL has it."""
        encodings = [encode(self.value).lower() for encode in _ENCODERS]
        index = encodings.index(encoded_value.lower()) if encoded_value.lower() in encodings else 0
        value_digest = self.value_digest if self.may_identify_page else ""
        suffix = f"-{index}" if index else ""
        suffix += "~" if encoded_value == _ENCODERS[index](self.value) else "%7e"
        return f"{PLACEHOLDER_PREFIX}{self.name_digest}{value_digest}{suffix}"


def compute_digest(text: str) -> str:
    """Return 24 bits of a hash: enough to tell secrets apart, and too few to identify one."""
    return sha256(text.encode(errors="replace")).hexdigest()[:6]
