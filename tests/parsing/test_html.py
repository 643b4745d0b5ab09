from html import escape

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st
from itemadapter import ItemAdapter

from crawlers.items import Link, Page
from crawlers.parsing.css import read_css
from crawlers.parsing.html import read_html
from crawlers.parsing.limits import is_cheap_html
from crawlers.parsing.link_relations import read_link_headers
from crawlers.parsing.srcset import parse_srcset
from crawlers.parsing.text import parse_html

BASE_URL = "http://a.test/"


def describe_links(links):
    return [f"{link.kind} {link.url.removeprefix(BASE_URL)}" for link in links]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<map><area href=a></map><iframe src=b></iframe>", ["page a", "page b"]),
        ("<frameset><frame src=a></frameset>", ["page a"]),
        ("<link rel=NEXT href=a><link rel=alternate hreflang=de href=b>", ["page a", "page b"]),
        ("<link rel=canonical href=a><link rel=preconnect href=b>", ["page a"]),
        ("<img src=a data-src=b srcset='c 2x'>", ["image a", "image b", "image c"]),
        ("<picture><source srcset=a></picture><audio><source src=b>", ["image a", "media b"]),
        ("<link rel=modulepreload href=a><script src=b></script>", ["script a", "script b"]),
        ("<meta property=og:image content=a>", ["og_image a"]),
        ("<meta name=twitter:image content=a>", ["og_image a"]),
        ("<video src=a poster=b>", ["media a", "image b"]),
        (
            "<p style='background:URL(a)'><a href=b style='mask:url(c)'>",
            ["image a", "image c", "page b"],
        ),
        ("<span style='background:image-set(\"a\" 1x)'><p style='color:rgb(0,0,0)'>", ["image a"]),
        (
            "<style>@IMPORT 'a'</style><body background=b><table background=c>",
            ["stylesheet a", "image b", "image c"],
        ),
        ("<link rel=preload as=image imagesrcset='a 1x, b 2x'>", ["image a", "image b"]),
        ("<link rel=preload as=video href=a><link rel=manifest href=b>", ["media a", "media b"]),
        (
            "<link rel=prefetch href=a.js?v=1><link rel=prefetch href=b>",
            ["script a.js?v=1", "page b"],
        ),
        ("<link rel=mask-icon href=a><link rel=license href=b>", ["image a", "page b"]),
        ("<link rel=alternate media=handheld href=a><link rel=edit href=b>", ["page a"]),
        (
            "<base href=d/><iframe src=a srcdoc='<a href=b></a><img src=c>'>",
            ["page d/b", "image d/c"],
        ),
        ("<object data=a></object><meta property=og:video content=b>", ["media a", "media b"]),
        (
            "<svg><a xlink:href=a></a><image href=b /><use xlink:href=c#i />",
            ["page a", "image b", "image c"],
        ),
        ("<svg><feImage href=a /><script href=b /><use href=#i />", ["image a", "script b"]),
        ("<q cite=/a></q><q cite='A. Author'></q><img longdesc=/b>", ["page a", "page b"]),
        ("<form action=a><button formaction=b></button></form><a ping=c>", []),
        ("<!-- <a href=a> --><script>'<a href=b>'</script><textarea><a href=c>", []),
        ("<a href='javascript:go()'></a><img src='data:,'><img src=''>", []),
    ],
)
def test_links_are_extracted_from_each_element_type(html, expected):
    assert describe_links(read_html(html, BASE_URL).links) == expected


def test_a_link_keeps_its_text_rel_and_region():
    html = "<header><nav><a href='a#x' rel=NoFollow> One\n<b>two</b></a></nav></header>"
    html += "<div role=contentinfo><a href=b><img alt=Logo></a></div>"
    assert read_html(html, BASE_URL).links == [
        Link(f"{BASE_URL}a", "x", text="One two", rel="nofollow", region="nav"),
        Link(f"{BASE_URL}b", text="Logo", region="footer"),
    ]


