"""The cookies of one run, which plain requests and the browser share. They are never stored."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from time import time
from typing import Any
from urllib.parse import unquote

from scrapy import Request
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.python import to_bytes

from crawlers.auth.cookie_jar import CookieJar
from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.secret import HostScope, Secret
from crawlers.auth.set_cookie import Cookie, parse_set_cookie
from crawlers.options.login import BrowserCookie
from crawlers.parsing.secret_detection import (
    is_guessable_value,
    is_key_name,
    is_ordinary_value,
    is_random_value,
    is_secret_name,
    is_session_name,
    list_fields,
)

_MIN_SECRET_LENGTH = 8
_SESSION_ID_NAME = re.compile(r"(session|sess(ion)?_?id|sid|token)$", re.I)
"""Such a cookie is a credential even if its value consists of words."""


class CookieStore:
    """Keeps a jar for each port and each `cookiejar` key. Unlike in a browser, ports share none."""

    def __init__(self, credentials: SiteCredentials) -> None:
        self._redactor = credentials.redactor
        self._jars: defaultdict[tuple[Hashable, int | None], CookieJar] = defaultdict(CookieJar)
        self._secrets_by_pair: dict[str, Secret] = {}
        """For the cookies in the jars that are credentials, by `name=value`."""
        self._pairs: dict[tuple[str, HostScope], str] = {}
        """The current `name=value` of each cookie."""
        for port in credentials.ports:
            self.add_browser_cookies(credentials.login.cookies, port)
        for origin in credentials.login.origins:
            for stored in origin.localStorage:
                for name, value in [(stored.name, stored.value), *list_fields(stored.value)]:
                    if secret := _build_secret(name, value, HostScope.from_url(origin.origin)):
                        self._redactor.add_secret(secret, is_permanent=True)

    def __bool__(self) -> bool:
        return bool(self._jars)

    def set_cookie_header(self, request: Request, browser_header: str | None = None) -> None:
        """Set the Cookie header: from the jar, or `browser_header` less other ports' cookies."""
        request.headers.pop("Cookie", None)
        own_jar = self._get_jar(request)
        if browser_header is None:
            pairs = own_jar.list_pairs(urlparse_cached(request), time())
        else:
            other_jars = (jar for jar in self._jars.values() if jar is not own_jar)
            foreign_pairs = {cookie.pair for jar in other_jars for cookie in jar}
            foreign_pairs -= {cookie.pair for cookie in own_jar}
            pairs = [pair for pair in browser_header.split("; ") if pair not in foreign_pairs]
        if header := "; ".join(pairs):
            request.headers["Cookie"] = header
        for pair in pairs:
            # The redactor may have evicted a cookie that has not been used for a while.
            if secret := self._secrets_by_pair.get(pair):
                self._redactor.add_secret(secret)

    def extract_cookies(self, response: Response, request: Request) -> list[str]:
        """Store the cookies that `response` sets, and return their names."""
        jar, url, now = self._get_jar(request), urlparse_cached(request), time()
        names = []
        for header in response.headers.getlist("Set-Cookie"):
            if cookie := parse_set_cookie(header, url, now):
                self._register_secret(cookie, url.port, request.url)
                if jar.may_set(cookie, url, now):
                    jar.set_cookie(cookie, now)
                    names.append(cookie.name)
        return names

    def add_request_cookies(self, request: Request) -> None:
        """Store the `cookies` of a spider's request. Unlike a site, it may set Secure over http."""
        cookies: Any = request.cookies
        if isinstance(cookies, dict):
            cookies = [{"name": name, "value": value} for name, value in cookies.items()]
        url, now = urlparse_cached(request), time()
        for fields in cookies:
            if (header := _format_set_cookie(fields)) and (
                cookie := parse_set_cookie(header, url, now)
            ):
                self._register_secret(cookie, url.port, request.url)
                self._get_jar(request).set_cookie(cookie, now)

    def add_browser_cookies(self, cookies: Iterable[BrowserCookie], port: int | None) -> None:
        """Store cookies from the browser or from a saved login, for `port`."""
        for cookie in map(_to_jar_cookie, cookies):
            self._jars[None, port].set_cookie(cookie, time())
            self._register_secret(cookie, port)

    def list_browser_cookies(self, port: int | None) -> list[BrowserCookie]:
        """Return the unexpired cookies of `port`, for the browser."""
        return [
            _to_browser_cookie(cookie)
            for cookie in self._jars.get((None, port), ())
            if not cookie.is_expired(time())
        ]

    def get_cookie_pairs(self) -> set[str]:
        """Return the `name=value` of each cookie in any jar."""
        return {cookie.pair for jar in self._jars.values() for cookie in jar}

    def _register_secret(self, cookie: Cookie, port: int | None, set_by_url: str = "") -> None:
        pair, scope = cookie.pair, HostScope(cookie.domain, port)
        previous_pair = self._pairs.get((cookie.name, scope), "")
        if pair == previous_pair:
            return
        self._pairs[cookie.name, scope] = pair
        self._secrets_by_pair.pop(previous_pair, None)
        name, value = cookie.name, cookie.value.strip('"')
        # A cookie that repeats a part of its page's URL holds the id of that page.
        is_page_id = unquote(value) in unquote(set_by_url) and self._redactor.redact(value) == value
        if not is_page_id and (
            secret := _build_secret(name, value, scope, is_http_only=cookie.is_http_only)
        ):
            self._secrets_by_pair[pair] = secret
            self._redactor.add_secret(secret)

    def _get_jar(self, request: Request) -> CookieJar:
        return self._jars[request.meta.get("cookiejar"), urlparse_cached(request).port]


def _build_secret(
    name: str, value: str, scope: HostScope, *, is_http_only: bool = False
) -> Secret | None:
    """Return None if the cookie holds ordinary data, as `keyword=garden-tools` does."""
    if len(value) < _MIN_SECRET_LENGTH or is_guessable_value(value):
        return None
    is_random, is_session = is_random_value(value), is_session_name(name)
    if (
        is_secret_name(name)
        or (is_session and (not is_ordinary_value(value) or _SESSION_ID_NAME.search(name)))
        or (is_random and (is_http_only or is_key_name(name)))
    ):
        is_session_id = is_session and is_random
        return Secret(f"cookie {name}", value, scope, may_identify_page=not is_session_id)
    return None


def _format_set_cookie(fields: dict[str, Any]) -> bytes | None:
    """Return the header for one of Scrapy's `VerboseCookie`s, or None if it has no value."""
    values = {
        name: to_bytes(value if isinstance(value, bytes) else str(value))
        for name, value in ({"path": "/"} | fields).items()
        if value is not None
    }
    if "name" not in values or "value" not in values:
        return None
    parts = (values["name"], values["value"], values.get("path", b"/"), values.get("domain", b""))
    return b"%b=%b; Path=%b; Domain=%b" % parts + (b"; Secure" if fields.get("secure") else b"")


def _to_browser_cookie(cookie: Cookie) -> BrowserCookie:
    return BrowserCookie(
        name=cookie.name,
        value=cookie.value,
        domain=cookie.domain,
        path=cookie.path,
        expires=min(cookie.expires or -1, 2**33),
        httpOnly=cookie.is_http_only,
        secure=cookie.is_secure,
    )


def _to_jar_cookie(cookie: BrowserCookie) -> Cookie:
    expires = cookie.expires if cookie.expires > 0 else None
    return Cookie(
        cookie.name,
        cookie.value,
        cookie.domain,
        cookie.path,
        expires,
        cookie.secure,
        cookie.httpOnly,
    )
