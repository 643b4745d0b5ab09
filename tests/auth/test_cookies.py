from datetime import UTC, datetime
from urllib.parse import urlparse

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request
from scrapy.http import Response

from crawlers.auth.cookies import CookieStore
from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.set_cookie import parse_cookie_date, parse_set_cookie
from crawlers.options import validate_options

PAGE = "https://www.example.com/shop/list"
INSECURE_PAGE = PAGE.replace("https", "http")
SIBLING = "https://api.example.com/shop/list"


def build_store(*headers, url=PAGE):
    store = CookieStore(SiteCredentials(validate_options({}), [url]))
    set_cookies(store, url, *headers)
    return store


def set_cookies(store, url, *headers):
    store.extract_cookies(Response(url, headers={"Set-Cookie": headers}), Request(url))


def get_header(store, url=PAGE):
    store.set_cookie_header(request := Request(url))
    return request.headers.get("Cookie", b"").decode()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("a=1; Max-Age=3600.0", "a=1"),
        ("a=1; Max-Age=0.0", "a=1"),
        ("a=1; Max-Age=0; Max-Age=soon", ""),
        ("a=1; Max-Age=60; Expires=1 Jan 1990 00:00:00", "a=1"),
        ("a=1; Expires=1 Jan 2200 00:00:00; Max-Age=0", ""),
        ("a=1; Expires=Thu, 01-Jan-70 00:00:01 GMT", ""),
        ("a=1; Expires=Tue, 01-Jan-69 00:00:01 GMT", "a=1"),
        ("a=1; Expires=0", "a=1"),
        ("a=1; Domain=", "a=1"),
        ("a=1; Domain=.EXAMPLE.com", "a=1"),
        ("a=1; Domain=com", ""),
        ("a=1; Domain=ample.com", ""),
        ("a=1; Domain=other.com; Domain=example.com", "a=1"),
        ("a=1; Path=/sho", ""),
        ("a=1; Path=/shop/list/", ""),
        ("a=1; Path=relative", "a=1"),
        ("a=1; Version=1; Port=81; Discard", "a=1"),
        (' a b = "x, y=z" ', 'a b="x, y=z"'),
        ("expires=1", "expires=1"),
        ("nameless", "nameless"),
        ("a=", "a="),
        ("=", ""),
        ("a=café", "a=café"),
        ("a=\x01", ""),
        ("a=" + "x" * 4096, ""),
        ("a=1; SameSite=None", ""),
        ("a=1; SameSite=None; Secure", "a=1"),
        ("__Secure-a=1", ""),
        ("__host-a=1; Secure", ""),
        ("__Host-a=1; Secure; Path=/; Domain=example.com", ""),
        ("__Host-a=1; Secure; Path=/", "__Host-a=1"),
        ("=__Host-a=1; Secure; Path=/", ""),
    ],
    ids=lambda value: ascii(value)[:50],
)
def test_set_cookie_is_parsed_as_rfc_6265bis_specifies(header, expected):
    assert get_header(build_store(header)) == expected


def test_cookies_are_selected_by_host_path_and_scheme():
    store = build_store("root=1; Path=/", "host=1", "site=1; Domain=example.com", "tls=1; Secure")
    set_cookies(store, PAGE, "host=2")
    assert get_header(store) == "host=2; site=1; tls=1; root=1"
    assert get_header(store, INSECURE_PAGE) == "host=2; site=1; root=1"
    assert get_header(store, SIBLING) == "site=1"
    assert get_header(store, "https://a.www.example.com/shop") == "site=1"
    assert get_header(store, "https://www.example.com/shopping") == "root=1"
    assert get_header(store, "https://www.example.com:8443/shop") == ""


@pytest.mark.parametrize(
    ("host", "domain", "expected"),
    [
        ("localhost", "localhost", "a=1"),
        ("127.0.0.1", "127.0.0.1", "a=1"),
        ("127.0.0.1", "0.0.1", ""),
        ("[::1]", "", "a=1"),
        ("shop.co.uk", "co.uk", ""),
        ("shop.test", "test", ""),
    ],
)
def test_domain_is_no_public_suffix_or_part_of_an_address(host, domain, expected):
    url = f"http://{host}/"
    assert get_header(build_store(f"a=1; Domain={domain}", url=url), url) == expected


def test_an_insecure_response_neither_sets_nor_replaces_a_secure_cookie():
    store = build_store("a=1; Secure")
    set_cookies(store, INSECURE_PAGE, "a=2", "b=2; Secure")
    assert get_header(store) == "a=1"


def test_a_cookie_for_each_page_does_not_evict_the_session():
    store = build_store("session=1; HttpOnly", *(f"seen{index}=1" for index in range(500)))
    pairs = get_header(store).split("; ")
    assert (len(pairs), pairs[0], pairs[-1]) == (180, "session=1", "seen499=1")


def test_the_attributes_of_a_spiders_cookies_apply():
    cookies = [
        {"name": "tls", "value": 1, "secure": True},
        {"name": b"site", "value": b"2", "domain": "example.com", "secure": False},
        {"name": "unset", "value": None},
    ]
    (store := build_store()).add_request_cookies(Request(INSECURE_PAGE, cookies=cookies))
    headers = [get_header(store, url) for url in (PAGE, INSECURE_PAGE, SIBLING)]
    assert headers == ["tls=1; site=2", "site=2", "site=2"]


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2069, 1, 1)),
    st.sampled_from(["%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %B %e %T %Y"]),
)
def test_each_date_format_is_parsed(date, date_format):
    expected = date.replace(microsecond=0, tzinfo=UTC).timestamp()
    assert parse_cookie_date(date.strftime(date_format)) == expected


@given(
    st.lists(
        st.binary(max_size=8)
        | st.sampled_from([b"sid=", b"; Domain=", b"; Max-Age=", b"; Expires=", b"com", b"9" * 400])
    ).map(b"".join)
)
def test_any_header_gives_a_cookie_of_its_own_site_or_none(header):
    cookie = parse_set_cookie(header, urlparse(PAGE), 0)
    assert cookie is None or cookie.domain == "www.example.com"
    store = build_store(header)
    assert len(store.list_browser_cookies(None)) <= 1
    assert get_header(store, "https://other.com/shop/list") == ""
