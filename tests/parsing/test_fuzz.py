"""Fuzzes the parsers with text built from their own tokens. FUZZ sets the example count."""

import gzip
import os
from contextlib import suppress
from io import BytesIO

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crawlers.errors import UsageError
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.hooks import CrawlHooks
from crawlers.frontier.url_filter import UrlFilter
from crawlers.options import CrawlOptions, validate_options
from crawlers.options.files import read_urls
from crawlers.parsing.content.main_content import extract_main_content
from crawlers.parsing.css import read_css
from crawlers.parsing.html import read_html
from crawlers.parsing.robots import read_robots
from crawlers.parsing.selectors import to_xpath
from crawlers.parsing.sitemaps import MalformedSitemapError, NotASitemapError, read_sitemap
from crawlers.parsing.srcset import parse_srcset
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.resolve import HTTP_PREFIXES
from crawlers.storage.jsontext import from_json, to_json
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.shared_state import SharedState

fuzz_settings = settings(max_examples=int(os.environ.get("FUZZ", 40)))
URL = "http://a.test/b/c?d"
COMMON_TOKENS = (
    " |\n|\r|\t|\0|,|;|'|\"|\\|/|//|:|#|?|%|%zz|[|]|{|}|(|)|*|@|=|é|\ufeff|0|9e999|-1|a|http://|.."
)


def build_text_strategy(tokens):
    token_strategy = st.sampled_from(f"{COMMON_TOKENS}|{tokens}".split("|"))
    return st.lists(token_strategy | st.text(max_size=2), max_size=14).map("".join)


def assert_enqueueable(links):
    """Assert that each of `links` yields a valid queue entry, or is skipped."""
    options = CrawlOptions(url=URL, scope="all", resources="all")
    hooks, state = CrawlHooks(), SharedState()
    factory = EntryFactory(options, hooks, state, UrlFilter(options, hooks, state))
    for link in links:
        assert link.malformed or ":" in link.url
        entry = None if link.malformed else factory.create_start_entry(link.url)
        if isinstance(entry, QueueEntry):
            assert entry.url.startswith(HTTP_PREFIXES) and entry.host


@fuzz_settings
@given(build_text_strategy("re:|(?|+|{2,1}|{99999999999}|(?i)|\\1|(?P<"), build_text_strategy("b"))
def test_patterns(pattern, url):
    with suppress(ValueError):
        assert UrlPatterns([pattern], ignore_case=True).match(url) in (None, pattern)
    with suppress(ValueError):
        assert isinstance(to_xpath(pattern), str)


@fuzz_settings
@given(build_text_strategy("a.jpg| 2x| 100w|data:"))
def test_srcset(text):
    assert all(url and url in text for url in parse_srcset(text))


@fuzz_settings
@given(build_text_strategy("url(|@import |/*|*/|\\110000|\\d800 |image-set("))
def test_css(text):
    assert_enqueueable(read_css(text, URL))


@fuzz_settings
@given(
    build_text_strategy(
        "<a href=|<base href=|<img srcset=|>|<script>|<main>|<frameset>|<nav>|<svg>|"
        "<title>|&#xD800;|"
        "<meta http-equiv=refresh content=0;url=|<body class=nav onload=|#/|javascript:"
    )
)
def test_html(text):
    assert_enqueueable(read_html(text, URL, "cp1251", scripts=True).links)
    assert extract_main_content(text).html is not None


@fuzz_settings
@given(
    build_text_strategy(
        "<urlset>|<url>|<loc>|</loc>|</url>|<rss>|<item>|<link>|<?xml encoding='x'?>|<!DOCTYPE|&a;"
    ),
    st.sampled_from([bytes, gzip.compress, lambda data: gzip.compress(data)[:-6]]),
)
def test_sitemaps(text, encode):
    with suppress(MalformedSitemapError, NotASitemapError):
        assert all(entry.href for entry in read_sitemap(BytesIO(encode(text.encode()))))


@fuzz_settings
@given(build_text_strategy("User-agent: *\n|Disallow: |Allow: |Crawl-delay: |Sitemap: |$|nan|inf"))
def test_robots(text):
    robots = read_robots(text.encode(), frozenset({"crawlers"}))
    assert robots.crawl_delay >= 0 and "\n" not in (robots.find_disallow_rule(URL) or "")


@fuzz_settings
@given(
    build_text_strategy("URL|a.test|sep=;|`|/path|https://b.test/x"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_list_files(tmp_path, text, encoding):
    (path := tmp_path / "urls.csv").write_bytes(text.encode(encoding))
    with suppress(UsageError):
        assert all(url.startswith(HTTP_PREFIXES) for url in read_urls(path, [URL]))


@pytest.mark.parametrize("name", CrawlOptions.model_fields)
@settings(max_examples=fuzz_settings.max_examples // 8)
@given(build_text_strategy('["|"]|{"a":|{1..3}|inf|nan|MB|h|true|re:|~|\udcff|x.y'))
@example("~nobody-here")
def test_options(name, text):
    with suppress(UsageError):
        stored = validate_options({name: text}).model_dump(mode="json", exclude={"exclude_file"})
        restored = validate_options(from_json(to_json(stored))).model_dump(mode="json")
        assert restored[name] == stored.get(name)
