"""Keeps the secrets in a spider's requests out of queues and stores, in this process alone."""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Collection
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, quote_plus, unquote, urlsplit

from scrapy import Request
from w3lib.http import basic_auth_header

from crawlers.auth.redaction import SecretRedactor, map_strings
from crawlers.auth.secret import PLACEHOLDER, HostScope, Secret
from crawlers.frontier.lease import Lease, get_current_lease
from crawlers.frontier.playwright_meta import PAGE_METHODS, build_page_methods
from crawlers.frontier.redaction import redact_record
from crawlers.frontier.value_codec import decode_value
from crawlers.parsing.secret_detection import (
    is_guessable_value,
    is_key_name,
    is_ordinary_value,
    is_password_name,
    is_random_value,
    is_secret_name,
    is_session_name,
    list_fields,
    list_nested_pairs,
    select_passwords,
)
from crawlers.parsing.urls.escapes import find_invariant_substring
from crawlers.parsing.urls.resolve import strip_userinfo

_MAPPING_PARTS = ("headers", "meta", "cb_kwargs")
_MIN_TOKEN_LENGTH = 8
_PASSWORD_HINT = re.compile("basic|pass|@", re.I)
_UNAMBIGUOUS_NAME = re.compile(r"passw|authorization|(key|token)$", re.I)
HAS_PLACEHOLDERS = "has_placeholders"
"""In a serialized request: parts other than its URL have placeholders for the redactor."""


class SecretStore:
    """A secret's label is its host and its field path. Its tag is a digest of its value."""

    def __init__(self, redactor: SecretRedactor) -> None:
        self._redactor = redactor
        self._values: dict[str, dict[str, Any]] = {}

    def has_secret(self, label: str, tag: str) -> bool:
        return tag in self._values.get(label, ())

    def renew_secret(
        self, label: str, tag: str, candidate_tags: Collection[str] | None = None
    ) -> None:
        """Map an earlier run's `tag` to this run's value, if `label` has only one candidate."""
        values = self._values.get(label, {})
        if tag not in values:
            choices = {
                repr(value): value
                for key, value in values.items()
                if candidate_tags is None or key in candidate_tags
            }
            if len(choices) == 1:
                values[tag] = choices.popitem()[1]

    def extract_secrets(
        self, url: str, serialized: dict[str, Any], *, is_queued: bool = True
    ) -> None:
        """Move the secrets out of a serialized request, leaving their tags under `secrets`.

        They are registered with the redactor, whose `redact_url` removes them from `url`.
        Only a request that `is_queued` allows them to be sent to the host of `url`.
        """
        lease, has_new_secret = get_current_lease(), False
        found = _take_secrets(url, serialized, lease)
        found |= self._find_embedded_secrets(url, serialized, lease)
        for field_path, value in found.items():
            label = f"{urlsplit(url).hostname} {field_path}"
            # The tag of what may be a password is too short to identify it.
            text = repr(value)
            is_token = len(text) > 24 and not _PASSWORD_HINT.search(field_path + text)
            tag = sha256(text.encode()).hexdigest()[: 16 if is_token else 4]
            has_new_secret |= not self.has_secret(label, tag)
            for token in _list_tokens(field_path, value):
                self._register_token(label, token, url if is_queued else "")
            self._values.setdefault(label, {})[tag] = value
            serialized.setdefault("secrets", {})[label] = tag
        if has_new_secret and lease and lease.record:
            # The page that led to the secret was recorded before its callback ran.
            redact_record(lease.record, self._redactor)
        if self._redactor:
            self._insert_placeholders(serialized)

    def _register_token(self, label: str, token: str, url: str) -> None:
        self._redactor.add_secret(
            Secret(label, token, HostScope.from_url(url), may_identify_page=True)
        )

    def _find_embedded_secrets(
        self, url: str, serialized: dict[str, Any], lease: Lease | None
    ) -> dict[str, str]:
        """Return the secrets that stay in the request as placeholders, by the part `url`.

        Tracking them lets another run repeat the callback that yielded them. A URL that the site
        wrote is treated like any link, so its secrets are not sent to another site.
        """
        redactor, record, url = self._redactor, lease and lease.record, strip_userinfo(url)
        found = {
            f"url {name}": value
            for name, value in (parse_qsl(urlsplit(url).query) if "?" in url else ())
            if len(value) >= _MIN_TOKEN_LENGTH
            and not PLACEHOLDER.search(value)
            and _is_secret_field(name, value, lease)
        }
        if redactor:
            body = b64decode(serialized.get("body", "")).decode("latin-1")
            known = redactor.find_secrets(f"{url} {body} {json.dumps(serialized)}")
            values = {secret.value: None for secret in known if secret.name in self._values}
            unnamed = [value for value in values if value not in found.values()]
            found |= {f"url #{index}": value for index, value in enumerate(unnamed)}
        if (
            found
            and record
            and redactor.redact_url(url) in (link.url for link in record.item.links)
        ):
            # What the spider added to the other parts is still its own.
            return {
                field_path: value
                for field_path, value in found.items()
                if find_invariant_substring(value) not in url
            }
        return found

    def _insert_placeholders(self, serialized: dict[str, Any]) -> None:
        """Replace the secrets that are known by their value, under whatever name they are."""
        redactor = self._redactor
        if referers := serialized.get("headers", {}).get("Referer"):
            serialized["headers"]["Referer"] = [*map(redactor.redact, referers)]
        for part in serialized.keys() & {*_MAPPING_PARTS, "cookies", "body"}:
            value = (
                b64decode(serialized[part]).decode("latin-1")
                if part == "body"
                else serialized[part]
            )
            if (redacted := map_strings(value, redactor.insert_placeholders)) != value:
                is_body = part == "body"
                serialized[part] = (
                    b64encode(redacted.encode("latin-1")).decode() if is_body else redacted
                )
                serialized[HAS_PLACEHOLDERS] = True

    def inject_secret(self, request: Request, label: str, tag: str) -> Request:
        """Return `request`, or a copy, with the secret that `label` and `tag` identify."""
        _, part, name = label.split(" ", 2)
        value = self._values[label][tag]
        if part == "body":
            return request.replace(
                body=request.body.replace(_build_body_marker(name), value.encode())
            )
        if part == "cookies":
            request.cookies = decode_value(value)
        elif name == PAGE_METHODS:
            request.meta[name] = build_page_methods(decode_value(value))
        elif part == "url":
            self._register_token(label, value, request.url)
        else:
            getattr(request, part)[name] = decode_value(value)
        return request


