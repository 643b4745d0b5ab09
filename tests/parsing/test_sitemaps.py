import gzip
import tracemalloc
from contextlib import suppress
from io import BytesIO
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.parsing.sitemaps import MalformedSitemapError, NotASitemapError, read_sitemap
from tests.support.site import build_sitemap

URL = "http://a.test/?a=1&b=2"
ESCAPED_URL = escape(URL)
FIRST_URL = "http://a.test/first"


def read_urls(data):
    return [
        entry.href
        for entry in read_sitemap(BytesIO(data if type(data) is bytes else data.encode()))
    ]


@pytest.mark.parametrize(
    "data",
    [
        '\ufeff\n\n<?xml version="1.0"?>' + build_sitemap(escape(URL)),
        build_sitemap(URL.replace("&", "&#38;")),
        build_sitemap(f"\n<![CDATA[{URL}]]>\n"),
        gzip.compress(build_sitemap(ESCAPED_URL).encode()),
        f"\r\n{URL}\r\n\r\n",
        "<urlset xmlns:i='i'><url><i:image><i:loc>x</i:loc></i:image>"
        f"<loc>{ESCAPED_URL}</loc></url></urlset>",
        "<urlset><url><image xmlns='i'><loc>x</loc></image>"
        f"<loc>{ESCAPED_URL}</loc></url><!-- <url><loc>y</loc></url> --></urlset>",
        f"<s:urlset xmlns:s='s'><s:url><s:loc>{ESCAPED_URL}</s:loc></s:url></s:urlset>",
        "<rss><channel><link>x</link><image><url>y</url><link>y</link></image><item>"
        f"<description><![CDATA[{' ' * 200_000}<link>z</link>]]></description>"
        f"<link>{ESCAPED_URL}</link></item></channel></rss>",
        "<feed><entry><source><link href='y'/></source><link rel='edit' href='x'/>"
        f"<link href='{ESCAPED_URL}'/></entry></feed>",
        '<?xml version="1.0" encoding="utf-16"?>' + build_sitemap(ESCAPED_URL),
    ],
    ids=range(11),
)
def test_each_format_yields_its_url(data):
    assert read_urls(data) == [URL]


def recover_urls(data):
    """Return the URLs and the fault of a sitemap that must have one."""
    urls = []
    with pytest.raises(MalformedSitemapError) as raised:
        for entry in read_sitemap(BytesIO(data if type(data) is bytes else data.encode())):
            urls.append(entry.href)
    return urls, str(raised.value)


VALID_SITEMAP = build_sitemap(FIRST_URL, ESCAPED_URL)
PHP_WARNING = (
    "<br />\n<b>Warning</b>: Undefined variable in <b>/map.php</b> on line <b>3</b><br />\n"
)
MALFORMED_SITEMAPS = {
    "HTML entity": (VALID_SITEMAP.replace("first", "first&nbsp;"), "nbsp"),
    "bare ampersand": (build_sitemap(FIRST_URL, URL), "line 1"),
    "control character": (VALID_SITEMAP.replace("<lastmod>", "\n\1<lastmod>"), "line 2"),
    "truncated": (
        VALID_SITEMAP.removesuffix("</urlset>") + "<url><loc>http://a.test/pa",
        "malformed",
    ),
    "PHP warning": (PHP_WARNING + '<?xml version="1.0"?>' + VALID_SITEMAP, "malformed"),
    "plain warning": ("Notice: x\n" * 1000 + VALID_SITEMAP, "malformed"),
    "warning in a URL": (
        build_sitemap(FIRST_URL, f"http://a.test/{PHP_WARNING}x<", ESCAPED_URL),
        "malformed",
    ),
    "two documents": (build_sitemap(FIRST_URL) + build_sitemap(ESCAPED_URL), "malformed"),
    "unclosed CDATA": (build_sitemap(f"<![CDATA[{FIRST_URL}", f"<![CDATA[{URL}"), "malformed"),
    "UTF-16": (VALID_SITEMAP.encode("utf-16"), "UTF-16"),
    "UTF-16 without BOM": (VALID_SITEMAP.encode("utf-16-be"), "UTF-16"),
    "UTF-16 list": (f"{FIRST_URL}\r\n{URL}".encode("utf-16"), "UTF-16"),
    "list with a warning": (f"{PHP_WARNING}{FIRST_URL}\n{URL}", "is not a URL"),
    "truncated gzip": (gzip.compress(VALID_SITEMAP.encode(), 0)[:-20], "gzip"),
    "truncated list": (gzip.compress(f"{FIRST_URL}\n{URL}\n{FIRST_URL}".encode(), 0)[:-10], "gzip"),
    **{
        f"missing {tag}": (VALID_SITEMAP.replace(tag, ""), "malformed")
        for tag in ("</loc>", "</url>", "<url>", "</lastmod>", "</urlset>")
    },
}


