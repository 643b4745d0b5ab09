"""Distinguishes expired credentials from pages that need a further login."""

from collections import deque
from contextlib import suppress

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawlers.auth.login_detector import LoginDetector
from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.context import RequestContext
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.url_filter import UrlFilter
from crawlers.parsing.login_forms import has_logout_control
from crawlers.storage.shared_state import SharedState

_MAX_RECENT_URLS = 5
_MAX_SECTIONS = 20


class ExpiryProbe:
    """When a page is denied, it refetches some of the pages that were accessible."""

    def __init__(
        self,
        client: SubrequestClient,
        detector: LoginDetector,
        state: SharedState,
        url_filter: UrlFilter,
        redactor: SecretRedactor,
    ) -> None:
        self._client, self._detector, self._state = client, detector, state
        self._url_filter, self._redactor = url_filter, redactor
        self.accessible_count = 0
        self._recent_urls: deque[str] = deque(maxlen=_MAX_RECENT_URLS)
        self._urls_by_section: dict[str, str] = {}
        self._public_urls: set[str] = set()
        self._private_url: str | None = None
        """A page that this run could access only with the credentials."""
        self._logout_page_url: str | None = None
        """A page that showed this run a logout link."""

    @property
    def has_accessible_page(self) -> bool:
        return bool(self._recent_urls)

    def add_accessible_page(self, request: Request, response: Response) -> None:
        """Count the page, and keep its URL for probing if a plain GET can repeat `request`."""
        self.accessible_count += 1
        if request.method != "GET" or b"Authorization" in request.headers:
            return
        self._recent_urls.appendleft(url := request.url)
        if not self._logout_page_url and _shows_logout(response):
            self._logout_page_url = url
        section = _get_section(url)
        if section not in self._urls_by_section and len(self._urls_by_section) < _MAX_SECTIONS:
            self._urls_by_section[section] = url
            self._share_probe_url(url)

    async def has_expired(self, denied_url: str) -> bool:
        """Return whether a page that was accessible is now denied, as `denied_url` is."""
        recent_urls = [*self._recent_urls][: 1 if self._private_url else None]
        section_url = self._urls_by_section.get(_get_section(denied_url))
        # What an earlier run could access is no evidence once this run's login is known to work.
        shared_urls = [] if self._private_url else self._list_shared_urls()
        probe_urls = [self._private_url, section_url, *recent_urls, *shared_urls]
        for url in dict.fromkeys(filter(None, probe_urls)):
            if await self._is_challenge(await self._fetch_page(url)):
                self._share_probe_url(url)
                return True
        if self._logout_page_url:
            response = await self._fetch_page(self._logout_page_url)
            return response is not None and response.status < 400 and not _shows_logout(response)
        return False

    async def has_lost_access(self, forbidden_url: str) -> bool:
        """Like `has_expired`, for a 403, which sites also use for pages that need other rights.

        It is false if any probed page is still accessible, and only with the credentials.
        """
        section = _get_section(forbidden_url)
        shared_urls = [
            url
            for url in self._list_shared_urls()
            if not self._recent_urls or _get_section(url) == section
        ]
        own_urls = [self._private_url, self._urls_by_section.get(section), *self._recent_urls]
        denied_url = None
        for url in dict.fromkeys(filter(None, [*own_urls[:4], *shared_urls])):
            if (response := await self._fetch_page(url)) is None:
                continue
            if response.status == 403 or await self._is_challenge(response):
                self._share_probe_url(denied_url := url)
            elif response.status == 200 and await self._is_private(url):
                return False
        return denied_url is not None

    async def is_accepted(self) -> bool:
        """Return whether the site evidently accepts the credentials. Call `has_expired` first."""
        urls = [*self._recent_urls, *self._urls_by_section.values(), *self._list_shared_urls()]
        for url in dict.fromkeys(urls):
            if self._private_url or await self._is_private(url):
                break
        return bool(self._private_url or self._logout_page_url)

    async def requires_http_auth(self, url: str) -> bool:
        """Return whether `url` responds with 401 to a request without credentials."""
        response = await self._fetch_page(url, is_anonymous=True)
        return response is not None and response.status == 401

    def clear_pages(self) -> None:
        """Discard the pages that an earlier login could access."""
        self._recent_urls.clear()
        self._urls_by_section.clear()
        self._private_url = self._logout_page_url = None

    async def _is_private(self, url: str) -> bool:
        """Return whether `url` is denied to a request without credentials."""
        if url != self._private_url and url not in self._public_urls:
            response = await self._fetch_page(url, is_anonymous=True)
            is_denied = response is not None and response.status in (403, 404)
            if is_denied or await self._is_challenge(response):
                self._private_url = url
            else:
                self._public_urls.add(url)
        return url == self._private_url

    def _list_shared_urls(self) -> list[str]:
        return [url for url in self._state.list_login_probe_urls() if url not in self._public_urls]

    def _share_probe_url(self, url: str) -> None:
        if self._redactor.redact_url(url) == url:
            self._state.set_login_probe_url(_get_section(url), url)

    async def _is_challenge(self, response: Response | None) -> bool:
        if response is None or response.request is None:
            return False
        return bool(await self._detector.find_challenge(response.request, response))

    async def _fetch_page(self, url: str, *, is_anonymous: bool = False) -> Response | None:
        if not self._url_filter.check_subrequest(url):
            with suppress(FetchError, RequestSkipped):
                context = RequestContext(may_render=not is_anonymous, is_anonymous=is_anonymous)
                request = build_subrequest(url, context, meta={"dont_merge_cookies": is_anonymous})
                return (await self._client.download(request)).replace(request=request)
        return None


def _shows_logout(response: Response) -> bool:
    return isinstance(response, HtmlResponse) and has_logout_control(response.text)


def _get_section(url: str) -> str:
    """Return the origin and the path's first directory, if it has one."""
    return "/".join(url.partition("?")[0].split("/")[:-1][:4])
