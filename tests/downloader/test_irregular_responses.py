"""Irregular responses. Each is read as a page if, and only if, Chromium shows its link."""

import gzip

from playwright.sync_api import Error, sync_playwright

from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS
from tests.support.site import RawResponse, build_link_page

BODY = b'<title>Title</title><a href="/target">Target</a>'
XHTML = (
    b'<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><head><title/><script/>'
    b'</head><body><textarea/><![CDATA[<!--]]><a href="/target">Target</a></body></html>'
)
CHUNKS = b"%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)
HTML_TYPE, LENGTH = b"Content-Type: text/html", b"Content-Length: %d" % len(BODY)
CHUNKED = b"Transfer-Encoding: chunked"


def build_response(*headers, body=BODY, status_line=b"HTTP/1.1 200 OK", newline=b"\r\n"):
    return RawResponse(newline.join([status_line, *headers, b"Connection: close", b"", body]))


LOADED = {
    "equal-lengths": build_response(HTML_TYPE, LENGTH, LENGTH),
    "length-list": build_response(HTML_TYPE, LENGTH + b", %d" % len(BODY)),
    "invalid-length": build_response(HTML_TYPE, b"Content-Length: many"),
    "negative-length": build_response(HTML_TYPE, b"Content-Length: -1"),
    "excess-bytes": build_response(HTML_TYPE, LENGTH, body=BODY + b"<!-- cached -->"),
    "length-and-chunks": build_response(HTML_TYPE, b"Content-Length: 5", CHUNKED, body=CHUNKS),
    "chunked-twice": build_response(HTML_TYPE, CHUNKED, CHUNKED, body=CHUNKS),
    "identity-transfer": build_response(HTML_TYPE, LENGTH, b"Transfer-Encoding: identity"),
    "after-gzip": build_response(
        HTML_TYPE, b"Content-Encoding: gzip", body=gzip.compress(BODY) + b"<!-- cached -->"
    ),
    "bare-newlines": build_response(HTML_TYPE, LENGTH, newline=b"\n"),
    "invalid-names": build_response(b"No colon", b"A b: c", b": d", b"\xe9: e", HTML_TYPE),
    "space-before-colon": build_response(b"Content-Type : text/html"),
    "folded-header": build_response(b"Content-Type:", b" text/html"),
    "latin-1-values": build_response(
        HTML_TYPE + b"; name=\xe9",
        *(name + b": caf\xe9" for name in (b"ETag", b"Server", b"X-Robots-Tag", b"Link")),
        b"Set-Cookie: name=caf\xe9",
        b'Content-Disposition: inline; filename="caf\xe9"',
        status_line=b"HTTP/1.1 200 Tr\xe8s bien",
    ),
    "no-reason": build_response(HTML_TYPE, status_line=b"HTTP/1.1 200"),
    "irregular-status-line": build_response(HTML_TYPE, status_line=b"\r\n http/1.1  200OK"),
    "early-hints": build_response(
        HTML_TYPE, LENGTH, LENGTH, status_line=b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK"
    ),
    "no-type": build_response(),
    "unknown-type": build_response(b"Content-Type: unknown/unknown"),
    "invalid-type": build_response(b"Content-Type: html"),
    "two-types": build_response(b"Content-Type: image/png", HTML_TYPE),
    "type-list": build_response(b"Content-Type: text/plain, text/html"),
    "unknown-charset": build_response(HTML_TYPE + b"; charset=n\xe9ant"),
    "xhtml": build_response(b"Content-Type: application/xhtml+xml", body=XHTML),
    "xhtml-as-xml": build_response(b"Content-Type: application/xml", body=XHTML),
}
NOT_LOADED = {
    "conflicting-lengths": build_response(HTML_TYPE, LENGTH, b"Content-Length: 5"),
    "plain-text": build_response(b"Content-Type: text/plain"),
    "no-type-text": build_response(body=b"Text " + BODY),
    "xhtml-as-html": build_response(HTML_TYPE, body=XHTML),
}
REDIRECTS = {
    "truncated-redirect": build_response(
        b"Location: /target", b"Content-Length: 999", status_line=b"HTTP/1.1 302 Found"
    ),
    "undecodable-redirect": build_response(
        b"Location: /target", b"Content-Encoding: gzip", status_line=b"HTTP/1.1 302 Found"
    ),
}


def list_loaded_in_chromium(site, names):
    loaded = set()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_system_chromium(), args=NO_BACKGROUND_TRAFFIC_FLAGS
        )
        page = browser.new_page()
        for name in names:
            try:
                page.goto(f"{site.url}/{name}")
            except Error:
                # The error page would interrupt the next navigation.
                page = browser.new_page()
                continue
            if page.evaluate("document.querySelector('a[href]') !== null"):
                loaded.add(name)
    return loaded


def test_responses_are_read_as_chromium_reads_them(project, serve):
    responses = LOADED | NOT_LOADED | REDIRECTS
    site = serve({f"/{name}": response for name, response in responses.items()})
    site.pages |= {"/": build_link_page(*responses), "/target": build_link_page("/")}
    assert list_loaded_in_chromium(site, responses) == LOADED.keys() | REDIRECTS.keys()

    # `download` makes the reader inspect every response's file name and first bytes.
    project.crawl(site.url, retries=0, render="never", download="application/pdf")
    records = project.read_records(site)
    results = {}
    for name in responses:
        item = records[f"/{name}"]
        results[name] = item.error or item.redirect_to or [link.url for link in item.links]
    target_url = f"{site.url}/target"
    assert results == {
        **{name: [target_url] for name in LOADED},
        **{name: [] for name in NOT_LOADED},
        **dict.fromkeys(REDIRECTS, target_url),
        "conflicting-lengths": "protocol",
    }
    assert all(records[f"/{name}"].kind == "page" for name in LOADED)


def test_xhtml_keeps_its_links_when_it_is_rendered(project, serve):
    pages = {f"/{name}": LOADED[name] for name in ("xhtml", "xhtml-as-xml")}
    site = serve(pages | {"/": build_link_page(*pages), "/target": "Target"})
    project.crawl(site.url, render="always")
    records = project.read_records(site)
    for path in pages:
        assert records[path].rendered
        assert [link.url for link in records[path].links] == [f"{site.url}/target"]
