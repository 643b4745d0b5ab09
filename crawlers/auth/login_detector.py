"""Detects a login challenge: a response that requires the client to log in."""

import re
from functools import partial

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.downloader.record_builder import get_redirect_target
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.url_filter import DiscoverySource, UrlFilter
from crawlers.items import PAGE
from crawlers.parsing.html import parse_refresh_header, read_html
from crawlers.parsing.login_forms import is_login_form, is_login_url

_MAX_CACHED_TARGETS = 10_000
_MAX_REDIRECTS = 3
_META_REFRESH = re.compile(r"""=\s*["']?refresh\b""", re.I)
_ROUTE_PARAMETER = re.compile(r"(?:^|&)((?:title|do|action|mode|option|view|route|r|q)=[^&]*)")


class LoginDetector:
    """A challenge is a 401, a login form in place of a page, or a redirect to such a form."""

    def __init__(self, client: SubrequestClient, url_filter: UrlFilter) -> None:
        self._client, self._url_filter = client, url_filter
        self._target_cache: SingleFlightCache[str, bool] = SingleFlightCache(_MAX_CACHED_TARGETS)
        self._form_keys: set[str] = set()

    def add_form_url(self, url: str) -> None:
        self._form_keys.add(_get_page_key(url))

    def is_form_url(self, url: str) -> bool:
        return is_login_url(url) or _get_page_key(url) in self._form_keys

    async def find_challenge(self, request: Request, response: Response) -> str | None:
        """Return the URL of the login form if `response` is a login challenge."""
        if self.is_form_url(request.url):
            return None
        browser_fields = get_context(request).browser_fields or {}
        if target := browser_fields.get("redirect_to") or _get_forwarding_target(response):
            if await self._leads_to_form(request.url, target):
                return target
            if 300 <= response.status < 400 or "redirect_to" in browser_fields:
                return None
        return request.url if response.status == 401 or shows_login_form(response) else None

    async def _leads_to_form(self, source_url: str, target_url: str) -> bool:
        """A form's URL may be in any language, so each redirect target is fetched once."""
        if self.is_form_url(target_url):
            return True
        key = _get_page_key(target_url)
        is_same_page = key.rstrip("/") == _get_page_key(source_url).rstrip("/")
        if is_same_page or not self._may_fetch(target_url):
            return False
        return await self._target_cache.get(key, partial(self._fetch_target, target_url))

    async def _fetch_target(self, url: str) -> bool:
        """Return whether `url` shows a login form, or redirects to one."""
        try:
            response = await self._client.follow_redirects(
                build_subrequest(url),
                _MAX_REDIRECTS,
                lambda target: not self.is_form_url(target) and self._may_fetch(target),
            )
        except FetchError, RequestSkipped:
            return False
        if shows_login_form(response):
            self.add_form_url(response.url)
            return True
        target = _get_forwarding_target(response)
        return bool(target and self.is_form_url(target))

    def _may_fetch(self, url: str) -> bool:
        result = self._url_filter.check_url(url, PAGE, 0, DiscoverySource.REDIRECT)
        return not (result.reason or result.external)


def shows_login_form(response: Response) -> bool:
    return isinstance(response, HtmlResponse) and is_login_form(response.text)


def _get_forwarding_target(response: Response) -> str | None:
    """Return the target of a redirect, a meta refresh or a Refresh header."""
    if (target := get_redirect_target(response)) or not isinstance(response, HtmlResponse):
        return target
    if _META_REFRESH.search(response.text):
        target = read_html(response.text, response.url, response.encoding).refresh_to
    if not target and (header := response.headers.get(b"Refresh")):
        target = parse_refresh_header(header, response.url)
    return target


def _get_page_key(url: str) -> str:
    """Return `url` with its hash route, and only the parameters that select a script's page."""
    address, _, route = url.partition("#")
    path, _, query = address.partition("?")
    return "&".join([path, *_ROUTE_PARAMETER.findall(query)]) + route.partition("?")[0]
