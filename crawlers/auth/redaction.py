"""Redacts secrets from what is stored or logged, and restores them in URLs that are fetched."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote, unquote_plus

from crawlers.auth.secret import PLACEHOLDER, HostScope, Secret, UrlPredicate
from crawlers.parsing.secret_detection import is_guessable_value
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_origin

REDACTED = "[secret]"
_MAX_VALUES_PER_NAME = 32
"""Some sites renew a cookie in each response, and repeat the value that the request had."""
_MAX_NAMES = 64


class SecretRedactor:
    """Holds a run's secrets. It is falsy while there is nothing to redact.

    `query` has the parameters that are appended to each request for which `is_site` is true.
    """

    def __init__(self, query: Mapping[str, str], is_site: UrlPredicate) -> None:
        self._query, self._is_site = set(query.items()), is_site
        self._recent: dict[tuple[str, UrlPredicate], dict[str, Secret]] = {}
        self.on_new_secret: Callable[[], None] = lambda: None
        self._permanent: list[Secret] = []
        # Other threads log, so this is replaced and never mutated.
        self._secrets: tuple[Secret, ...] = ()
        self._originals: dict[str, tuple[Secret, str]] = {}
        """By placeholder, the secret and the exact text that it replaced."""

    def __bool__(self) -> bool:
        return bool(self._secrets or self._query)

    def add_secret(self, secret: Secret, *, is_permanent: bool = False) -> None:
        """Register `secret` as the current value of its name.

        Unless `is_permanent`, it is evicted once there are many newer names or values.
        """
        key = secret.name, secret.may_send_to
        values = self._recent[key] = self._recent.pop(key, {})
        known = values.pop(secret.value, None)
        values[secret.value] = known or secret
        if known:
            return
        if is_permanent:
            self._permanent.append(secret)
        if len(values) > _MAX_VALUES_PER_NAME:
            del values[next(iter(values))]
        if len(self._recent) > _MAX_NAMES:
            del self._recent[next(iter(self._recent))]
        self._secrets = tuple(dict.fromkeys(self._list_oldest_first()))
        self.on_new_secret()

    def add_password(self, name: str, password: str, url: str) -> None:
        """Register a password that a form submits to `url` in the field `name`."""
        labels = (name, "password") if is_guessable_value(password) else ()
        if password:
            scope, is_public = HostScope.from_url(url), password in url
            secret = Secret(f"password {name}", password, scope, labels, is_public_word=is_public)
            self.add_secret(secret, is_permanent=True)

    def may_contain_secret(self, text: str) -> bool:
        """Return False if neither `redact` nor `redact_url` would change any part of `text`."""
        return any(secret.anchor in text for secret in self._secrets) or (
            bool(self._query) and "?" in text
        )

    def find_secrets(self, text: str) -> list[Secret]:
        """Return each secret that `text` contains, once."""
        return [*dict.fromkeys(secret for *_, secret in self._find_matches(text))]

    def redact(self, text: str) -> str:
        """Replace each secret in `text`, however it is escaped, with `[secret]`."""
        return self._substitute(text, lambda secret, encoded_value: REDACTED)

    def redact_bytes(self, content: bytes, encoding: str = "latin-1") -> bytes:
        """Like `redact`. `encoding` matters for UTF-16, and for secrets that are not ASCII."""
        if not self._secrets:
            return content
        is_wide = encoding.lower().startswith(("utf-16", "utf-32"))
        if is_wide or not all(secret.value.isascii() for secret in self._secrets):
            text = content.decode(encoding, "replace")
            if (redacted := self.redact(text)) != text:
                content = redacted.encode(encoding, "replace")
        text = content.decode("latin-1")
        redacted = self.redact(text)
        return content if redacted is text else redacted.encode("latin-1")

    def redact_data(self, data: Any) -> Any:
        """Like `redact`, for each string in nested dicts and lists."""
        return map_strings(data, self.redact) if self._secrets else data

    def redact_url(self, url: str) -> str:
        """Return the form of the absolute `url` that is queued and stored.

        A secret becomes a placeholder that `restore` reverses. A parameter is dropped if it is
        appended to each request anyway, or if it would take a secret to another site.
        """
        if not url.startswith(HTTP_PREFIXES):
            return self.redact(url)
        if self._query and "?" in url and self._is_site(url):
            url = _drop_parameters(url, self._is_appended)
        if not (found := {secret.value for *_, secret in self._find_matches(url, self._secrets)}):
            return url
        allowed = [secret for secret in self._secrets if secret.may_send_to(url)]
        if found <= {secret.value for secret in allowed}:
            origin = get_origin(url)
            return origin + self._substitute(
                url[len(origin) :], self._register_placeholder, allowed
            )
        secrets = self._secrets
        url = _drop_parameters(url, lambda parameter: any(self._find_matches(parameter, secrets)))
        return self._substitute(url, self._register_placeholder, secrets)

    def insert_placeholders(self, text: str) -> str:
        """Replace each secret in `text` with a placeholder that `restore` reverses."""
        return self._substitute(text, self._register_placeholder)

    def restore_placeholders(self, text: str, url: str | None, *, exact: bool = False) -> str:
        """Replace the placeholders in `text` with the secrets that may be sent to `url`.

        With `url` None, any secret is restored. Unless `exact`, the current value of a name
        replaces one that another worker or run had. Other placeholders are left as they are.
        """

        def restore_match(match: re.Match[str]) -> str:
            name_digest, value_digest = match.group(1, 2)
            original, encoded_value = self._originals.get(match[0], (None, ""))
            candidates = [
                secret
                for secret in (*([original] if original else []), *self._list_oldest_first())
                if secret.name_digest == name_digest and (not url or secret.may_send_to(url))
            ]
            if value_digest:
                same = [secret for secret in candidates if secret.value_digest == value_digest]
                candidates = same if same or exact else candidates
            if not candidates:
                return match[0]
            if original and original.value == candidates[-1].value:
                return encoded_value
            return candidates[-1].encode_value(match)

        return PLACEHOLDER.sub(restore_match, text)

    def _list_oldest_first(self) -> list[Secret]:
        recent = (secret for values in self._recent.values() for secret in values.values())
        return [*self._permanent, *recent]

    def _is_appended(self, parameter: str) -> bool:
        name, _, value = parameter.partition("=")
        return any(
            (decode(name), decode(value)) in self._query for decode in (unquote, unquote_plus)
        )

    def _register_placeholder(self, secret: Secret, encoded_value: str) -> str:
        placeholder = secret.build_placeholder(encoded_value)
        self._originals[placeholder] = secret, encoded_value
        return placeholder

    def _find_matches(
        self, text: str, url_secrets: Sequence[Secret] = ()
    ) -> Iterator[tuple[int, int, Secret]]:
        """Yield the span and secret of each match. With `url_secrets`, `text` is from a URL."""
        for secret in url_secrets or self._secrets:
            if secret.anchor in text:
                pattern = secret.url_pattern if url_secrets else secret.text_pattern
                for match in pattern.finditer(text):
                    start, end = match.span(1)
                    # A password such as "secret-1" must not match the start of a placeholder.
                    if not (start and PLACEHOLDER.match(text, start - 1)):
                        yield start, end, secret

    def _substitute(
        self, text: str, replace: Callable[[Secret, str], str], url_secrets: Sequence[Secret] = ()
    ) -> str:
        """Replace the matches in one pass. Of those that start together, the longest wins."""
        parts, position = [], 0
        matches = self._find_matches(text, url_secrets)
        for start, end, secret in sorted(matches, key=lambda span: (span[0], -span[1])):
            if start >= position:
                parts += [text[position:start], replace(secret, text[start:end])]
                position = end
        return "".join([*parts, text[position:]]) if parts else text


def map_strings(data: Any, transform: Callable[[str], str]) -> Any:
    """Return a copy of nested dicts and lists with `transform` applied to each string."""
    if isinstance(data, dict):
        return {map_strings(key, transform): map_strings(data[key], transform) for key in data}
    if isinstance(data, list):
        return [map_strings(element, transform) for element in data]
    return transform(data) if isinstance(data, str) else data


def _drop_parameters(url: str, should_drop: Callable[[str], bool]) -> str:
    address, hash_sign, route = url.partition("#")
    path, question_mark, query = address.partition("?")
    kept = [parameter for parameter in query.split("&") if not should_drop(parameter)]
    return path + (question_mark + "&".join(kept) if kept else "") + hash_sign + route
