"""Opens connections through HTTP and SOCKS5 proxies."""

import socket
from base64 import b64decode
from collections.abc import Coroutine
from typing import Any

import aiohttp
from aiohttp import ClientRequest
from aiohttp.abc import AbstractResolver
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from crawlers.downloader.failures import FetchError
from crawlers.downloader.http_protocol import LenientConnector
from crawlers.downloader.proxies import PROXY_AUTHORIZATION
from crawlers.downloader.resolver import PublicAddressResolver
from crawlers.items import ErrorCode


class RoutingConnector(LenientConnector):
    """Connects directly with `resolver`, and passes requests with a proxy to a second connector.

    A proxy may have a private address. With its own resolver and DNS cache, that does not make
    its host reachable for direct requests.
    """

    def __init__(self, resolver: AbstractResolver | None = None, **arguments: Any) -> None:
        super().__init__(resolver=resolver, **arguments)
        self._proxy_connector = _ProxyConnector(
            resolver=PublicAddressResolver(lambda _: True), **arguments
        )

    def connect(
        self, req: ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> Coroutine[Any, Any, Connection]:
        if req.proxy:
            return self._proxy_connector.connect(req, traces, timeout)
        return super().connect(req, traces, timeout)

    async def close(self, **arguments: Any) -> None:
        await self._proxy_connector.close(**arguments)
        await super().close(**arguments)


class _ProxyConnector(LenientConnector):
    async def connect(
        self, req: ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        # aiohttp adds the session's default headers, which may hold the site's credentials.
        proxy_headers = {
            name: value
            for name, value in (req.proxy_headers or {}).items()
            if name.title() in (PROXY_AUTHORIZATION, "User-Agent")
        }
        req.update_proxy(req.proxy, None, proxy_headers)
        authorization = _get_authorization(req)
        try:
            connection = await super().connect(req, traces, timeout)
        except aiohttp.ClientConnectorDNSError as error:
            raise aiohttp.ClientProxyConnectionError(req.connection_key, error.os_error) from None
        if _needs_own_tunnel(req):
            # The pool's key has the proxy. The request is now written as on a direct connection.
            req.proxy = None
            # aiohttp derives this header from the proxy's URL when it reuses a connection.
            req.headers.pop(PROXY_AUTHORIZATION, None)
        elif authorization and not req.is_ssl():
            # aiohttp sends `proxy_headers` with CONNECT only. Without TLS, the proxy reads `req`.
            req.headers[PROXY_AUTHORIZATION] = authorization
        return connection

    async def _create_connection(
        self, req: ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> ResponseHandler:
        if not (req.proxy and _needs_own_tunnel(req)):
            return await super()._create_connection(req, traces, timeout)
        ssl_context = self._get_ssl_context(req)
        _, protocol = await self._wrap_existing_connection(
            self._factory,
            sock=await _open_tunnel(req, req.proxy),
            ssl=ssl_context,
            server_hostname=req.host.rstrip(".") if ssl_context else None,
            req=req,
            timeout=timeout,
        )
        return protocol


def _get_authorization(request: ClientRequest) -> str:
    return request.proxy_headers.get(PROXY_AUTHORIZATION, "") if request.proxy_headers else ""


def _needs_own_tunnel(request: ClientRequest) -> bool:
    """aiohttp has no SOCKS, and sends no CONNECT for a WebSocket without TLS, as browsers do."""
    scheme = request.proxy.scheme if request.proxy else ""
    if scheme != "http":
        return scheme.startswith("socks")
    is_plain_websocket = "Sec-WebSocket-Key" in request.headers and not request.is_ssl()
    return is_plain_websocket and _get_authorization(request).partition(" ")[0] in ("", "Basic")


async def _open_tunnel(request: ClientRequest, proxy: URL) -> socket.socket:
    """Return a socket that is connected to the host of `request`, which `proxy` resolves."""
    from python_socks import ProxyConnectionError, ProxyError, ProxyTimeoutError, ProxyType
    from python_socks.async_.asyncio import Proxy

    proxy_type, user, password = ProxyType.SOCKS5, proxy.user, proxy.password
    if proxy.scheme == "http":
        proxy_type = ProxyType.HTTP
        login = b64decode(_get_authorization(request).removeprefix("Basic "))
        user, _, password = login.decode("latin-1").partition(":")
    client = Proxy(proxy_type, proxy.raw_host or "", proxy.port or 1080, user, password, rdns=True)
    try:
        return await client.connect(request.host, request.port or 0)
    except (ProxyConnectionError, ProxyTimeoutError) as error:
        raise aiohttp.ClientProxyConnectionError(request.connection_key, error) from None
    except ProxyError as error:
        detail = f"the proxy refused the connection: {error}"
        raise FetchError(ErrorCode.CONNECTION, detail, is_unsent=True) from None
