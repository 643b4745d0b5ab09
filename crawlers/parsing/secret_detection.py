"""Detects credentials by the name and the value of a cookie, header or field."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl, unquote

_PASSWORD_NAME = re.compile(
    r"passw(or)?d|passwort|passphrase|secret$|(\b|_)(pass|pwd?)(\b|_)", re.I
)
_COMPOUND_PASS_NAME = re.compile(r"[a-z]{3,}[-_]pass", re.I)
_ACCOUNT_NAME = re.compile(
    r"user|usr|log_?[io]n|sign_?in|mail|account|admin|auth|member|client|customer|site|"
    r"(\b|_)(new|old|current|confirm|post)_",
    re.I,
)
_CREDENTIAL_NAME = re.compile(
    r"authorization$|^cookie$|^(x-)?jwt$|^x-token$|(api|access|secret|subscription)[-_]?key$|"
    r"(auth|access|api|bearer|id|private|refresh|session)[-_]?token$",
    re.I,
)
_SESSION_NAME = re.compile(
    r"(?<!as)(?<!pos)sess|(?<!page)(?<!page_)(?<!next)(?<!next_)token|auth(?!or(?!i[sz]))|[cx]srf|"
    r"jwt|log(ged_?)?in|remember|credential|signature|(?<![a-z])sig(?![a-z])|sid(?![a-z])",
    re.I,
)
_KEY_NAME = re.compile(r"(?<![a-zA-Z])(key|KEY)(?![a-zA-Z])|Key(?![a-z])")
_WORD = (
    r"([A-Z]?[^\W\d_A-Z]{1,14}([A-Z][a-z]{2,14}){0,2}|[A-Z]{1,11}|"
    r"[vV]?\d{1,4}|(19|20)\d{6}|\d\dT\d\d|\d\dZ)"
)
_ORDINARY_VALUE = re.compile(rf"https?://[^?@]*|\W*({_WORD}([\W_]+|$))*")
_GUESSABLE_VALUE = re.compile(r".{0,5}|\d{,7}|[A-Za-z][a-z]{,9}", re.S)
_RANDOM_RUN = re.compile(r"[A-Za-z\d]{12,}")
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_MULTIPART_FIELD = re.compile(r'form-data; name="([^"]*)"\r\n\r\n([^\r]*)\r\n--')


def list_fields(body: str) -> list[tuple[str, str]]:
    """Return the name and value of each string field of a JSON, multipart or URL-encoded body."""
    try:
        pairs = list_nested_pairs(json.loads(body))
    except ValueError, RecursionError:
        pairs = _MULTIPART_FIELD.findall(body) or parse_qsl(body)
    return [(name, value) for name, value in pairs if isinstance(value, str)]


def list_nested_pairs(data: Any) -> list[tuple[str, Any]]:
    """Return the items of each dict in nested dicts and lists."""
    if isinstance(data, list):
        return [pair for element in data for pair in list_nested_pairs(element)]
    return [*data.items(), *list_nested_pairs([*data.values()])] if isinstance(data, dict) else []


def is_password_name(name: str) -> bool:
    return _PASSWORD_NAME.search(name) is not None


def select_passwords(fields: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A name such as `ski_pass` needs more evidence: an account field, or an unusual value."""
    return [
        (name, value)
        for name, value in fields
        if is_password_name(name)
        and (
            not _COMPOUND_PASS_NAME.fullmatch(name)
            or not is_ordinary_value(value)
            or any(_ACCOUNT_NAME.search(other_name) for other_name, _ in fields)
        )
    ]


def is_secret_name(name: str) -> bool:
    """Return whether `name` denotes a credential whatever its value, as `api_key` does."""
    return is_password_name(name) or _CREDENTIAL_NAME.search(name) is not None


def is_session_name(name: str) -> bool:
    """Return whether `name` suggests a credential, as `sid` does and `keyword` does not."""
    return is_secret_name(name) or _SESSION_NAME.search(name) is not None


def is_key_name(name: str) -> bool:
    """Return whether `name` has the word "key", which may denote a credential or a sort key."""
    return _KEY_NAME.search(name) is not None


def is_ordinary_value(value: str) -> bool:
    """Return whether `value` consists of words and small numbers, like a slug, date or version."""
    return _ORDINARY_VALUE.fullmatch(unquote(value)) is not None


def is_guessable_value(value: str) -> bool:
    """Return whether `value` is so short or common that pages contain it by coincidence."""
    return _GUESSABLE_VALUE.fullmatch(value) is not None


def is_random_value(value: str) -> bool:
    """Return whether `value` looks generated, like a session id."""
    runs = _RANDOM_RUN.findall(value)
    return len(value) >= 16 and bool(_UUID.search(value) or not all(map(is_ordinary_value, runs)))