def find_passwords(request: Request) -> list[tuple[str, str]]:
    """Return the password fields of its body. A request that has any is a login."""
    return select_passwords(_list_body_fields(request.body))


def _is_secret_field(name: str, value: Any, lease: Lease | None) -> bool:
    """A bare `token` may be a cursor or an id. It is data if the crawl stores it anyway."""
    if name.lower() != "token" or not isinstance(value, str):
        return is_secret_name(name)
    if not is_random_value(value):
        return False
    if not lease or not lease.record:
        return True
    stored_text = f"{lease.entry.url} {json.dumps(lease.entry.request)} {lease.record.headers}"
    anchor = find_invariant_substring(value)
    return anchor not in stored_text and anchor.encode() not in (lease.record.body or b"")


def _list_tokens(field_path: str, value: Any) -> list[str]:
    """Return the strings in an extracted `value` that must be redacted wherever they appear."""
    part, _, name = field_path.partition(" ")
    if part == "cookies":
        # The cookie jars register these when the request is sent.
        return []
    if part == "headers" and name == "Cookie":
        fields = [pair.partition("=")[::2] for line in value for pair in line.split("; ")]
    elif part == "headers":
        fields = [(name, line.rpartition(" ")[2]) for line in value]
    elif name == PAGE_METHODS:
        fields = _list_typed_passwords(value)
    else:
        nested = list_nested_pairs(value)
        fields = [(name, value), *(field for field in nested if is_session_name(field[0]))]
    # A name such as `day_pass` is kept out of the queue, but an ordinary value stays in items.
    return [
        token
        for key, token in fields
        if isinstance(token, str)
        and len(token) >= _MIN_TOKEN_LENGTH
        and not is_guessable_value(token)
        and (not is_ordinary_value(token) or _UNAMBIGUOUS_NAME.search(key))
    ]


def _take_secrets(url: str, serialized: dict[str, Any], lease: Lease | None) -> dict[str, Any]:
    """Remove the secrets from `serialized`, and return them by part and name."""
    found: dict[str, Any] = {}
    if "@" in (parts := urlsplit(url)).netloc:
        login = basic_auth_header(unquote(parts.username or ""), unquote(parts.password or ""))
        found["headers Authorization"] = [login.decode()]
    for part in _MAPPING_PARTS:
        for name, value in [*serialized.get(part, {}).items()]:
            fields = [(name, value[0] if part == "headers" and value else value)]
            fields += _list_typed_passwords(value) if name == PAGE_METHODS else ()
            fields += list_nested_pairs(value)
            is_secret = any(_is_secret_field(key, inner, lease) for key, inner in fields)
            if is_secret or (name == "proxy" and "@" in str(value)):
                found[f"{part} {name}"] = serialized[part].pop(name)
    if any(
        is_session_name(name) or is_key_name(name)
        for cookie in serialized.get("cookies", ())
        for name in [cookie["name"] if isinstance(cookie, dict) else cookie]
    ):
        found["cookies all"] = serialized.pop("cookies")
    body = b64decode(serialized.get("body", ""))
    for name, value in _list_body_fields(body):
        encoded_value = next(
            (
                text
                for text in (value, quote_plus(value))
                if text.isascii() and text.encode() in body
            ),
            "",
        )
        if len(encoded_value) >= _MIN_TOKEN_LENGTH and _is_secret_field(name, value, lease):
            body, found[f"body {name}"] = (
                body.replace(encoded_value.encode(), _build_body_marker(name)),
                encoded_value,
            )
            serialized["body"] = b64encode(body).decode()
    return found


def _build_body_marker(name: str) -> bytes:
    """Return what replaces the secret field `name` in a queued body."""
    return f"\0{name}\0".encode()


def _list_typed_passwords(methods: list[Any]) -> list[tuple[str, Any]]:
    """Return what serialized page methods type into elements whose selector suggests a password."""
    return [
        ("password", arguments[-1])
        for name, positional, named in methods
        if name in ("fill", "type")
        and len(arguments := [*positional, *named.values()][:2]) == 2
        and is_password_name(str(arguments[0]))
    ]


def _list_body_fields(body: bytes) -> list[tuple[str, str]]:
    return list_fields(body.decode(errors="replace")) if body else []
