"""Step 3 of a URL's path: the download handler for http and https, on aiohttp.

Unlike Scrapy's own, it limits a body's size as it is decompressed, keeps the status of a response
whose body fails, and can leave an unneeded body unread.
"""

import asyncio
import logging
import sys
from collections.abc import Sequence
from functools import cached_property
from time import monotonic
from typing import Any, Self, cast

import aiohttp
from scrapy import Request, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response, TextResponse
from yarl import URL

from crawlers.addon import get_addon
from crawlers.compat.scrapy_names import check_meta
from crawlers.downloader.connections import PeerResponse, build_connector_arguments
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import (
    FetchError,
    RequestRescheduled,
    RequestSkipped,
    classify_error,
)
from crawlers.downloader.proxies import PROXY_AUTHORIZATION, ProxySelector
from crawlers.downloader.proxy_connector import RoutingConnector
from crawlers.downloader.resolver import (
    PrivateAddressError,
    PublicAddressResolver,
    allows_private_addresses,
)
from crawlers.downloader.responses import ResponseReader, get_markup, get_response_media_type
from crawlers.downloader.stats import DownloadStats, needs_download_stats
from crawlers.downloader.transfer import BodyTransfer, has_receivers
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.limits import LimitExceededError
from crawlers.parsing.sandbox import check_css, check_html
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.shared_state import SharedState

logger = logging.getLogger(__name__)

_CONNECT_ERRORS = (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError)


