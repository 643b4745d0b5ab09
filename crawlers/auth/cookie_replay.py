"""Cookies are never stored, so each worker and each run refetches the pages that set them."""

from collections import defaultdict
from contextlib import suppress
from functools import partial

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.shared_state import SharedState

_MAX_NAMES_PER_ORIGIN = 20
_MAX_NAME_LENGTH = 100
_MAX_ORIGINS = 1000


class CookieReplayer:
    """Shares which page first set each cookie, and refetches it if this run lacks the cookie."""

    def __init__(self, client: SubrequestClient, state: SharedState) -> None:
        self._client, self._state = client, state
        self._fetched_names: defaultdict[str, set[str]] = defaultdict(set)
        """By origin, the shared cookies that this run has received, or has tried to."""
        self._replays: SingleFlightCache[str, None] = SingleFlightCache(_MAX_ORIGINS, lambda _: 0)

    def record_cookie(self, request: Request, name: str) -> None:
        """Record that the response to `request` set the cookie `name`."""
        if request.meta.get("cookiejar") is not None:
            return
        origin, name = get_origin(request.url), name[:_MAX_NAME_LENGTH]
        all_sources, lease = self._state.cookie_sources, get_context(request).lease
        if name not in (sources := all_sources.get(origin, {})):
            is_full = len(sources) >= _MAX_NAMES_PER_ORIGIN or len(all_sources) >= _MAX_ORIGINS
            if is_full or not lease or lease.entry.external or request.method != "GET":
                return
            self._state.add_cookie_source(origin, name, lease.entry.url)
        self._fetched_names[origin].add(name)

    async def fetch_initial_cookies(self, url: str) -> None:
        """Return when this run has fetched the shared cookies of the origin of `url`."""
        if self._state.cookie_sources and self._list_missing_names(origin := get_origin(url)):
            await self._replays.get(origin, partial(self._replay_sources, origin))

    async def refetch_page(self, url: str) -> None:
        """Request `url` only for the cookies that it sets. A failure is ignored."""
        context = RequestContext(should_read_body=lambda media_type: False)
        with suppress(FetchError, IgnoreRequest):
            await self._client.download(build_subrequest(url, context))

    def _list_missing_names(self, origin: str) -> list[str]:
        names = self._state.cookie_sources.get(origin, ())
        return [name for name in names if name not in self._fetched_names[origin]]

    async def _replay_sources(self, origin: str) -> None:
        fetched_urls = set()
        while names := self._list_missing_names(origin):
            if (url := self._state.cookie_sources[origin][names[0]]) not in fetched_urls:
                fetched_urls.add(url)
                await self.refetch_page(url)
            self._fetched_names[origin].add(names[0])
