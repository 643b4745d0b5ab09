"""A browser tab, which renders one page after another."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Frame, Page, Request, WebError, WebSocketRoute
from pydantic import ValidationError

from crawlers.downloader.browser.devtools_evaluator import DevtoolsEvaluator
from crawlers.downloader.browser.intercept import intercept_with_devtools, intercept_with_routes
from crawlers.downloader.browser.messages import ActionPhase, BrowserRequest, BrowserResponse
from crawlers.downloader.browser.network_idle import NetworkIdleTracker
from crawlers.downloader.browser.render_job import DomSnapshot, RenderDeadline, RenderResult
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.browser.websocket_relay import relay_websocket
from crawlers.parsing.urls.resolve import HTTP_PREFIXES

_SCRIPT_COMPILE_MS = 40
"""A script is compiled on another thread, so it runs shortly after it has arrived."""
_MAX_POLLING_TIMERS = 50
_MAX_RELOADS = 3
_LOAD_COST, _ROUTE_CHANGE_COST = 5, 1
_CLOSE_TIMEOUT = 5
_NAVIGATION_ERRORS = ("context was destroyed", "navigat", "execution context")


class BrowserTab:
    """All tabs share `long_polls` and `polling_timers`, so as not to wait for those again."""

    def __init__(
        self,
        page: Page,
        proxy: SubrequestProxy,
        long_polls: Counter[str],
        polling_timers: list[str],
        request_timeout: float,
    ) -> None:
        self.page, self._proxy, self._request_timeout = page, proxy, request_timeout
        self._long_polls, self._polling_timers = long_polls, polling_timers
        self._request_tasks: set[asyncio.Task[Any]] = set()
        self._evaluate: Callable[[str], Awaitable[Any]] = page.evaluate
        self.memory_cost = 0
        """An estimate of what Playwright retains: every request, until the tab closes."""
        self.loaded_origins: set[str] = set()
        self.app_id: str | None = None
        """The single-page app that is loaded, and can navigate to the next page."""
        self.last_snapshot: DomSnapshot | None = None

        # The current render
        self._result: RenderResult | None = None
        self._deadline = RenderDeadline()
        self.network = NetworkIdleTracker(request_timeout, long_polls, self._deadline.get_time)
        self.is_document_served = False
        self.action_phase = ActionPhase.NOT_STARTED
        self._is_unloading = False
        self._reload_count = 0

    async def install_handlers(self, *, use_devtools: bool) -> None:
        page = self.page
        page.on("request", self._record_request)
        page.on("response", lambda response: self.network.record_response(response.request))
        page.on("requestfinished", lambda request: self.network.record_completion(request))
        page.on("requestfailed", lambda request: self.network.record_completion(request))
        page.on("framenavigated", self._record_navigation)
        page.on("popup", _close_page)
        if use_devtools:
            devtools = await page.context.new_cdp_session(page)
            self._evaluate = DevtoolsEvaluator(page, devtools).evaluate
            intercept = intercept_with_devtools(devtools, self._handle_request)
        else:
            intercept = intercept_with_routes(page, self._handle_request)
        await asyncio.gather(intercept, page.route_web_socket("**/*", self._handle_websocket))

    async def load_document(self, result: RenderResult, deadline: RenderDeadline) -> None:
        """Start to render `result.job` with a full page load."""
        url = result.job.url
        self._cancel_requests()
        self.memory_cost += _LOAD_COST
        if "#" in url and _is_same_document(self.page.url, url):
            # Otherwise the browser would only scroll.
            await self.page.goto("about:blank")
        self.is_document_served, self._is_unloading = False, True
        self._start_render(result, deadline)
        await self.page.goto(url, wait_until="commit", timeout=0)

    async def change_route(self, result: RenderResult, deadline: RenderDeadline) -> None:
        """Start to render `result.job` inside the loaded app, through the History API."""
        self.memory_cost += _ROUTE_CHANGE_COST
        self.is_document_served = True
        self._start_render(result, deadline)
        await self._evaluate(f"__crawlers.changeRoute({json.dumps(result.job.url)})")

    async def wait_until_idle(self) -> DomSnapshot:
        """Return a snapshot once the network and the DOM are idle, or the page redirects."""
        network, result, event_count = self.network, self._result, None
        assert result
        while not result.redirect_url:
            await network.wait_until_idle()
            min_idle_ms = None
            if event_count != network.event_count:
                min_idle_ms = _SCRIPT_COMPILE_MS if network.last_resource_type == "script" else 0
            arguments = json.dumps([min_idle_ms, bool(result.job.app_id), self._polling_timers])
            event_count = network.event_count
            snapshot_json = await self._try_evaluate(f"__crawlers.waitUntilIdle(...{arguments})")
            if snapshot_json is None or event_count != network.event_count or network.is_busy:
                continue
            snapshot = _parse_snapshot(snapshot_json)
            timers = dict.fromkeys(snapshot.polling_timers + self._polling_timers)
            self._polling_timers[:] = [*timers][:_MAX_POLLING_TIMERS]
            if not snapshot.is_loading or result.redirect_url:
                return snapshot
            while network.list_pending_urls() and event_count == network.event_count:
                await network.wait_for_change()
            if event_count == network.event_count:
                has_changed = await self._try_evaluate("__crawlers.waitForChange()")
                if has_changed is False and event_count == network.event_count:
                    return snapshot
        return await self.take_snapshot()

    async def take_snapshot(self) -> DomSnapshot:
        return _parse_snapshot(await self._evaluate("__crawlers.takeSnapshot(true)"))

    async def scroll_down(self) -> bool:
        """Scroll the page and its panes, and return whether anything moved."""
        self.network.reset_polling_detection()
        return bool(await self._try_evaluate("__crawlers.scrollDown()"))

    def record_js_error(self, event: WebError) -> None:
        if self._result and not self._is_unloading:
            error, location = event.error, event.location
            message = f"{error.name}: {error.message}" if error.name else error.message
            line = location["line"] + 1 if location["url"] else None
            self._result.add_js_error(message, location["url"] or None, line)

    def end_render(self) -> None:
        """Reset the navigation flags. Pending requests are cancelled, unless an app is loaded."""
        self._result, self.is_document_served = None, False
        self.action_phase, self._reload_count = ActionPhase.NOT_STARTED, 0
        if not self.app_id:
            self._cancel_requests()

    async def close(self) -> None:
        self.app_id = None
        self.end_render()
        await _close_page(self.page)

    def _start_render(self, result: RenderResult, deadline: RenderDeadline) -> None:
        self._result, self._deadline = result, deadline
        self.network = NetworkIdleTracker(
            self._request_timeout, self._long_polls, deadline.get_time
        )

    async def _try_evaluate(self, expression: str) -> Any:
        """Return None if the page navigated during the call."""
        try:
            return await self._evaluate(expression)
        except Error as error:
            if not any(text in error.message for text in _NAVIGATION_ERRORS):
                raise
        return None

    def _record_navigation(self, frame: Frame) -> None:
        # Until the new document is committed, errors belong to the previous one.
        if frame.parent_frame is None and self.is_document_served:
            self._is_unloading = False

    def _record_request(self, request: Request) -> None:
        body = request.post_data_buffer if request.method != "GET" else None
        # The end of a blob's load is not always reported.
        if request.url.startswith(HTTP_PREFIXES):
            self.network.record_request(request, request.url, request.resource_type, body or b"")

    async def _handle_request(self, request: BrowserRequest) -> BrowserResponse | None:
        result = self._result
        # Until the new document is requested, requests belong to the previous one.
        if result is None or not (self.is_document_served or request.is_navigation):
            return BrowserResponse(204) if request.is_navigation else None
        if request.is_navigation and (response := self._handle_navigation(request, result)):
            return response
        request.action_phase = self.action_phase
        task = self._start_task(self._proxy.fetch_response(request, result, self._deadline))
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    def _handle_navigation(
        self, request: BrowserRequest, result: RenderResult
    ) -> BrowserResponse | None:
        """Return the job's document, a 204 that cancels the navigation, or None to fetch it."""
        if not self.is_document_served:
            self.is_document_served = True
            return BrowserResponse.from_document(result.job.document)
        if self.action_phase != ActionPhase.NOT_STARTED:
            return None
        if _is_same_document(request.url, result.job.url):
            self._reload_count += 1
            return None if self._reload_count <= _MAX_RELOADS else BrowserResponse(204)
        if request.method == "GET":
            result.redirect_url = result.redirect_url or request.url
        return BrowserResponse(204)

    async def _handle_websocket(self, route: WebSocketRoute) -> None:
        if result := self._result:
            self._start_task(
                relay_websocket(route, self._proxy, result, self.action_phase, lambda: self.network)
            )

    def _start_task[T](self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._request_tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._request_tasks.discard)
        return task

    def _cancel_requests(self) -> None:
        for task in self._request_tasks:
            task.cancel()


def _is_same_document(url: str, other_url: str) -> bool:
    return url.partition("#")[0] == other_url.partition("#")[0]


def _parse_snapshot(snapshot_json: Any) -> DomSnapshot:
    try:
        return DomSnapshot.model_validate_json(snapshot_json)
    except ValidationError:
        raise Error("the page's scripts corrupted the DOM snapshot") from None


async def _close_page(page: Page) -> None:
    with suppress(Exception):
        await asyncio.wait_for(page.close(), _CLOSE_TIMEOUT)