@given(
    st.lists(st.sampled_from(["div", "nav", "main", "div role=banner", "/div", "a"]), max_size=12)
)
def test_the_region_of_a_link_is_its_nearest_landmark(tags):
    html = "".join("<a href=a></a>" if tag == "a" else f"<{tag}>" for tag in tags)
    expected = []
    for node in parse_html(html).css("a"):
        while node and node.tag not in ("nav", "main") and "role" not in node.attributes:
            node = node.parent
        expected.append(node and ("header" if node.tag == "div" else node.tag))
    assert [link.region for link in read_html(html, BASE_URL).links] == expected


def test_css_links_are_extracted():
    css = """/* url(no) */ @import "a"; @import url(b); p::after{content:"url(no)"}
        @font-face{font-family:x;src:url('c')} p{background:URL( d\\29  )}"""
    assert describe_links(read_css(css, BASE_URL)) == [
        "stylesheet a",
        "stylesheet b",
        "font c",
        "image d)",
    ]


def test_image_set_options_are_extracted():
    css = """p{background:-webkit-image-set("a" type("image/avif") 1x, url(b) 2x, url("c)") 3x,
        linear-gradient(rgb(0 0 0), red) 4x, 'd' 5x); content:"no"; cursor:url(e)}"""
    expected = [f"image {path}" for path in ("a", "b", "c)", "d", "e")]
    assert describe_links(read_css(css, BASE_URL)) == expected


def test_link_headers_are_extracted():
    headers = [
        ("link", '<a,1>; title="x, <no>; rel=next"; REL="prev start"; rel=edit, <no>; rel=edit'),
        ("Link", "<b>;rel=preload;as=font,</c>; rel=alternate; hreflang=de"),
        ("X-Link", "<no>; rel=next"),
    ]
    assert describe_links(read_link_headers(headers, BASE_URL)) == ["page a,1", "font b", "page c"]


def test_an_expensive_inline_frame_is_not_parsed_outside_the_sandbox():
    frame = "<a href=a></a>" + "".join(f"<p><font id={index}>x</p>" for index in range(1500))
    html = f'<iframe srcdoc="{escape(frame)}"></iframe>'
    assert is_cheap_html(html, BASE_URL) and read_html(html, BASE_URL).links == []


def test_items_work_through_itemadapter():
    page = ItemAdapter(Page(url=BASE_URL, links=[Link(BASE_URL)])).asdict()
    assert (page["kind"], page["links"][0]["malformed"]) == ("page", False)


path_strategy = st.from_regex(r"[a-z]([a-z,=/]{0,8}[a-z])?", fullmatch=True)


@given(st.lists(st.tuples(path_strategy, st.sampled_from([" 1x,", " 200w , ", ", ", "\n2x,\n"]))))
def test_srcset_urls_round_trip(candidates):
    assert parse_srcset("".join(map("".join, candidates))) == [url for url, _ in candidates]


@given(st.lists(path_strategy, max_size=8), st.text(max_size=20))
def test_links_are_found_beside_any_text(paths, text):
    html = "".join(f'<p>{escape(text)}<a href="{path}">{escape(text)}</a>' for path in paths)
    assert describe_links(read_html(html, BASE_URL).links) == [f"page {path}" for path in paths]


MARKUP_TOKENS = [
    "<a href=",
    "<base href=",
    "<img srcset=",
    "<style>",
    "url(",
    "image-set(",
    "<iframe srcdoc=",
    "<p style=",
    "@import",
    "\\",
    "d800",
    "'",
]
MARKUP_TOKENS += [
    "<meta http-equiv=refresh content=",
    "0;url=",
    ">",
    "<svg>",
    "<title>",
    "&#xD800;",
    "//[",
]


@given(st.lists(st.sampled_from(MARKUP_TOKENS) | st.text(max_size=3), max_size=25).map("".join))
def test_any_document_gives_links_that_can_be_stored(text):
    links = read_html(text, BASE_URL).links + read_css(text, BASE_URL)
    assert [Link(**fields) for fields in orjson.loads(orjson.dumps(links))] == links
