"""The loopback site that the spiders crawl: a small shop, and endpoints that test HTTP."""

import gzip
import io
import json
import socket
import zlib
from urllib.parse import parse_qsl, urlsplit

import brotli
from PIL import Image

from tests.support.site import (
    RawResponse,
    StubResponse,
    StubSite,
    _StubHandler,
    build_link_page,
    build_redirect,
    build_sitemap,
    build_text_response,
)

METHOD_HEADER = "x-recorded-method"
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "br": brotli.compress}
FORM = """<form action="/echo" method="post"><input type="hidden" name="page" value="1">
<input name="q"><select name="size"><option>S<option selected>M</select>
<input type="checkbox" name="stock" checked><button name="go" value="find">Find</button></form>"""


class _AnyMethodHandler(_StubHandler):
    def do_GET(self):
        self.headers[METHOD_HEADER] = self.command
        super().do_GET()

    do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_GET


def build_png(size):
    buffer = io.BytesIO()
    Image.new("RGB", (size, size), "red").save(buffer, "PNG")
    return StubResponse(buffer.getvalue(), type="image/png")


def build_pages(url):
    products = {
        f"/product/{number}": f"<title>Product {number}</title><h1> Mug {number} </h1>"
        f'<p class="price">${number}.50</p><i>red</i><i>tall</i><a href="/">Home</a>'
        for number in range(1, 5)
    }
    product_sitemap = build_sitemap(*(url + path for path in products))
    index = f"<sitemapindex><sitemap><loc>{url}/products.xml.gz</loc></sitemap></sitemapindex>"
    feed = '<r xmlns:g="urn:g"><item id="1"><g:n>A</g:n></item><item id="2"><g:n>B</g:n></item></r>'
    robots = "User-agent: *\nDisallow: /private\n\nUser-agent: other\nDisallow: /about\n"
    return products | {
        "/": build_link_page("/list/1", "/about", "/about#team", "mailto:a@b.test", title="Home"),
        "/about": build_link_page("/", title="About"),
        "/private": build_link_page(title="Private"),
        "/list/1": build_link_page("/product/1", "/product/2") + '<a rel=next href="2">Next</a>',
        "/list/2": build_link_page("/product/3", "/product/4"),
        "/nofollow": '<meta name="robots" content="nofollow"><a rel=nofollow href="/about">A</a>',
        "/base": '<base href="/product/"><a href="1">One</a>',
        "/form": FORM,
        "/refresh": '<title>Wait</title><meta http-equiv="refresh" content="0; url=/about">',
        "/loop": build_redirect("/loop"),
        "/latin": StubResponse(b"<title>Caf\xe9</title>", type="text/html; charset=latin-1"),
        "/robots.txt": build_text_response(f"{robots}\nSitemap: {url}/index.xml\n"),
        "/sitemap.xml": StubResponse(
            build_sitemap(f"{url}/about", f"{url}/product/1"), type="application/xml"
        ),
        "/index.xml": StubResponse(index, type="application/xml"),
        "/products.xml.gz": StubResponse(
            gzip.compress(product_sitemap.encode()), type="application/gzip"
        ),
        "/feed.xml": StubResponse(feed, type="application/xml"),
        "/feed.csv": StubResponse('id;name\n1;"Mug; red"\n2;Tasse à thé\n', type="text/csv"),
        "/manual.pdf": StubResponse(b"%PDF-1.4 manual", type="application/pdf"),
        "/large.png": build_png(64),
        "/small.png": build_png(4),
        "/large": "<title>Large</title>" + "x" * 300_000,
        "/disconnect": RawResponse(b""),
        "/truncated": RawResponse(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n"
            b"<title>Cut</title>"
        ),
    }


class DifferentialSite(StubSite):
    """Also reachable as `localhost`, which is another host to a crawler, and as an HTTP proxy."""

    def __init__(self):
        super().__init__({"*": self._handle_request})
        self.RequestHandlerClass = _AnyMethodHandler
        self._static_pages = build_pages(self.url)
        # A bound socket that does not listen refuses connections, and keeps its port reserved.
        self._closed_socket = socket.socket()
        self._closed_socket.bind(("127.0.0.1", 0))
        # One that listens, but never accepts, makes every request time out.
        self._silent_socket = socket.create_server(("127.0.0.1", 0))
        self.silent_url = f"http://127.0.0.1:{self._silent_socket.getsockname()[1]}/"
        self.refused_url = f"http://127.0.0.1:{self._closed_socket.getsockname()[1]}/"

    def _handle_request(self, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        if request.headers[METHOD_HEADER] == "HEAD":
            return StubResponse(b"", headers={"Content-Length": 42})
        match url.path.split("/")[1:]:
            case ["echo", *_]:
                return "<title>Echo</title>"
            case ["status", status]:
                return StubResponse(f"<title>Status {status}</title>", int(status))
            case ["redirect", status]:
                return build_redirect(query.get("to", "/echo"), int(status))
            case ["hops", count]:
                return build_redirect(f"/hops/{int(count) - 1}" if count != "1" else "/about")
            case ["chain", number]:
                return build_link_page(*[f"/chain/{int(number) + 1}"] * (int(number) < 5))
            case ["flaky", status]:
                is_first = sum(seen.path == request.path for seen in self.log) == 1
                title = "Busy" if is_first else "Ready"
                return StubResponse(f"<title>{title}</title>", int(status) if is_first else 200)
            case ["cookie", cookie]:
                headers = {"Set-Cookie": f"{cookie}; Path={query.get('path', '/')}"}
                if "to" in query:
                    return build_redirect(query["to"], **headers)
                return StubResponse("<title>Cookie</title>", headers=headers)
            case ["compressed", encoding]:
                body = COMPRESSORS[encoding](b"<title>Compressed</title>")
                return StubResponse(body, headers={"Content-Encoding": encoding})
            case ["api"]:
                page = int(query.get("page", 1))
                result = {"rows": [{"id": page * 10}, {"id": page * 10 + 1}], "more": page < 3}
                return StubResponse(json.dumps(result), type="application/json")
        return self._static_pages.get(url.path, StubResponse("<title>Missing</title>", 404))

    def stop(self):
        self._closed_socket.close()
        self._silent_socket.close()
        super().stop()
