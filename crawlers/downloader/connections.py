"""Applies Scrapy's connection settings, and reads the properties of a response's connection."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from ssl import SSLError
from typing import Any, Self

import aiohttp
from scrapy.settings import BaseSettings

from crawlers.errors import UsageError

_TLS_SETTINGS = (
    "DOWNLOAD_TLS_MIN_VERSION",
    "DOWNLOAD_TLS_MAX_VERSION",
    "DOWNLOADER_CLIENT_TLS_CIPHERS",
)

_parse_address = lru_cache(maxsize=1024)(ip_address)


def build_connector_arguments(settings: BaseSettings) -> dict[str, Any]:
    """Return the arguments of a `TCPConnector`. Raises UsageError for an invalid setting."""
    arguments: dict[str, Any] = {
        "limit": 0,
        "use_dns_cache": settings.getbool("DNSCACHE_ENABLED"),
        "ttl_dns_cache": 300,
        "ssl": settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES"),
    }
    if any(map(settings.getpriority, _TLS_SETTINGS)):
        from scrapy.utils._ssl import _make_ssl_context

        try:
            arguments["ssl"] = _make_ssl_context(settings)
        except SSLError:
            raise UsageError(
                "DOWNLOADER_CLIENT_TLS_CIPHERS selects no cipher of OpenSSL."
            ) from None
        except ValueError as error:
            raise UsageError(f"{error}. Give a version such as TLSv1.2.") from None
    if address := settings["DOWNLOAD_BIND_ADDRESS"]:
        arguments["local_addr"] = (address, 0) if isinstance(address, str) else tuple(address)
    if settings.getpriority("CONNECTION_KEEPALIVE_TIMEOUT"):
        timeout = settings.getfloat("CONNECTION_KEEPALIVE_TIMEOUT")
        arguments |= {"keepalive_timeout": timeout or None, "force_close": not timeout}
    return arguments


class PeerResponse(aiohttp.ClientResponse):
    """Keeps the peer's address and certificate, as `start` may release the connection."""

    ip_address: IPv4Address | IPv6Address | None = None
    certificate: bytes | None = None
    """In DER."""

    async def start(self, connection: aiohttp.connector.Connection) -> Self:
        if (transport := connection.transport) and not transport.is_closing():
            if isinstance(peer := transport.get_extra_info("peername"), tuple):
                self.ip_address = _parse_address(peer[0])
            if tls := transport.get_extra_info("ssl_object"):
                self.certificate = tls.getpeercert(binary_form=True)
        await super().start(connection)
        return self
