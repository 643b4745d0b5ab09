"""A real HTTP server on loopback, which serves a test's pages and records the requests."""

import math
import ssl
import threading
import time
from collections import Counter, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StubResponse:
    body: object = ""
    """Text, bytes, or an iterable of bytes that is streamed."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = "text/html"
    delay: float = 0


class RawResponse(bytes):
    """Bytes that are sent verbatim, after which the connection is closed."""


@dataclass
class RecordedRequest:
    """A request in `StubSite.log`, with its monotonic time and whether it got a 304."""

    path: str
    headers: object
    at: float
    body: bytes = b""
    not_modified: bool = False


def build_link_page(*hrefs, title="Page"):
    return f"<title>{title}</title>" + "".join(f'<a href="{href}">to</a>' for href in hrefs)


def build_redirect(target, status=302, **headers):
    return StubResponse(status=status, headers={"Location": target, **headers})


def build_tree_site(size, width=4, delay=0):
    """Return the pages `/`, `/1`, ..., each linking to its children, parent and root."""

    def build_page(number):
        children = range(number * width + 1, min(number * width + width + 1, size))
        hrefs = [f"/{target or ''}" for target in (*children, max(0, number - 1) // width, 0)]
        return StubResponse(build_link_page(*hrefs, title=f"Page {number}"), delay=delay)

    return {f"/{number or ''}": build_page(number) for number in range(size)}


def build_rate_limited_site(pages, per_second, **headers):
    """Return `pages`, with status 429 for requests beyond `per_second` in any one second."""
    served, lock = deque(), threading.Lock()

    def handle_request(request):
        with lock:
            while served and served[0] <= request.at - 1:
                served.popleft()
            if len(served) >= per_second:
                return StubResponse(status=429, headers=headers)
            served.append(request.at)
        return pages.get(request.path, StubResponse(status=404))

    return {"*": handle_request}


def build_etag_site(pages):
    """Return `pages` with ETags and 304 responses. The test may modify `pages` later."""

    def handle_request(request):
        page = pages.get(request.path, StubResponse(status=404))
        page = page if isinstance(page, StubResponse) else StubResponse(page)
        if page.status != 200:
            return page
        etag = f'"{hash(page.body)}"'
        if request.headers["If-None-Match"] == etag:
            request.not_modified = True
            return StubResponse(status=304, type=None, headers=page.headers | {"ETag": etag})
        return replace(page, headers=page.headers | {"ETag": etag})

    return {"*": handle_request}


def respond_in_sequence(*responses):
    """Return a handler that sends each response once, and then repeats the last."""
    remaining = list(responses)
    return lambda request: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def build_text_response(body):
    return StubResponse(body, type="text/plain")


def build_script_response(body):
    return StubResponse(body, type="text/javascript")


def build_sitemap(*urls):
    entries = "".join(f"<url><loc>{url}</loc><lastmod>2026-01-02</lastmod></url>" for url in urls)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'


class _StubHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        request = RecordedRequest(self.requestline.split(" ")[1], self.headers, time.monotonic())
        request.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with site.lock:
            site.log.append(request)
            site.in_flight += 1
            site.max_in_flight = max(site.max_in_flight, site.in_flight)
        response = site.pages.get(request.path, site.pages.get("*", StubResponse("Not found", 404)))
        response = response(request) if callable(response) else response
        response = (
            response if isinstance(response, StubResponse | RawResponse) else StubResponse(response)
        )
        site.closing.wait(getattr(response, "delay", 0))
        if len(site.log) > site.hold_after:
            site.released.wait()
        with site.lock:
            site.in_flight -= 1
        self._send_response(response)

    do_POST = do_GET

    def _send_response(self, response):
        if isinstance(response, RawResponse):
            self.wfile.write(response)
            self.close_connection = True
            return
        body = response.body.encode() if isinstance(response.body, str) else response.body
        framing = {"Content-Length": len(body)} if type(body) is bytes else {"Connection": "close"}
        self.send_response_only(response.status)
        for name, value in {"Content-Type": response.type, **framing, **response.headers}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        # `stop` ends a stream, which may be endless, but never cuts a fixed body short.
        is_fixed = type(body) is bytes
        for chunk in [body] if is_fixed else body:
            if self.server.closing.is_set() and not is_fixed:
                break
            self.wfile.write(chunk)

    def handle(self):
        with suppress(OSError):
            super().handle()


class StubSite(ThreadingHTTPServer):
    """`pages` maps a path, or `*`, to a body, a StubResponse, or a function of the request."""

    request_queue_size = 256

    def __init__(self, pages, host="127.0.0.1", certificate=None, port=0):
        super().__init__((host, port), _StubHandler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.pages, self.log = pages, []
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.in_flight = self.max_in_flight = 0
        self.hold_after, self.released = math.inf, threading.Event()
        self.url = f"http{'s' if certificate else ''}://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def requested_paths(self):
        """The paths requested, in order, without the two that every crawl probes."""
        probes = ("/robots.txt", "/sitemap.xml")
        return [request.path for request in self.log if request.path not in probes]

    @property
    def repeated_paths(self):
        return [path for path, count in Counter(self.requested_paths).items() if count > 1]

    def get_request_times(self, path=None):
        return [request.at for request in self.log if path in (None, request.path)]

    @contextmanager
    def hold_responses(self, after):
        """Block all but the first `after` responses until exit, so that workers can join."""
        self.hold_after = after
        try:
            yield
        finally:
            self.released.set()

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
