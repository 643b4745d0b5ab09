"""Sends the browser's requests through Scrapy's downloader middlewares.

Thus robots.txt, the throttle, the proxy, credentials and the address check apply to them too.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aiohttp import ClientWebSocketResponse
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlers.caching import wait_for_shared_task
from crawlers.downloader.browser.messages import BrowserRequest, BrowserResponse
from crawlers.downloader.browser.render_job import RenderDeadline, RenderJob, RenderResult
from crawlers.downloader.browser.script_dependencies import UNREPEATABLE
from crawlers.downloader.browser.subrequest_filter import SubrequestFilter
from crawlers.downloader.cancellation import CancellationToken
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.proxies import inherited_proxy_meta
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.parsing.urls.scope import CrawlScope

if TYPE_CHECKING:
    from crawlers.auth.credentials import SiteCredentials

_CACHED_TYPES = ("script", "stylesheet", "font", "image")
_DROPPED_HEADERS = ("host", "accept-encoding", "content-length", "connection")
_CONTEXT_HEADERS = ("cookie", "user-agent")
"""The middlewares set these, unless the spider controls the page and its context."""
_MAX_CACHE_BYTES = 40_000_000

type _CacheKey = tuple[str, str | None]
"""The URL and the Origin header."""


@dataclass
class _SharedDownload:
    task: asyncio.Task[BrowserResponse]
    token: CancellationToken
    waiter_count: int = 0


class SubrequestProxy:
    """Downloads scripts, styles, fonts and images once for all tabs.

    Its cache is no `SingleFlightCache`, because it is bounded by bytes, and cancels a download
    when the last waiter is cancelled.
    """

    def __init__(
        self,
        client: SubrequestClient,
        request_filter: SubrequestFilter,
        scope: CrawlScope,
        credentials: SiteCredentials,
    ) -> None:
        self._client, self._request_filter = client, request_filter
        self._scope, self._credentials = scope, credentials
        self._cache: dict[_CacheKey, _SharedDownload] = {}
        self._cached_bytes = 0

    async def fetch_response(
        self, request: BrowserRequest, result: RenderResult, deadline: RenderDeadline
    ) -> BrowserResponse | None:
        """Return None to block `request`. Failures and dependencies are recorded in `result`."""
        if self._request_filter.is_ignored(request, result.job):
            result.has_blocked_request = True
            return None
        try:
            response = await self._join_download(request, result.job, deadline)
        except (FetchError, IgnoreRequest) as error:
            self._record_failure(request, result, error)
            return BrowserResponse(204) if request.is_navigation else None
        if request.resource_type in ("script", "xhr", "fetch"):
            is_repeatable = request.method == "GET" and not 300 <= response.status < 400
            result.dependencies[request.url if is_repeatable else UNREPEATABLE] = response.version
        if request.resource_type == "script":
            result.script_bodies[request.url] = response.body
        if response.status >= 400:
            result.add_failed_request(request.url, status=response.status)
        if request.resource_type == "document" and not result.job.build_meta:
            # A download would leave the frame without a document.
            response.headers = [
                pair for pair in response.headers if pair[0] != "content-disposition"
            ]
        if request.is_navigation:
            result.reload_status = response.status
        return response

    async def fetch_document(
        self,
        request: BrowserRequest,
        job: RenderJob,
        deadline: RenderDeadline,
        meta: Mapping[str, Any],
    ) -> BrowserResponse:
        """Download a spider's own request, which is not filtered. Raises as `SubrequestClient`."""
        subrequest = self._build_subrequest(request, job, token := CancellationToken())
        subrequest.meta.update(meta)
        deadline.pending_tokens.append(token)
        try:
            task = asyncio.create_task(self._download(subrequest))
            return BrowserResponse.from_response(await wait_for_shared_task(task))
        finally:
            deadline.pending_tokens.remove(token)
            token.cancel()

    async def open_websocket(
        self, request: BrowserRequest, result: RenderResult, protocols: Sequence[str]
    ) -> ClientWebSocketResponse | None:
        """Return None if the connection fails, and record the failure in `result`."""
        token = CancellationToken()
        try:
            self._request_filter.check_request(request, result.job)
            subrequest = self._build_subrequest(request, result.job, token)
            subrequest.meta["dont_retry"] = True
            context = get_context(subrequest)
            context.websocket_protocols, context.browser_cookies = protocols, None
            await wait_for_shared_task(asyncio.create_task(self._download(subrequest)))
        except (FetchError, IgnoreRequest) as error:
            self._record_failure(request, result, error)
            return None
        finally:
            token.cancel()
        return context.websocket

    def _record_failure(
        self, request: BrowserRequest, result: RenderResult, error: Exception
    ) -> None:
        if isinstance(error, RequestRescheduled) and not self._client.is_running:
            result.is_interrupted = True
        result.has_blocked_request |= isinstance(error, IgnoreRequest)
        code = getattr(error, "code", None) or getattr(error, "reason", "refused")
        result.add_failed_request(request.url, error=str(code))

    async def _join_download(
        self, request: BrowserRequest, job: RenderJob, deadline: RenderDeadline
    ) -> BrowserResponse:
        is_static = request.resource_type in _CACHED_TYPES or "service-worker" in request.headers
        # A spider's contexts may differ in their cookies, headers and proxies.
        is_cacheable = is_static and request.method == "GET" and not job.build_meta
        key = (request.url, request.headers.get("origin")) if is_cacheable else None
        download = self._cache.pop(key, None) if key else None
        if download is None:
            self._request_filter.check_request(request, job)
            subrequest = self._build_subrequest(request, job, token := CancellationToken())
            task = asyncio.create_task(self._download_and_cache(subrequest, key, token))
            download = _SharedDownload(task, token)
        if key:
            self._cache[key] = download
        download.waiter_count += 1
        deadline.pending_tokens.append(download.token)
        try:
            return await wait_for_shared_task(download.task)
        finally:
            download.waiter_count -= 1
            deadline.pending_tokens.remove(download.token)
            if not download.waiter_count and not download.task.done():
                download.token.cancel()
                self._discard_download(key, download.token)

    def _build_subrequest(
        self, request: BrowserRequest, job: RenderJob, token: CancellationToken
    ) -> Request:
        url, headers = strip_userinfo(request.url), request.headers
        context = RequestContext(
            cancellation=token,
            browser_cookies=headers.get("cookie", ""),
            is_anonymous=not self._credentials.applies_to(job.url),
            is_external=not self._scope.has_site(url),
        )
        # This task descends from Playwright's, and not from that of the page's request.
        inherited_proxy_meta.set(job.proxy_meta)
        meta = {"dont_retry": request.method != "GET", "dont_obey_robotstxt": job.is_login}
        dropped = _DROPPED_HEADERS + (() if job.build_meta else _CONTEXT_HEADERS)
        return build_subrequest(
            url,
            context,
            headers={name: headers[name] for name in headers if name not in dropped},
            meta={**meta, **job.build_meta(url)} if job.build_meta else meta,
        ).replace(method=request.method, body=request.body)

    async def _download(self, request: Request) -> Response:
        if not self._client.is_running:
            raise RequestRescheduled
        return await self._client.download(request)

    async def _download_and_cache(
        self, request: Request, key: _CacheKey | None, token: CancellationToken
    ) -> BrowserResponse:
        is_cached = False
        try:
            response = await self._download(request)
            is_no_store = b"no-store" in (response.headers.get("Cache-Control") or b"")
            is_cached = bool(key) and response.status in (200, 404) and not is_no_store
            if not is_cached:
                return BrowserResponse.from_response(response)
            cached_response = BrowserResponse.from_response(
                response, {"cache-control": "max-age=86400"}, omitted=("set-cookie", "vary")
            )
            self._reserve_cache_space(_estimate_size(cached_response))
            return cached_response
        finally:
            if not is_cached:
                self._discard_download(key, token)

    def _discard_download(self, key: _CacheKey | None, token: CancellationToken) -> None:
        if key and key in self._cache and self._cache[key].token is token:
            del self._cache[key]

    def _reserve_cache_space(self, byte_count: int) -> None:
        """If the cache is full, evict the least recently used half of it."""
        self._cached_bytes += byte_count
        if self._cached_bytes > _MAX_CACHE_BYTES:
            keys = [key for key, download in self._cache.items() if download.task.done()]
            for key in keys[: len(keys) // 2 + 1]:
                self._cached_bytes -= _estimate_size(self._cache.pop(key).task.result())


def _estimate_size(response: BrowserResponse) -> int:
    """Include the base64 copy of the body, and the overhead of the objects."""
    return 3 * len(response.body) + 5000
