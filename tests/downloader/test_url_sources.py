"""URLs outside a page's HTML, and files whose media type is wrong."""

from pathlib import Path

import pytest

from crawlers.parsing.media_types import list_file_types
from tests.support.site import StubResponse, build_etag_site, build_link_page

OCTET_STREAM = "application/octet-stream"
PDF = b"%PDF-1.7\n\x00"

SITEMAP = """<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:xhtml="x"
xmlns:image="i" xmlns:video="v"><url>
<xhtml:link rel="alternate" hreflang="de" href="/de?a=1&amp;b=2"/><loc>/en</loc>
<image:image><image:loc>/listed.png</image:loc></image:image>
<video:video><video:thumbnail_loc>/still.png</video:thumbnail_loc>
<video:content_loc>/film.mp4</video:content_loc></video:video></url></urlset>"""
RSS = """<rss xmlns:media="m"><channel><item><link>/post</link><enclosure url="/talk.mp3"/>
<media:thumbnail url="/thumbnail.png"/></item></channel></rss>"""
ATOM = """<feed><entry><link rel="enclosure" href="/clip.mp4"/><link href="/entry"/>
<link rel="edit" href="/edit"/></entry></feed>"""
SVG = """<?xml-stylesheet href="/svg.css"?><svg xmlns:xlink="x"><title/>
<style><![CDATA[a{fill:url(/fill.svg#a)}]]></style><image xlink:href="/inner.png"/></svg>"""


def build_feed_link(href):
    return f"<link rel=alternate type=application/rss+xml href={href}>"


def test_urls_are_found_in_headers_sitemaps_feeds_and_svg(project, serve):
    start_page = build_feed_link("/rss") + "<img src=/logo.svg>" + build_link_page("/atom")
    pages = {
        "/": StubResponse(start_page, headers={"Link": "</second>; rel=next"}),
        "/second": build_feed_link("/second/comments"),
        "/rss": StubResponse(RSS, type="application/rss+xml"),
        "/atom": StubResponse(ATOM, type="text/xml"),
        "/logo.svg": StubResponse(SVG, type="image/svg+xml"),
    }
    site = serve(pages | {"/sitemap.xml": StubResponse(SITEMAP, type="text/xml"), "*": ""})
    project.crawl(site.url, resources="all")
    assert set(site.requested_paths) == {
        *pages,
        *("/en", "/de?a=1&b=2", "/listed.png", "/still.png", "/film.mp4"),
        *("/post", "/talk.mp3", "/thumbnail.png", "/entry", "/clip.mp4"),
        *("/svg.css", "/fill.svg", "/inner.png"),
    }


@pytest.mark.parametrize(
    ("declared_type", "file_name", "prefix", "expected"),
    [
        ("image/png", "a.pdf", PDF, "image/png"),
        (OCTET_STREAM, "a.pdf", b"\x89PNG\r\n", "image/png"),
        (OCTET_STREAM, "a.pdf", b"<!DOCTYPE html>", OCTET_STREAM),
        (OCTET_STREAM, "a.epub", b"PK\x03\x04", "application/epub+zip"),
        (OCTET_STREAM, "get", b"PK\x03\x04", "application/zip"),
        ("text/plain", "a.CSV", b"a,b", "text/csv"),
        ("text/html", "File:a.pdf", b"About the file", "text/html"),
    ],
)
def test_the_type_of_a_file_is_detected(declared_type, file_name, prefix, expected):
    assert list_file_types(declared_type, file_name, prefix)[0] == expected


def test_mislabelled_files_are_saved_and_kept_by_a_recrawl(project, serve):
    disposition = {"Content-Disposition": 'attachment; filename="a.pdf"'}
    files = {
        "/by-bytes": StubResponse(PDF, type=OCTET_STREAM),
        "/by-name.pdf": StubResponse(b"\x00data", type="binary/octet-stream"),
        "/by-header": StubResponse(b"\x00", headers=disposition, type="application/force-download"),
        "/alias": StubResponse(PDF, type="application/x-pdf"),
        "/untyped": StubResponse(PDF, type=None),
        "/script.php": StubResponse(PDF),
    }
    others = {"/login.pdf": "<p>Log in", "/data": StubResponse(b"\x00", type=OCTET_STREAM)}
    site = serve(build_etag_site(files | others | {"/": build_link_page(*files, *others)}))
    for _ in range(2):
        project.crawl(site.url, download="application/pdf", since="last")
        saved = {path: item.path for path, item in project.read_records(site).items() if item.path}
        assert {path: (project.directory / file).read_bytes() for path, file in saved.items()} == {
            path: response.body for path, response in files.items()
        }
        assert {Path(file).suffix for file in saved.values()} == {".pdf"}
    unchanged_paths = {request.path for request in site.log if request.not_modified}
    assert unchanged_paths >= files.keys() - {"/script.php"}


def test_an_etag_with_a_coding_suffix_is_revalidated(project, serve):
    def respond_like_apache(request):
        request.not_modified = '"5a1"' in request.headers.get("If-None-Match", "").split(", ")
        if request.not_modified:
            return StubResponse(status=304, headers={"ETag": '"5a1"'})
        return StubResponse("<title>Page</title>", headers={"ETag": '"5a1-gzip"'})

    site = serve({"/": respond_like_apache})
    for _ in range(2):
        project.crawl(site.url, since="last")
    assert [request.not_modified for request in site.log if request.path == "/"] == [False, True]
    assert project.read_records(site)["/"].title == "Page"
