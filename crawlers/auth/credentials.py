"""The credentials in the options, and the URLs that they are sent to."""

import re
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from w3lib.http import basic_auth_header

from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret import (
    PLACEHOLDER_PREFIX,
    HostScope,
    Secret,
    UrlPredicate,
    compute_digest,
)
from crawlers.downloader.proxies import read_environment_proxies
from crawlers.options.login import read_login
from crawlers.options.model import CrawlOptions
from crawlers.options.values import parse_proxy_url
from crawlers.parsing.secret_detection import (
    is_guessable_value,
    is_key_name,
    is_ordinary_value,
    is_secret_name,
    is_session_name,
)
from crawlers.parsing.urls.resolve import get_origin, strip_userinfo

_PUBLIC_HEADERS = (
    *("Accept", "Cache-Control", "Content-", "From", "Host", "Origin", "Referer", "Sec-", "User-"),
    *("X-Forwarded-", "X-Requested-With"),
)
_RECORD_NAME = re.compile(
    r"(account|company|customer|org|organi[sz]ation|project|shop|site|store|team|tenant|workspace)"
    r"[-_]?((uu|gu)?id)?$|(group|member|profile|user)[-_]?(uu|gu)?id$",
    re.I,
)
"""Other names, such as `id` and `appid`, are also used for session ids and API keys."""
_RECORD_ID = re.compile(r"\d+|[\da-f]{24}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.I)
_ID_NAME = re.compile(r"[-_][Ii][Dd]$|[a-z]I[Dd]$|^uid$")


def _allow_no_url(url: str) -> bool:
    return False


def _get_site(url: str) -> str:
    """Return the origin of `url` without `www.`."""
    return get_origin(url).replace("://www.", "://", 1)


def _get_sites(start_urls: Iterable[str]) -> set[str]:
    """An http site includes its https origin, but not the reverse."""
    sites = {_get_site(url) for url in start_urls}
    return sites | {site.replace("http:", "https:", 1) for site in sites}


def _build_basic_header(login: str) -> str:
    user, _, password = login.partition(":")
    return basic_auth_header(user, password, "utf-8").decode()


def _is_identifier(name: str, value: str) -> bool:
    """Return whether the pair names a record, as `user_id=12345678` does, and grants no access."""
    if _RECORD_NAME.search(name):
        return bool(_RECORD_ID.fullmatch(value))
    return value.isdigit() and bool(_ID_NAME.search(name))


def _get_userinfo(url: str) -> str | None:
    parts = urlsplit(url)
    return unquote(f"{parts.username}:{parts.password or ''}") if "@" in parts.netloc else None


class SiteCredentials:
    """Builds the headers, cookies and query for the crawled site, and their `redactor`."""

    def __init__(self, options: CrawlOptions, start_urls: Iterable[str]) -> None:
        """`start_urls` are URLs on the sites that the user named."""
        self._allowed_sites = _get_sites(start_urls)
        headers = {name.title(): value for name, value in options.headers.items()}
        cookie_parts = (part.partition("=") for part in headers.pop("Cookie", "").split(";"))
        self.cookies = {
            name.strip(): value for name, _, value in cookie_parts if name
        } | options.cookies
        if options.auth:
            headers["Authorization"] = _build_basic_header(options.auth)
        if options.token:
            headers["Authorization"] = "Bearer " + options.token.removeprefix("Bearer ")
        self._headers = headers
        self.query = urlencode(options.query, quote_via=quote)
        logins = {
            strip_userinfo(url): login for url in options.url if (login := _get_userinfo(url))
        }
        self._authorization_by_site = {
            site: _build_basic_header(login)
            for url, login in logins.items()
            for site in _get_sites([url])
        }

        self.login = read_login(options.login)
        self.ports = {urlsplit(site).port for site in self._allowed_sites}

        self.redactor = SecretRedactor(options.query, self.applies_to)
        self._public_text = " ".join([*self._allowed_sites, *options.include, *options.exclude])
        for kind, pairs in {
            "header": [pair for pair in headers.items() if not pair[0].startswith(_PUBLIC_HEADERS)],
            "cookie": self.cookies.items(),
            "query": options.query.items(),
        }.items():
            for name, value in pairs:
                self._add_if_credential(kind, name, value)
        if options.auth:
            self._add_login("auth", options.auth, self.applies_to)
        if options.form_auth:
            self._add_login("form_auth", options.form_auth, self.applies_to)
        for url, login in logins.items():
            self._add_login("auth", login, HostScope.from_url(url))
        proxies = {f"{scheme}_proxy": url for scheme, url in read_environment_proxies().items()}
        for name, proxy in (proxies | {"proxy": options.proxy or ""}).items():
            with suppress(ValueError):
                if proxy_login := _get_userinfo(parse_proxy_url(proxy)):
                    self._add_login(name, proxy_login, _allow_no_url)
        self._add_secret("renderer", options.renderer_token or "", ("Bearer",), _allow_no_url)

    def add_url_secrets(self, url: str) -> None:
        """Register the parameters of a start URL that are named like credentials."""
        for name, value in parse_qsl(urlsplit(url).query):
            is_literal = PLACEHOLDER_PREFIX not in value and ".." not in value
            if is_secret_name(name) and is_literal and not is_guessable_value(value):
                secret_name = f"url {name} {compute_digest(value)}"
                self._add_secret(secret_name, value, (name,), HostScope.from_url(url))

    def _add_if_credential(self, kind: str, name: str, value: str) -> None:
        """`X-Api-Version: 2024-01-15` and `lang=en` are sent like credentials, but are data."""
        is_named_like_one = is_session_name(name) or is_key_name(name)
        if is_secret_name(name) or (is_named_like_one and not is_guessable_value(value)):
            scheme, _, token = value.partition(" ")
            has_scheme = kind == "header" and bool(token) and scheme.isalpha()
            labels = (name, scheme) if has_scheme else (name,)
            self._add_secret(f"{kind} {name}", token if has_scheme else value, labels)
            if scheme == "Basic":
                with suppress(ValueError):
                    self._add_login("auth", b64decode(token).decode(), self.applies_to)
        elif not (
            is_ordinary_value(value) or is_guessable_value(value) or _is_identifier(name, value)
        ):
            self._add_secret(f"{kind} {name}", value.rpartition("Bearer ")[2], (name,))

    def _add_login(self, name: str, login: str, may_send_to: UrlPredicate) -> None:
        user, _, password = login.partition(":")
        # An API key is often given as a user name without a password.
        self._add_secret(name, password or user, (user or name, "password"), may_send_to)
        self._add_secret(
            f"{name} base64", _build_basic_header(login).split()[1], ("Basic",), may_send_to
        )

    def _add_secret(
        self, name: str, value: str, labels: tuple[str, ...], scope: UrlPredicate | None = None
    ) -> None:
        """`labels` apply if pages may contain `value` for reasons of their own."""
        if value := value.strip('"'):
            is_public = value in self._public_text
            labels = labels if is_public or is_guessable_value(value) else ()
            secret = Secret(name, value, scope or self.applies_to, labels, is_public_word=is_public)
            self.redactor.add_secret(secret, is_permanent=True)

    def applies_to(self, url: str) -> bool:
        """Return whether the credentials may be sent to `url`."""
        return _get_site(url) in self._allowed_sites

    def get_headers(self, url: str) -> dict[str, str]:
        """Return the headers for `url`, for which `applies_to` must be true."""
        login = self._authorization_by_site.get(_get_site(url))
        return self._headers | {"Authorization": login} if login else self._headers

    def build_headers(self, url: str, cookie_header: str) -> dict[str, str]:
        """Like `get_headers`, with the given cookies that `cookie_header` has not replaced."""
        headers, pairs = {**self.get_headers(url)}, [*filter(None, cookie_header.split("; "))]
        replaced = {pair.partition("=")[0] for pair in pairs}
        given = [f"{name}={value}" for name, value in self.cookies.items() if name not in replaced]
        if given:
            headers["Cookie"] = "; ".join(given + pairs)
        return headers
