"""Selects the proxy of a request: `meta["proxy"]`, else the option, else the environment's."""

from collections.abc import Mapping
from contextvars import ContextVar
from functools import lru_cache
from types import MappingProxyType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from scrapy.settings import BaseSettings
from w3lib.http import basic_auth_header
from yarl import URL

from crawlers.downloader.failures import FetchError
from crawlers.items import ErrorCode
from crawlers.options.values import parse_proxy_url

PROXY_AUTHORIZATION = "Proxy-Authorization"

inherited_proxy_meta = ContextVar[Mapping[str, Any]](
    "inherited_proxy_meta", default=MappingProxyType({})
)
"""The `proxy` key, if any, of the request that this task handles. Its subrequests get it too."""

_is_in_no_proxy = lru_cache(4096)(proxy_bypass)


class ProxySelector:
    """`option` is the value of `proxy`: None if it is not given, and empty if it is `none`."""

    def __init__(self, option: str | None, settings: BaseSettings) -> None:
        self._option = option
        self._auth_encoding = settings.get("HTTPPROXY_AUTH_ENCODING") or "utf-8"
        uses_environment = option is None and settings.getbool("HTTPPROXY_ENABLED")
        self._proxies_by_scheme = read_environment_proxies() if uses_environment else {}

    def select_proxy(self, url: str, meta: Mapping[str, Any]) -> str | None:
        """Return the proxy for `url` as the user wrote it, or None for a direct connection."""
        if "proxy" in meta:
            return str(meta["proxy"]) if meta["proxy"] else None
        if not self._proxies_by_scheme:
            return self._option or None
        parts = urlsplit(url)
        proxy = self._proxies_by_scheme.get(parts.scheme)
        return proxy if proxy and not _is_in_no_proxy(parts.hostname or "") else None

    def build_arguments(
        self, proxy: str, proxy_headers: list[tuple[str, str]] | None = None
    ) -> dict[str, Any]:
        """Return aiohttp's arguments for a `RoutingConnector`. Raises FetchError.

        Credentials in `proxy` take precedence over `proxy_headers`.
        """
        try:
            url, authorization = _parse_proxy(proxy, self._auth_encoding)
        except UnicodeError, LookupError:
            cause = f"its credentials do not fit HTTPPROXY_AUTH_ENCODING={self._auth_encoding}"
        except ValueError as error:
            cause = str(error)
        else:
            headers = [(PROXY_AUTHORIZATION, authorization)] if authorization else proxy_headers
            return {"proxy": url, "proxy_headers": headers or None}
        detail = f'the proxy in meta["proxy"], proxy or the environment is invalid: {cause}'
        raise FetchError(ErrorCode.CONNECTION, detail, is_unsent=True, is_final=True)


def read_environment_proxies() -> dict[str, str]:
    """Return the values of `http_proxy` and `https_proxy`, in either letter case, by scheme."""
    return {scheme: url for scheme, url in getproxies().items() if scheme in ("http", "https")}


@lru_cache(1024)
def _parse_proxy(proxy: str, auth_encoding: str) -> tuple[URL, str | None]:
    """Return the URL and the Proxy-Authorization header. Only a SOCKS URL keeps its credentials."""
    url = URL(parse_proxy_url(proxy))
    if url.scheme.startswith("socks") or not (url.user or url.password):
        return url, None
    header = basic_auth_header(url.user or "", url.password or "", auth_encoding)
    return url.with_user(None), header.decode()
