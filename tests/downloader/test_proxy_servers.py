"""Crawls through tinyproxy and microsocks, on loopback."""

import asyncio
import json
import signal
import ssl
import threading
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.support.servers import find_free_port, run_server
from tests.support.site import StubResponse

PASSWORD = "Pr0xyPassw0rd"
PROXY_ADDRESS = "127.0.0.2"
"""The proxies connect from this address, so a site can tell which requests they relayed."""

PAGE = '<p>Text</p><script src="/app.js"></script>'
SCRIPT = """
const socket = new WebSocket(location.origin.replace("http", "ws") + "/ws");
socket.onopen = () => socket.send("re");
socket.onmessage = event => document.body.append(event.data);
"""
SPIDER = """
import os
import scrapy

class ProxySpider(scrapy.Spider):
    name = "proxied"

    async def start(self):
        yield scrapy.Request(os.environ["PROXIED_URL"], meta={"proxy": os.environ["META_URL"]})
        yield scrapy.Request(os.environ["DIRECT_URL"], meta={"proxy": None})

    def parse(self, response):
        yield {"url": response.url}
"""


@contextmanager
def run_proxy(scheme, directory):
    """Yield the URL of a proxy, with its credentials."""
    port = find_free_port()
    if scheme == "http":
        config = directory / "tinyproxy.conf"
        config.write_text(
            f"Port {port}\nListen 127.0.0.1\nBind {PROXY_ADDRESS}\nMaxClients 50\nTimeout 60\n"
            f"BasicAuth me {PASSWORD}\n"
        )
        command = ["tinyproxy", "-d", "-c", config]
    else:
        command = ["microsocks", "-i", "127.0.0.1", "-p", port, "-b", PROXY_ADDRESS]
        command += ["-u", "me", "-P", PASSWORD]
    with run_server(command, port, signal.SIGKILL):
        yield f"{scheme}://me:{PASSWORD}@127.0.0.1:{port}"


async def serve_websocket(request):
    await (websocket := web.WebSocketResponse()).prepare(request)
    async for message in websocket:
        await websocket.send_str(message.data + "ceived")
    return websocket


@pytest.fixture
def start_site():
    """A function that starts a site, and returns its URL and the requests that it receives."""
    loop, runners = asyncio.new_event_loop(), []
    threading.Thread(target=loop.run_forever, daemon=True).start()

    async def start_server(host, certificate):
        requests, ssl_context = [], None

        async def handle_request(request):
            requests.append((request.path, request.remote, request.headers))
            if request.path == "/ws":
                return await serve_websocket(request)
            if request.path == "/moved":
                return web.Response(status=302, headers={"Location": request.query.get("to", "/")})
            if request.path == "/app.js":
                return web.Response(text=SCRIPT, content_type="text/javascript")
            if request.path == "/":
                return web.Response(text=PAGE, content_type="text/html")
            return web.Response(status=404)

        if certificate:
            (ssl_context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
        runners.append(runner := web.ServerRunner(web.Server(handle_request)))
        await runner.setup()
        await web.TCPSite(
            runner, host.replace("localhost", "127.0.0.1"), 0, ssl_context=ssl_context
        ).start()
        return f"http{'s' if certificate else ''}://{host}:{runner.addresses[0][1]}", requests

    def run_coroutine(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    yield lambda host="127.0.0.1", certificate=None: run_coroutine(start_server(host, certificate))
    for runner in runners:
        run_coroutine(runner.cleanup())
    loop.call_soon_threadsafe(loop.stop)


def check_requests(requests, expected_paths, expected_address):
    assert {path for path, *_ in requests} >= expected_paths
    assert {address for _, address, _ in requests} == {expected_address}
    assert not any("Proxy-Authorization" in headers for *_, headers in requests)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_environment_proxies_apply_to_pages_scripts_and_websockets(
    new_project, start_site, certificate, tmp_path, scheme
):
    sites = dict([start_site(), start_site(certificate=certificate)])
    direct_url, direct_requests = start_site("localhost")
    with run_proxy(scheme, tmp_path) as proxy:
        project = new_project(http_proxy=proxy, HTTPS_PROXY=proxy, no_proxy="localhost")
        urls = json.dumps([*sites, direct_url])
        output = project.crawl(urls, "-L", "DEBUG", verify_tls="false", render="always")
    for requests in sites.values():
        check_requests(requests, {"/robots.txt", "/", "/app.js", "/ws"}, PROXY_ADDRESS)
    check_requests(direct_requests, {"/", "/ws"}, "127.0.0.1")
    bodies = {url: body for url, *_, body in project.read_contents()}
    assert all(b"received" in bodies[f"{url}/"] for url in sites)
    assert PASSWORD not in output
    assert not project.find_stored_secrets(PASSWORD)


def test_meta_proxy_applies_to_subrequests_and_redirects(project, start_site, tmp_path):
    (url, requests), (direct_url, direct_requests) = start_site(), start_site()
    target_url, target_requests = start_site("127.0.0.3")
    project.write_file("spider.py", SPIDER)
    with run_proxy("http", tmp_path) as proxy:
        project.environment |= {
            "http_proxy": f"127.0.0.1:{find_free_port()}",
            "META_URL": proxy.removeprefix("http://"),
            "PROXIED_URL": f"{url}/moved?to={target_url}/",
            "DIRECT_URL": f"{direct_url}/moved",
        }
        output = project.run("runspider", "spider.py", "-a", "render=always", "-L", "DEBUG")
    expected_paths = {"/robots.txt", "/", "/app.js", "/ws"}
    check_requests(requests, {"/robots.txt", "/moved"}, PROXY_ADDRESS)
    check_requests(target_requests, expected_paths, PROXY_ADDRESS)
    check_requests(direct_requests, expected_paths, "127.0.0.1")
    assert PASSWORD not in output
    assert not project.find_stored_secrets(PASSWORD)


@pytest.mark.parametrize(
    ("scheme", "cause"),
    [("http", "responded with status 40"), ("socks5", "refused the connection")],
)
def test_a_failing_proxy_is_named(project, tmp_path, scheme, cause):
    url = f"https://127.0.0.1:{find_free_port()}"
    with run_proxy(scheme, tmp_path) as proxy:
        output = project.crawl(url, proxy=proxy.replace("@", "x@"), retries=0, code=1)
    assert f"the proxy {cause}" in output
    output += project.crawl(url, proxy=proxy, retries=0, code=1)
    assert "(the proxy cannot be reached). Check the proxy" in output
    assert PASSWORD not in output


def test_the_rendering_service_is_reached_through_the_environment_proxy(new_project, serve):
    site = serve({"/": PAGE})
    proxy = serve({"*": StubResponse(json.dumps({"content": "<p>Rendered</p>"}))})
    project = new_project(http_proxy=proxy.url, no_proxy="127.0.0.1")
    service_url = f"http://localhost:{find_free_port()}/content"
    project.crawl(site.url, render="always", renderer_url=service_url, renderer_token=PASSWORD)
    assert [request.path for request in proxy.log] == [service_url]
    assert "Proxy-Authorization" not in proxy.log[0].headers
    assert "Rendered" in project.read_bodies(site)["/"]
