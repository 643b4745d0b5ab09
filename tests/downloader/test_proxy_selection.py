"""Which proxy a request uses, as plain functions."""

import asyncio

import aiohttp
import pytest
from scrapy.settings import Settings

from crawlers.downloader.failures import FetchError
from crawlers.downloader.proxies import ProxySelector
from crawlers.downloader.proxy_connector import RoutingConnector
from crawlers.downloader.resolver import PrivateAddressError, PublicAddressResolver
from crawlers.options.values import parse_proxy_url


@pytest.mark.parametrize(
    ("url", "meta", "option", "is_enabled", "expected"),
    [
        ("http://a.test/", {}, None, True, "plain:1"),
        ("https://a.test/", {}, None, True, "secure:1"),
        ("https://www.direct.test:8443/", {}, None, True, None),
        ("http://a.test/", {}, None, False, None),
        ("http://a.test/", {}, "", True, None),
        ("http://direct.test/", {}, "option:1", False, "option:1"),
        ("http://a.test/", {"proxy": None}, "option:1", True, None),
        ("http://direct.test/", {"proxy": "meta:1"}, None, False, "meta:1"),
    ],
)
def test_precedence(monkeypatch, url, meta, option, is_enabled, expected):
    monkeypatch.setenv("http_proxy", "plain:1")
    monkeypatch.setenv("HTTPS_PROXY", "secure:1")
    monkeypatch.setenv("NO_PROXY", "other.test, direct.test")
    selector = ProxySelector(option, Settings({"HTTPPROXY_ENABLED": is_enabled}))
    assert selector.select_proxy(url, meta) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p.test:3128", "http://p.test:3128/"),
        ("me:pw@p.test:3128", "http://me:pw@p.test:3128/"),
        ("SOCKS5H://me:pw@p.test:80", "socks5://me:pw@p.test:80/"),
        ("socks5://[::1]/", "socks5://[::1]/"),
    ],
)
def test_proxy_urls_are_normalized(text, expected):
    assert parse_proxy_url(text) == parse_proxy_url(expected) == expected


@pytest.mark.parametrize(
    "proxy",
    [
        "socks4://me:hunter2@p",
        "me:hunter2@p:port",
        "socks5://",
        "socks5://%C3%BC:hunter2@p",
        "me:hunter2€@p",
    ],
)
def test_an_invalid_proxy_fails_without_being_quoted(proxy):
    with pytest.raises(FetchError, match="is invalid") as error:
        ProxySelector(None, Settings()).build_arguments(proxy)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(("encoding", "expected"), [("latin-1", "/Dp4"), ("utf-8", "w7w6eA==")])
def test_auth_encoding(encoding, expected):
    selector = ProxySelector(None, Settings({"HTTPPROXY_AUTH_ENCODING": encoding}))
    arguments = selector.build_arguments("%C3%BC:x@p.test:1")
    assert str(arguments["proxy"]) == "http://p.test:1/"
    assert arguments["proxy_headers"] == [("Proxy-Authorization", f"Basic {expected}")]


def test_a_private_proxy_is_not_reachable_as_a_site(serve):
    proxy = serve({"*": "proxied"})
    proxy_url = proxy.url.replace("127.0.0.1", "localhost")

    async def send_requests():
        connector = RoutingConnector(PublicAddressResolver(lambda _: False))
        async with aiohttp.ClientSession(connector=connector) as client:
            async with client.get("http://site.test/", proxy=proxy_url) as response:
                assert await response.text() == "proxied"
            with pytest.raises(aiohttp.ClientConnectorError) as error:
                await client.get(proxy_url)
        assert isinstance(error.value.os_error, PrivateAddressError)

    asyncio.run(send_requests())
