"""The network of a page that scrapy-playwright controls."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any

from playwright.async_api import Page, WebSocketRoute
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse

from crawlers.downloader.browser.intercept import BrowserInterceptor, intercept_with_routes
from crawlers.downloader.browser.messages import ActionPhase, BrowserRequest, BrowserResponse
from crawlers.downloader.browser.network_idle import NetworkIdleTracker
from crawlers.downloader.browser.render_job import RenderDeadline, RenderJob, RenderResult
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.browser.websocket_relay import relay_websocket
from crawlers.downloader.failures import FetchError
from crawlers.errors import CrawlError
from crawlers.parsing.urls.resolve import get_origin

_DOCUMENT_META_KEYS = (
    *("dont_obey_robotstxt", "dont_retry", "download_maxsize"),
    *("download_timeout", "max_retry_times", "proxy"),
)
_ORIGIN_HEADERS = ("authorization", "cookie")
_IDLE_GRACE = 0.05
"""Seconds in which a script may react to a response with another request."""


class SpiderPageNetwork:
    """Serves the page's requests until it closes, also while a callback operates it."""

    def __init__(
        self,
        page: Page,
        request: Request,
        proxy: SubrequestProxy,
        build_meta: Callable[[str], Mapping[str, Any]],
        request_timeout: float,
    ) -> None:
        self._page, self._proxy, self._build_meta = page, proxy, build_meta
        self._request_timeout = request_timeout
        self._tasks: set[asyncio.Task[Any]] = set()
        self.start_request(request)
        # A navigation by the init callback is not the download of `request`.
        self._is_document_requested = True

    async def install_handlers(self, interceptor: BrowserInterceptor | None) -> None:
        """Playwright's routes see a request first, so they can abort it or change its headers."""
        page = self._page
        page.on("close", self._cancel_tasks)
        if interceptor:
            await interceptor.add_page(page, self._handle_request)
        else:
            await intercept_with_routes(page, self._handle_request)
        await page.route_web_socket("**/*", self._handle_websocket)

    def start_request(self, request: Request) -> None:
        """Make the page's next navigation the download of `request`."""
        self._request, self._is_document_requested = request, False
        self._origin_headers = {
            name: request.headers.to_unicode_dict().get(name) for name in _ORIGIN_HEADERS
        }
        job = RenderJob(request.url, HtmlResponse(request.url), build_meta=self._build_meta)
        self.result, self.deadline = RenderResult(job), RenderDeadline()
        self.tracker = NetworkIdleTracker(self._request_timeout, Counter(), self.deadline.get_time)
        self.action_phase = ActionPhase.NOT_STARTED
        self.document_error: Exception | None = None
        """Why the document of `request` was not downloaded."""

    async def wait_until_idle(self) -> None:
        """Wait for the pending requests, except those that poll."""
        event_count = None
        while event_count != self.tracker.event_count:
            await self.tracker.wait_until_idle()
            event_count = self.tracker.event_count
            await asyncio.sleep(_IDLE_GRACE)
        self.tracker.reset_polling_detection()

    async def _handle_request(self, request: BrowserRequest) -> BrowserResponse | None:
        request.action_phase, tracker, key = self.action_phase, self.tracker, object()
        if get_origin(request.url) != get_origin(self._request.url):
            # scrapy-playwright copies the spider's headers to frames and redirects of any origin.
            headers = request.headers.items()
            request.headers = dict(headers - self._origin_headers.items())
        if request.is_navigation and not self._is_document_requested:
            self._is_document_requested = True
            task = self._start_task(self._fetch_document(request))
        else:
            task = self._start_task(self._proxy.fetch_response(request, self.result, self.deadline))
        tracker.record_request(key, request.url, request.resource_type, request.body)
        await asyncio.wait([task])
        tracker.record_completion(key)
        return None if task.cancelled() else task.result()

    async def _fetch_document(self, request: BrowserRequest) -> BrowserResponse | None:
        original = self._request
        meta = {key: original.meta[key] for key in _DOCUMENT_META_KEYS if key in original.meta}
        # The queue retries the request, unless the spider holds its page.
        meta.setdefault("dont_retry", not original.meta.get("playwright_include_page"))
        request = replace(request, method=original.method, body=original.body)
        try:
            return await self._proxy.fetch_document(request, self.result.job, self.deadline, meta)
        except (CrawlError, FetchError, IgnoreRequest) as error:
            self.document_error = error
            return None

    async def _handle_websocket(self, route: WebSocketRoute) -> None:
        proxy, phase = self._proxy, self.action_phase
        self._start_task(relay_websocket(route, proxy, self.result, phase, lambda: self.tracker))

    def _start_task[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._tasks.discard)
        return task

    def _cancel_tasks(self, _: Page) -> None:
        for task in self._tasks:
            task.cancel()