class HttpDownloadHandler(BaseDownloadHandler):
    """Sends one request. It follows no redirect and keeps no cookie."""

    lazy = True

    def __init__(self, crawler: Crawler, options: CrawlOptions, state: SharedState) -> None:
        super().__init__(crawler)
        settings = crawler.settings
        self._options, self._state = options, state
        self._timeout = settings.getfloat("DOWNLOAD_TIMEOUT")
        self._max_size = settings.getint("DOWNLOAD_MAXSIZE")
        self._warn_size = settings.getint("DOWNLOAD_WARNSIZE")
        self._fails_on_data_loss = settings.getbool("DOWNLOAD_FAIL_ON_DATALOSS")
        self._decodes_bodies = settings.getbool("COMPRESSION_ENABLED")
        self._stats = DownloadStats(crawler.stats, is_enabled=needs_download_stats(crawler))
        self._proxies = ProxySelector(options.proxy, settings)
        self._reads_scripts = options.render != "never"
        defaults = {"User-Agent": settings["USER_AGENT"], **settings["DEFAULT_REQUEST_HEADERS"]}
        headers = [(name, value) for name, value in defaults.items() if value]
        self._default_proxy_headers = _pop_proxy_headers(headers)
        omitted_headers = [] if self._decodes_bodies else ["Accept-Encoding"]
        omitted_headers += (
            [] if any(name.title() == "Accept" for name, _ in headers) else ["Accept"]
        )
        self._http_client = aiohttp.ClientSession(
            connector=self._create_connector(),
            headers=headers,
            skip_auto_headers=omitted_headers,
            response_class=PeerResponse,
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            max_line_size=65_536,
            max_field_size=65_536,
            max_headers=500,
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        return cls(crawler, addon.options, addon.state)

    async def download_request(self, request: Request) -> Response:
        """Raises FetchError, RequestSkipped, StopDownload or, if cancelled, RequestRescheduled."""
        context = get_context(request)
        check_meta(request.meta)
        self._stats.count_request(request)
        try:
            response = await self._send_request(request, context)
        except Exception as error:
            if not isinstance(error, IgnoreRequest):
                self._stats.count_exception(error)
            raise
        media_type = get_response_media_type(response)
        # An image that the browser requested has no record, so its links are not read.
        may_be_parsed = context.lease or isinstance(response, HtmlResponse)
        try:
            if may_be_parsed and (markup := get_markup(response, media_type)):
                encoding = getattr(response, "encoding", "utf-8")
                if document := await check_html(
                    markup, response.url, encoding, scripts=self._reads_scripts
                ):
                    context.parsed_body = response.body, document
            elif media_type == "text/css" and isinstance(response, TextResponse):
                await check_css(response.text, response.url)
        except LimitExceededError as error:
            context.set_body_size(len(response.body))
            bodiless = Response(response.url, response.status, response.headers, request=request)
            raise FetchError(ErrorCode.TOO_LARGE, str(error), bodiless) from None
        return response

    async def close(self) -> None:
        self._stats.publish_counts()
        await self._websocket_client.close()
        await self._http_client.close()

    def _create_connector(self) -> aiohttp.BaseConnector:
        return RoutingConnector(
            resolver=PublicAddressResolver(self._may_be_private),
            **build_connector_arguments(self.crawler.settings),
        )

    def _may_be_private(self, host: str) -> bool:
        return allows_private_addresses(self._options, self._state)

    async def _send_request(self, request: Request, context: RequestContext) -> Response:
        meta, cancellation, reader = request.meta, context.cancellation, None
        timeout = meta.get("download_timeout", self._timeout)
        started_at = monotonic()
        try:
            async with asyncio.timeout(timeout) as deadline:
                if cancellation:
                    cancellation.active_timeout = deadline
                url = _build_url(request.url, context.secret_query)
                arguments = self._build_header_arguments(request, context)
                if context.websocket_protocols is not None:
                    context.websocket = await self._websocket_client.ws_connect(
                        url, protocols=context.websocket_protocols, **arguments
                    )
                    return Response(request.url, status=101, request=request)
                async with self._http_client.request(
                    request.method,
                    url,
                    data=request.body or None,
                    allow_redirects=False,
                    skip_auto_headers=None if request.method == "GET" else ["Content-Type"],
                    middlewares=_list_header_filters(request),
                    **arguments,
                ) as raw_response:
                    meta["download_latency"] = monotonic() - started_at
                    transfer = self._open_transfer(request, context, raw_response)
                    reader = ResponseReader(
                        request,
                        context,
                        cast("PeerResponse", raw_response),
                        transfer,
                        decodes_body=self._decodes_bodies,
                    )
                    max_size = meta.get("download_maxsize", self._max_size) or sys.maxsize
                    if sink := await reader.open_sink():
                        response = await reader.stream_response(sink, max_size, deadline, timeout)
                    else:
                        response = await reader.read_response(max_size)
                    if transfer and transfer.stop and transfer.stop.fail:
                        transfer.stop.response = response
                        raise transfer.stop
                    self._report_response(request, context, raw_response, len(response.body))
                    return response
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if cancellation and cancellation.is_cancelled:
                raise RequestRescheduled from None
            if isinstance(cause := getattr(error, "os_error", None), PrivateAddressError):
                raise RequestSkipped(SkipReason.PRIVATE, str(cause)) from None
            bodiless = reader.build_response() if reader else None
            is_unsent = isinstance(error, _CONNECT_ERRORS)
            raise FetchError(
                *classify_error(error, timeout), bodiless, is_unsent=is_unsent
            ) from None
        finally:
            context.elapsed_seconds = monotonic() - started_at
            if cancellation:
                cancellation.active_timeout = None

    def _open_transfer(
        self, request: Request, context: RequestContext, raw_response: aiohttp.ClientResponse
    ) -> BodyTransfer | None:
        """Return None if only a complete body is accepted, and no signal handler observes it."""
        crawler = self.crawler
        is_strict = request.meta.get("download_fail_on_dataloss", self._fails_on_data_loss)
        is_needed = (
            not is_strict
            or has_receivers(crawler, signals.headers_received)
            or has_receivers(crawler, signals.bytes_received)
        )
        # A probe and the browser's requests are not the spider's, and need their whole response.
        if not is_needed or context.is_probe or context.cancellation:
            return None
        return BodyTransfer(crawler, request, raw_response.content, allows_data_loss=not is_strict)

    def _report_response(
        self,
        request: Request,
        context: RequestContext,
        raw_response: aiohttp.ClientResponse,
        body_size: int,
    ) -> None:
        self._stats.count_response(request, raw_response)
        if context.content_encoding:
            self._stats.count_decoded_body(context.body_size or body_size)
        meta = request.meta
        default_size = 0 if "download_maxsize" in meta else self._warn_size
        if 0 < (warn_size := meta.get("download_warnsize", default_size)) < body_size:
            message = "%s has %d bytes, which is over the download warn size of %d."
            logger.warning(message, request.url, body_size, warn_size)

    def _build_header_arguments(self, request: Request, context: RequestContext) -> dict[str, Any]:
        """Return aiohttp's arguments, such that only the proxy receives Proxy-Authorization."""
        headers = _list_headers(request, context)
        proxy_headers = _pop_proxy_headers(headers) or self._default_proxy_headers
        if not (proxy := self._proxies.select_proxy(request.url, request.meta)):
            return {"headers": headers}
        return {"headers": headers, **self._proxies.build_arguments(proxy, proxy_headers)}

    @cached_property
    def _websocket_client(self) -> aiohttp.ClientSession:
        """A client that rejects redirects, which `ws_connect` would follow past the middlewares."""

        async def reject_redirect(*_: object) -> None:
            raise aiohttp.ClientConnectionError

        trace_config = aiohttp.TraceConfig()
        trace_config.on_request_redirect.append(reject_redirect)
        return aiohttp.ClientSession(
            connector=self._http_client.connector,
            connector_owner=False,
            headers=self._http_client.headers,
            cookie_jar=self._http_client.cookie_jar,
            trace_configs=[trace_config],
        )


def _build_url(request_url: str, secret_query: str) -> URL:
    url = request_url.partition("#")[0]
    if secret_query:
        url += ("&" if "?" in url else "?") + secret_query
    parsed = URL(url, encoded=True)
    if url.endswith("?") and not parsed.raw_query_string:
        # yarl drops an empty query, which a browser sends.
        return parsed.with_path(parsed.raw_path + "?", encoded=True)
    return parsed


def _list_headers(request: Request, context: RequestContext) -> list[tuple[str, str]]:
    headers = request.headers.to_tuple_list() if request.headers else []
    if secret_headers := context.secret_headers:
        other_headers = (header for header in headers if header[0].title() not in secret_headers)
        return [*other_headers, *secret_headers.items()]
    return headers


def _list_header_filters(request: Request) -> Sequence[aiohttp.ClientMiddlewareType]:
    """Remove the headers that `request` sets to None, which the client would add by default."""
    names = [name.decode() for name, values in dict.items(request.headers) if not values]
    if request.method == "DELETE" and not request.body:
        # RFC 9110, section 8.6: no Content-Length where the method anticipates no content.
        names.append("Content-Length")
    if not names:
        return ()

    async def remove_headers(
        sent: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        for name in names:
            sent.headers.popall(name, None)
        return await send(sent)

    return (remove_headers,)


def _pop_proxy_headers(headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    proxy_headers = [header for header in headers if header[0].title() == PROXY_AUTHORIZATION]
    for header in proxy_headers:
        headers.remove(header)
    return proxy_headers
