import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.parsing.html import read_html
from crawlers.parsing.limits import LimitExceededError, is_cheap_html
from crawlers.parsing.sandbox import check_css, check_html
from crawlers.parsing.text import parse_html

URL = "http://a.test/"
ATTRIBUTES = " ".join(f"a{index}" for index in range(2000))
EXPENSIVE_PAGES = {
    "cloned elements": "<p>" + "".join(f"<b a{index}>" for index in range(1500)) + "<p>x" * 4000,
    "cloned value": f"<p><b title='{'x' * 70_000}'>" + "<p>x" * 7000,
    "cloned attributes": f"<p><b {ATTRIBUTES}>" + "<p>x" * 2000,
    "end tag in a value": f"<p><b title='></b>' {ATTRIBUTES}>" + "<p>x" * 2000,
    "end tag in a comment": f"<p><b {ATTRIBUTES}><!--</b>-->" + "<p>x" * 2000,
    "ignored end tags": "<div></b>" * 100_000,
    "growing text": "x" * 900_000 + "<table>" + "y<tr a=bbbbbbbbbbbbb>" * 9000,
    "long base": f"<base href=/{'a' * 40_000}/><img srcset='{', '.join(map(str, range(5000)))}'>",
}


@pytest.mark.parametrize("name", EXPENSIVE_PAGES)
def test_an_expensive_page_is_rejected(name):
    with pytest.raises(LimitExceededError):
        asyncio.run(check_html(EXPENSIVE_PAGES[name], URL))


def test_a_large_page_is_read_as_in_process_even_after_a_rejection():
    html = "<title>é</title><script>run()</script>" + "<li><a href=/a?é#b>Item</a>" * 12_000
    with pytest.raises(LimitExceededError, match="MB of memory"):
        asyncio.run(check_html(EXPENSIVE_PAGES["cloned attributes"], URL))
    document = asyncio.run(check_html(html, URL, "cp1252", scripts=True))
    assert document == read_html(html, URL, "cp1252", scripts=True)


def test_an_ordinary_page_needs_no_subprocess():
    card = '<li class="card"><a href="/a"><img src=b.png><b>Name</b> <span>Text</span></a>'
    assert is_cheap_html("<base href=/><style>a > b {}</style>" + card * 500, URL)


def test_a_stylesheet_is_rejected_by_the_total_length_of_its_urls():
    css = "a{b:url(c)}" * 20_000
    asyncio.run(check_css(css, URL))
    with pytest.raises(LimitExceededError, match="its links total"):
        asyncio.run(check_css(css, URL + "a" * 2000 + "/"))


MARKUP_TOKENS = (
    "<b>|</b>|<p>|</p>|<div>|</div>|<i>|</i>|<svg>|</svg>|<a>|</a>|<table>|<!--|<span t='|'>|x"
)


@given(st.lists(st.sampled_from(MARKUP_TOKENS.split("|")), max_size=12))
def test_a_page_that_clones_a_large_element_is_never_cheap(tokens):
    html = f"<p><b title={'x' * 60_000}>{''.join(tokens)}</b>" + "</div><p>x" * 40
    clone_count = len(parse_html(html).css("b[title]"))
    assert clone_count < 30 or not is_cheap_html(html + "<p>x" * 1000, URL)
