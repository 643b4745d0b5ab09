"""Proxy-Authorization, through a real forward proxy on loopback."""

import json
import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import pytest

from tests.support.project import build_crawl_command
from tests.support.site import StubResponse, build_link_page

CREDENTIAL = "Bearer proxy-token"
MIDDLEWARE = f"""
class ProxyMiddleware:
    def process_request(self, request):
        request.headers["proxy-authorization"] = "{CREDENTIAL}"
"""


def copy_stream(read, destination):
    with suppress(OSError):
        while data := read(65_536):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


class ProxyHandler(StreamRequestHandler):
    """Tunnels CONNECT, and forwards one plain request per connection without the proxy header."""

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        lines = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        proxy_lines = [line for line in lines if line.lower().startswith("proxy-authorization")]
        self.server.credentials.append([line.partition(": ")[2] for line in proxy_lines])
        self.server.connect_lines += lines if method == "CONNECT" else []
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        with socket.create_connection(("127.0.0.1", url.port)) as upstream:
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                request_head = [f"GET {url.path} HTTP/1.1", "Connection: close"]
                request_head += [line for line in lines if line not in proxy_lines]
                upstream.sendall("\r\n".join([*request_head, "", ""]).encode())
            threading.Thread(
                target=copy_stream, args=(self.connection.recv, upstream), daemon=True
            ).start()
            copy_stream(upstream.recv, self.connection)


@pytest.fixture
def proxy():
    with ThreadingTCPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.daemon_threads, server.credentials, server.connect_lines = True, [], []
        server.url = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("source", ["middleware", "default headers"])
@pytest.mark.parametrize("uses_proxy", [True, False])
def test_only_the_proxy_receives_its_header(project, serve, certificate, proxy, source, uses_proxy):
    close_headers = {"Connection": "close"}
    pages = {
        "/": StubResponse(build_link_page("/a"), headers=close_headers),
        "*": StubResponse(headers=close_headers),
    }
    sites = [serve(pages), serve(pages, certificate=certificate)]
    (project.directory / "custom.py").write_text(MIDDLEWARE)
    setting = {
        "middleware": 'DOWNLOADER_MIDDLEWARES={"custom.ProxyMiddleware": 350}',
        "default headers": f'DEFAULT_REQUEST_HEADERS={{"Proxy-Authorization": "{CREDENTIAL}"}}',
    }[source]
    command = build_crawl_command(
        json.dumps([site.url for site in sites]),
        verify_tls="false",
        proxy=proxy.url if uses_proxy else "none",
    )
    project.run(*command, "-s", setting)
    for site in sites:
        assert site.requested_paths == ["/", "/a"]
        assert not any("Proxy-Authorization" in request.headers for request in site.log)
    assert bool(proxy.credentials) == uses_proxy
    assert all(credentials == [CREDENTIAL] for credentials in proxy.credentials)


def test_connect_has_none_of_the_sites_headers(project, serve, certificate, proxy):
    site = serve({"/": "Text"}, certificate=certificate)
    setting = 'DEFAULT_REQUEST_HEADERS={"Authorization": "Bearer site-1", "X-Key": "site-2"}'
    project.crawl(site.url, "-s", setting, verify_tls="false", proxy=proxy.url, cookies="id=site-3")
    assert site.log[-1].headers["X-Key"] == "site-2"
    assert {line.partition(":")[0] for line in proxy.connect_lines} <= {
        "Host",
        "User-Agent",
        "Accept",
        "Accept-Encoding",
    }
    assert proxy.connect_lines