@pytest.mark.parametrize("name", MALFORMED_SITEMAPS)
def test_a_malformed_sitemap_yields_every_url_and_names_its_fault(name):
    data, expected_fault = MALFORMED_SITEMAPS[name]
    urls, fault = recover_urls(data)
    assert urls == [FIRST_URL, URL] and expected_fault in fault


def test_non_ascii_urls_follow_the_declared_encoding_or_keep_their_bytes():
    data = build_sitemap("http://a.test/é").encode("latin-1")
    assert read_urls(b'<?xml version="1.0" encoding="ISO-8859-1"?>' + data) == ["http://a.test/é"]
    assert recover_urls(data)[0] == ["http://a.test/%E9"]


@given(st.lists(st.text("a/é&<>;#'=]", max_size=8), min_size=1, max_size=4), st.data())
def test_truncation_at_any_offset_yields_exactly_the_complete_urls(paths, data):
    urls = [f"http://a.test/{path}" for path in paths]
    # The padding moves the entries across a block boundary.
    start = "<urlset>" + " " * data.draw(st.integers(65_300, 65_536) | st.integers(32_600, 32_768))
    entries = "".join(f"<url><loc>{escape(url)}</loc></url>" for url in urls)
    truncated = entries[: data.draw(st.integers(0, len(entries)))]
    complete_count = (truncated + "loc>").count("</loc")
    complete_count += truncated.endswith(("</l", "</lo"))
    complete_count -= truncated.endswith("</loc></")
    assert recover_urls(start + truncated)[0] == urls[:complete_count]


@pytest.mark.parametrize("data", ["", "<!doctype html><feed>", "Not found", "{}"])
def test_other_content_is_not_a_sitemap(data):
    with pytest.raises(NotASitemapError):
        read_urls(data)


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "secret").write_text("secret")
    doctype = f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "file://{tmp_path}/secret">]>'
    assert read_urls(doctype + build_sitemap("http://a.test/&x;", ESCAPED_URL)) == [URL]


def test_a_gzip_bomb_stops_at_the_size_limit():
    bomb = gzip.compress(b"<urlset>") + gzip.compress(b"<a/>".ljust(10**6)) * 200
    with pytest.raises(MalformedSitemapError, match="over 100 MB"):
        read_urls(bomb)


def test_a_large_file_is_streamed():
    file = BytesIO(
        gzip.compress(build_sitemap(*(f"{ESCAPED_URL}{index}" for index in range(50_000))).encode())
    )
    tracemalloc.start()
    match_count = sum(
        entry.href == f"{URL}{index}" for index, entry in enumerate(read_sitemap(file))
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert match_count == 50_000 and peak < 2_000_000


@given(st.binary(max_size=60), st.booleans())
def test_entries_before_corrupt_data_are_yielded(garbage, is_compressed):
    data, entries = build_sitemap(URL).removesuffix("</urlset>").encode() + garbage, []
    with suppress(MalformedSitemapError):
        entries.extend(read_sitemap(BytesIO(gzip.compress(data) if is_compressed else data)))
    assert entries[0].href == URL
