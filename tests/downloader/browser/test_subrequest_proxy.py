import asyncio
import gc
from unittest.mock import Mock

import pytest
from scrapy.http import HtmlResponse, Response

from crawlers.downloader.browser.messages import BrowserRequest
from crawlers.downloader.browser.render_job import RenderDeadline, RenderJob, RenderResult
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import RequestRescheduled

PAGE_URL, SCRIPT_URL = "http://site.test/", "http://site.test/app.js"


class StubClient:
    """Every download blocks until `outcome` is resolved."""

    is_running = True

    def __init__(self):
        self.tokens, self.outcome = [], asyncio.Future()

    async def download(self, request):
        self.tokens.append(get_context(request).cancellation)
        return await self.outcome


def build_proxy(client):
    request_filter = Mock(**{"is_ignored.return_value": False})
    return SubrequestProxy(client, request_filter, scope=Mock(), credentials=Mock())


async def start_request(proxy, resource_type):
    result = RenderResult(RenderJob(PAGE_URL, HtmlResponse(PAGE_URL)))
    request = BrowserRequest(SCRIPT_URL, resource_type, {})
    task = asyncio.create_task(
        proxy.open_websocket(request, result, [])
        if resource_type == "websocket"
        else proxy.fetch_response(request, result, RenderDeadline())
    )
    await run_ready_tasks()
    return task


async def run_ready_tasks():
    for _ in range(5):
        await asyncio.sleep(0)


@pytest.mark.parametrize("resource_type", ["script", "fetch", "websocket"])
def test_a_download_that_fails_after_its_waiter_is_cancelled_logs_nothing(resource_type, caplog):
    async def run_scenario():
        client = StubClient()
        (await start_request(build_proxy(client), resource_type)).cancel()
        await run_ready_tasks()
        assert [token.is_cancelled for token in client.tokens] == [True]
        client.outcome.set_exception(RequestRescheduled())
        await run_ready_tasks()

    asyncio.run(run_scenario())
    gc.collect()
    assert caplog.messages == []


def test_a_shared_download_survives_a_cancelled_waiter_and_is_cached():
    async def run_scenario():
        proxy = build_proxy(client := StubClient())
        first, second = await start_request(proxy, "script"), await start_request(proxy, "script")
        first.cancel()
        await run_ready_tasks()
        client.outcome.set_result(Response(SCRIPT_URL, body=b"code"))
        third = await start_request(proxy, "script")
        assert (await second).body == (await third).body == b"code"
        assert [token.is_cancelled for token in client.tokens] == [False]

    asyncio.run(run_scenario())
