"""Lets a spider be tested without a network."""

import asyncio
import json
import shutil
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import aiohttp
from aiohttp import web
from scrapy import Request
from scrapy.http import Response

from crawlers.api.environment import settings_overrides
from crawlers.handlers import HttpDownloadHandler
from crawlers.parsing.urls.resolve import parse_user_url

_SCHEME_HEADER = "X-Fake-Scheme"


@dataclass
class FakeResponse:
    """A response of `fake_site`. `json`, if it is given, replaces `body`."""

    body: str | bytes = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    json: Any = None


type FakePage = str | bytes | Mapping[str, Any] | FakeResponse | Response


class fake_site:
    """In its `with` block, `crawl` and `acrawl` reach these pages and nothing else.

    A key is a URL, or a path on any host. A value is HTML, a FakeResponse or a dict of its fields,
    a Scrapy response, or a function of the request that returns one of these. Any other URL is a
    404. Crawls are stored in a temporary directory.
    """

    def __init__(self, pages: Mapping[str, FakePage | Callable[[Request], FakePage]]) -> None:
        self._pages = {
            url if url[:1] == "/" else parse_user_url(url): page for url, page in pages.items()
        }
        self.requests: list[Request] = []
        """Those that the site received, in order."""
        self._error: Exception | None = None
        self.directory = mkdtemp(prefix="crawlers-")
        weakref.finalize(self, shutil.rmtree, self.directory, ignore_errors=True)
        handler = type("FakeDownloadHandler", (_FakeDownloadHandler,), {"site": self})
        self._settings = {
            "CRAWLS_DIR": self.directory,
            "MONGO_URI": "",
            "REDIS_URL": "",
            "DOWNLOAD_HANDLERS": {"http": handler, "https": handler},
            "DOWNLOADER_MIDDLEWARES": {
                "crawlers.middlewares.addresses.PrivateAddressMiddleware": None
            },
        }

    def __enter__(self) -> Self:
        settings_overrides.append(self._settings)
        return self

    def __exit__(self, *_: object) -> None:
        settings_overrides.remove(self._settings)
        if error := self._error:
            self._error = None
            raise error

    async def _handle_request(self, received: web.BaseRequest) -> web.Response:
        headers, path = received.headers.copy(), received.raw_path
        url = f"{headers.pop(_SCHEME_HEADER)}://{received.host}{path}"
        request = Request(url, None, received.method, [*headers.items()], await received.read())
        self.requests.append(request)
        keys = (url, path, url.partition("?")[0], path.partition("?")[0])
        page = next((self._pages[key] for key in keys if key in self._pages), {"status": 404})
        try:
            return _build_response(page(request) if callable(page) else page)
        except Exception as error:
            self._error = self._error or error
            return web.Response(status=400)


def _build_response(page: FakePage) -> web.Response:
    if isinstance(page, Response):
        page = FakeResponse(page.body, page.status, dict(page.headers.to_tuple_list()))
    elif isinstance(page, str | bytes):
        page = FakeResponse(page)
    elif not isinstance(page, FakeResponse):
        page = FakeResponse(**page)
    body = page.body if page.json is None else json.dumps(page.json)
    media_type = "text/html" if page.json is None else "application/json"
    if isinstance(body, str):
        body, media_type = body.encode(), f"{media_type}; charset=utf-8"
    response = web.Response(status=page.status, headers=page.headers, body=body)
    response.headers.setdefault("Content-Type", media_type)
    return response


class _FakeDownloadHandler(HttpDownloadHandler):
    """The real handler, whose every connection goes to a server on a Unix socket."""

    site: fake_site
    _server_task: asyncio.Task[web.ServerRunner] | None = None

    async def download_request(self, request: Request) -> Response:
        self._server_task = self._server_task or asyncio.create_task(self._start_server())
        await self._server_task
        request.headers[_SCHEME_HEADER], request.meta["proxy"] = request.url.partition(":")[0], None
        try:
            return await super().download_request(request)
        finally:
            del request.headers[_SCHEME_HEADER], request.meta["proxy"]

    async def close(self) -> None:
        await super().close()
        if self._server_task:
            await (await self._server_task).cleanup()

    def _create_connector(self) -> aiohttp.BaseConnector:
        self._socket_path = str(Path(self.site.directory, f"{id(self):x}.socket"))
        return aiohttp.UnixConnector(self._socket_path, limit=0)

    async def _start_server(self) -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(self.site._handle_request, access_log=None))
        await runner.setup()
        await web.UnixSite(runner, self._socket_path).start()
        return runner
