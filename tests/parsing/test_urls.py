import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.parsing.urls.fingerprint import UrlFingerprinter
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.resolve import (
    LinkResolver,
    parse_user_url,
    resolve_url,
    split_fragment,
    strip_userinfo,
)
from crawlers.parsing.urls.scope import CrawlScope

URL_TOKENS = ["/", "//", "\\", ".", "..", "?", "#", "#/", "a", "B", "é", "%2e", "%C3%A9", " ", "\t"]
URL_TOKENS += ["\n", ":", "@", "&", "=", "http:", "https://", "x.test", ";", "%", "[", "\0"]
href_strategy = st.lists(st.sampled_from(URL_TOKENS), max_size=7).map("".join)
url_strategy = href_strategy.map(
    lambda tail: resolve_url("http://a.test/", "http://a.test/d/" + tail)
)


@given(st.sampled_from(["", "user@", "user:p%40ss@"]), href_strategy, href_strategy)
def test_only_the_userinfo_is_removed_from_a_url(userinfo, middle, tail):
    rest = f"a.test/{middle}//name@{tail}"
    url = resolve_url("http://a.test/", f"http://{userinfo}{rest}")
    assert strip_userinfo(url) == resolve_url("http://a.test/", f"http://{rest}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/go?to=http://me@b.test/", "/go?to=http://me@b.test/"),
        ("mailto:a@a.test?body=http://me@b.test", "mailto:a@a.test?body=http://me@b.test"),
        ("file:///@scope/name", "file:///@scope/name"),
        ("//me:p@ss@a.test:bad/", "//a.test:bad/"),
        ("HTTP:\\\\me:pass@a.test:bad", "HTTP:\\\\a.test:bad"),
        ("url=http://me:pass@a.test/", "url=http://a.test/"),
        ("Tried http://a:b@a.test/, http://c:d@b.test", "Tried http://a.test/, http://b.test"),
    ],
)
def test_userinfo_in_unresolved_text(text, expected):
    assert strip_userinfo(text) == expected


@given(url_strategy, st.lists(href_strategy, max_size=30))
def test_the_cached_resolver_agrees_with_the_url_standard(page_url, hrefs):
    for href in hrefs:
        resolved = resolve_url(page_url, href)
        if resolved is None or resolved.startswith("http"):
            expected = resolved and strip_userinfo(split_fragment(resolved)[0])
            assert LinkResolver(page_url)(href)[0] == expected


@given(url_strategy)
def test_fingerprinting_is_idempotent(page_url):
    fingerprint = UrlFingerprinter().get_fingerprint(split_fragment(page_url)[0])
    assert UrlFingerprinter().get_fingerprint(fingerprint) == fingerprint


@given(st.permutations(["a=1", "b=%C3%A9", "c", "utm_medium=x", "PHPSESSID=1"]))
def test_the_order_of_parameters_does_not_matter(parameters):
    fingerprint = UrlFingerprinter().get_fingerprint("http://a.test/?" + "&".join(parameters))
    assert fingerprint == "http://a.test/?a=1&b=%C3%A9&c"


@pytest.mark.parametrize(
    ("path", "other_path"),
    [("/a", "/a/"), ("/a", "/A"), ("/a%2Fb", "/a/b"), ("/?sid=1", "/?sid=2"), ("/#/a", "/#/b")],
)
def test_distinct_pages_have_distinct_fingerprints(path, other_path):
    get_fingerprint = UrlFingerprinter().get_fingerprint
    assert get_fingerprint(f"http://a.test{path}") != get_fingerprint(f"http://a.test{other_path}")


def test_keep_params_overrides_the_tracking_parameters():
    fingerprinter = UrlFingerprinter(keep_params=["utm_id"])
    assert fingerprinter.get_fingerprint("http://a.test/?utm_id=1&utm_x=2").endswith("id=1")


def test_a_query_is_sent_in_the_encoding_of_its_page():
    assert LinkResolver("http://a.test/", "cp1252")("/é?é")[0] == "http://a.test/%C3%A9?%E9"


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("example.com", "https://example.com/"),
        (" Example.com:8443/a#top", "https://example.com:8443/a"),
        ("localhost:8000", "http://localhost:8000/"),
        ("10.0.0.1/x", "http://10.0.0.1/x"),
        ("[::1]:81", "http://[::1]:81/"),
    ],
)
def test_user_urls_are_normalized(text, url):
    assert parse_user_url(text) == url


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("/blog", "/en/blog/1", True),
        ("a.b", "/axb", False),
        ("*.pdf", "/a.pdf?v=1", True),
        ("*.pdf", "/a.pdf.html", False),
        ("/tag/*?page=*", "/tag/x?page=2", True),
        (r"re:/\d+$", "/12", True),
        ("/café", "/caf%C3%A9", True),
    ],
)
def test_pattern_matching(pattern, path, expected):
    assert bool(UrlPatterns([pattern]).match(f"http://h.test{path}")) == expected


@pytest.mark.parametrize(
    ("mode", "start", "url", "expected"),
    [
        ("host", "https://www.a.com/", "http://a.com/x", True),
        ("host", "https://a.com/", "https://a.com:8443/", False),
        ("host", "https://a.com/", "https://b.a.com/", False),
        ("domain", "https://x.a.co.uk/", "https://y.a.co.uk/", True),
        ("domain", "https://a.co.uk/", "https://b.co.uk/", False),
        ("domain", "https://a.github.io/", "https://b.github.io/", False),
        ("path", "https://a.com/docs/index.html", "https://a.com/docs", True),
        ("path", "https://a.com/docs/", "https://a.com/docs-old/", False),
        ("all", "https://a.com/", "https://b.com/", True),
    ],
)
def test_scope_modes(mode, start, url, expected):
    scope = CrawlScope(mode)
    scope.add_root(scope.get_root(start))
    assert (scope.has_site(url) and scope.has_path(url)) == expected
