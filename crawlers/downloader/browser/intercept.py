"""Intercepts a tab's requests, and serves them from a handler."""

from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from html import escape
from http.client import responses as STATUS_PHRASES
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page, Route

from crawlers.downloader.browser.messages import BrowserRequest, BrowserResponse
from crawlers.frontier.redirect_loops import MAX_REDIRECTS
from crawlers.parsing.urls.resolve import get_origin, resolve_url

type RequestHandler = Callable[[BrowserRequest], Awaitable[BrowserResponse | None]]
"""Returns None to fail the request, as a network error would."""

_CLOSED_ERRORS = (Error, RuntimeError, OSError)
"""Playwright raises the first for a closed page, and uvloop the others for a dead driver."""


async def intercept_with_devtools(devtools: CDPSession, handler: RequestHandler) -> None:
    """For Chromium. Unlike Playwright's routes, this reports redirects and keeps the cache on."""
    main_frame_id = await _get_main_frame_id(devtools)
    devtools.on("Fetch.requestPaused", partial(_serve_request, devtools, handler, main_frame_id))
    await devtools.send("Fetch.enable")


class BrowserInterceptor:
    """For Chromium. It receives a page's requests after Playwright's routes have continued them.

    A page's own DevTools session comes before the routes, so that only identifies the frames.
    """

    def __init__(self, devtools: CDPSession) -> None:
        self._devtools = devtools
        self._handlers_by_frame: dict[str, tuple[RequestHandler, str]] = {}

    @classmethod
    async def attach(cls, browser: Browser) -> Self:
        interceptor = cls(devtools := await browser.new_browser_cdp_session())
        devtools.on("Fetch.requestPaused", interceptor._handle_event)
        await devtools.send("Fetch.enable")
        return interceptor

    async def add_page(self, page: Page, handler: RequestHandler) -> None:
        devtools = await page.context.new_cdp_session(page)
        main_frame_id, frame_ids = await _get_main_frame_id(devtools), set[str]()

        async def add_frame(event: dict[str, Any]) -> None:
            frame_ids.add(event["frameId"])
            self._handlers_by_frame[event["frameId"]] = handler, main_frame_id
            await _continue_request(devtools, event)

        def remove_frames(_: Page) -> None:
            for frame_id in frame_ids:
                self._handlers_by_frame.pop(frame_id, None)

        page.on("close", remove_frames)
        devtools.on("Fetch.requestPaused", add_frame)
        await devtools.send("Fetch.enable")

    async def _handle_event(self, event: dict[str, Any]) -> None:
        if arguments := self._handlers_by_frame.get(event["frameId"]):
            await _serve_request(self._devtools, *arguments, event)
        else:
            # It is from a popup, which is offline, or from another client of a remote browser.
            await _continue_request(self._devtools, event)


async def _get_main_frame_id(devtools: CDPSession) -> str:
    return str((await devtools.send("Page.getFrameTree"))["frameTree"]["frame"]["id"])


async def _continue_request(devtools: CDPSession, event: dict[str, Any]) -> None:
    # A driver that dies during the call raises a bare Exception.
    with suppress(Exception):
        await devtools.send("Fetch.continueRequest", {"requestId": event["requestId"]})


async def _serve_request(
    devtools: CDPSession, handler: RequestHandler, main_frame_id: str, event: dict[str, Any]
) -> None:
    fields, resource_type = event["request"], event["resourceType"].lower()
    is_document, body_parts = resource_type == "document", fields.get("postDataEntries", ())
    request = BrowserRequest(
        fields["url"] + (fields.get("urlFragment", "") if is_document else ""),
        resource_type,
        {name.lower(): value for name, value in fields["headers"].items()},
        fields["method"],
        b"".join(b64decode(part.get("bytes", "")) for part in body_parts),
        is_navigation=is_document and event["frameId"] == main_frame_id,
    )
    parameters = {"requestId": event["requestId"]}
    with suppress(*_CLOSED_ERRORS):
        if response := await handler(request):
            headers = [{"name": name, "value": value} for name, value in response.headers]
            phrase = STATUS_PHRASES.get(response.status, "Unknown")
            parameters |= {"responseCode": response.status, "responsePhrase": phrase}
            parameters |= {"responseHeaders": headers, "body": response.base64_body}
            # A driver that dies during the call raises a bare Exception.
            with suppress(Exception):
                await devtools.send("Fetch.fulfillRequest", parameters)
                return
        await devtools.send("Fetch.failRequest", parameters | {"errorReason": "Failed"})


async def intercept_with_routes(page: Page, handler: RequestHandler) -> None:
    """For other browsers. They follow redirects without interception, so they are served none."""

    async def handle_route(route: Route) -> None:
        original = route.request
        with suppress(*_CLOSED_ERRORS):
            request = BrowserRequest(
                original.url,
                original.resource_type,
                await original.all_headers(),
                original.method,
                original.post_data_buffer or b"",
                original.is_navigation_request() and original.frame == page.main_frame,
            )
            if not (response := await _follow_redirects(request, handler)):
                await route.abort("failed")
                return
            # Playwright allows every origin if this header is absent.
            headers = {"access-control-allow-origin": "https://none.invalid"}
            headers |= response.headers
            if cookies := [value for name, value in response.headers if name == "set-cookie"]:
                headers["set-cookie"] = "\n".join(cookies)
            await route.fulfill(status=response.status, headers=headers, body=response.body)

    await page.route("**/*", handle_route)


async def _follow_redirects(
    request: BrowserRequest, handler: RequestHandler
) -> BrowserResponse | None:
    """Unlike `SubrequestClient.follow_redirects`, pass each hop through the tab and its filter."""
    for _ in range(MAX_REDIRECTS):
        response = await handler(request)
        if not response or not 300 <= response.status < 400 or response.status == 304:
            return response
        if not (target := resolve_url(request.url, dict(response.headers).get("location", "//"))):
            break
        if request.resource_type == "document":
            body = f'<meta http-equiv="refresh" content="0;url={escape(target)}">'.encode()
            return BrowserResponse(200, [*response.headers, ("content-type", "text/html")], body)
        headers = request.headers if target.startswith(get_origin(request.url) + "/") else {}
        request = replace(request, url=target, headers=headers)
        if response.status not in (307, 308):
            request.method, request.body = "GET", b""
    return None
