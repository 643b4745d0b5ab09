"""Relays a page's WebSockets, over which some apps load their content."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp
from playwright.async_api import Error, WebSocketRoute

from crawlers.downloader.browser.messages import ActionPhase, BrowserRequest
from crawlers.downloader.browser.network_idle import NetworkIdleTracker
from crawlers.downloader.browser.render_job import RenderResult
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.parsing.urls.resolve import get_origin

_RESPONSE_TIMEOUT, _NEXT_MESSAGE_TIMEOUT = 1.0, 0.2
"""Seconds for which the page counts as busy after it sends a message, and after it receives one."""
_CLOSE_TIMEOUT = 0.2


async def relay_websocket(
    route: WebSocketRoute,
    proxy: SubrequestProxy,
    result: RenderResult,
    action_phase: ActionPhase,
    get_tracker: Callable[[], NetworkIdleTracker],
) -> None:
    """Relay messages until the socket closes. Cancelling the call closes the socket."""
    url, headers = "http" + route.url.removeprefix("ws"), {"origin": get_origin(result.job.url)}
    request = BrowserRequest(url, "websocket", headers, action_phase=action_phase)
    outgoing: asyncio.Queue[str | bytes | None] = asyncio.Queue()
    route.on_message(outgoing.put_nowait)
    route.on_close(lambda *_: outgoing.put_nowait(None))
    get_tracker().record_request(url, url, request.resource_type)
    socket = await proxy.open_websocket(request, result, route.protocols)
    get_tracker().record_completion(url)
    if socket is not None:
        get_tracker().expect_message(route, _RESPONSE_TIMEOUT)

        async def send_messages() -> None:
            with suppress(aiohttp.ClientError):
                while (data := await outgoing.get()) is not None:
                    get_tracker().expect_message(route, _RESPONSE_TIMEOUT)
                    is_text = isinstance(data, str)
                    await (socket.send_str if is_text else socket.send_bytes)(data)  # type: ignore[arg-type]
                await socket.close()

        send_task = asyncio.create_task(send_messages())
        try:
            async for message in socket:
                if isinstance(message.data, str | bytes):
                    get_tracker().expect_message(route, _NEXT_MESSAGE_TIMEOUT)
                    route.send(message.data)
        finally:
            send_task.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(socket.close(), _CLOSE_TIMEOUT)
    with suppress(Error):
        await route.close()
