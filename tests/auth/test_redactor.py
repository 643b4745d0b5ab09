"""Which values are secrets, and that each escaped form of one is redacted and restored."""

import re
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import Request, Spider
from scrapy.http import Response
from scrapy_playwright.page import PageMethod

from crawlers.auth.cookies import CookieStore
from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret_store import SecretStore
from crawlers.frontier.serialization import deserialize_request, serialize_request
from crawlers.options import validate_options
from crawlers.parsing.urls.resolve import resolve_url
from tests.support.escapes import TEXT_ENCODERS, URL_ENCODERS

SITE = "https://a.test/"
RANDOM_ID = "9f8e7d6c5b4a39281706f5e4"
UUID = "550e8400-e29b-41d4-a716-446655440000"
passwords = st.builds(
    "{}Zq7{}xK2{}".format, *[st.text("ab1 &<>\"'/\\+=%#?;:@~é€😀", max_size=4)] * 3
).filter(lambda password: password == password.strip(' "') and unquote(password) == password)


def build_redactor(*cookie_lines, set_by=SITE, **arguments) -> SecretRedactor:
    credentials = SiteCredentials(validate_options(arguments), [SITE])
    response = Response(set_by, headers={"Set-Cookie": [*cookie_lines]})
    CookieStore(credentials).extract_cookies(response, Request(set_by))
    return credentials.redactor


@given(passwords, st.sampled_from(TEXT_ENCODERS))
def test_every_escaped_form_is_redacted(password, encode):
    redactor = build_redactor(auth=f"me:{password}")
    page = f"before({encode(password)})after"
    assert redactor.redact(page) == "before([secret])after"
    for encoding in ("utf-8", "utf-16-le"):
        redacted = redactor.redact_bytes(page.encode(encoding), encoding)
        assert redacted.decode(encoding) == "before([secret])after"


@given(passwords, st.sampled_from(URL_ENCODERS), st.sampled_from(["/p/{}/x", "/?a=1&k={}&b"]))
def test_a_url_is_restored_as_written_and_equivalently_by_another_worker(
    password, encode, template
):
    redactor, other_worker = (build_redactor(auth=f"me:{password}") for _ in range(2))
    url = resolve_url(SITE, template.format(encode(password)))
    stored = redactor.redact_url(url)
    assert "Zq7" not in stored and redactor.redact_url(stored) == stored == resolve_url(
        SITE, stored
    )
    assert redactor.restore_placeholders(stored, stored) == url
    assert unquote(other_worker.restore_placeholders(stored, stored)) == unquote(url)


@pytest.mark.parametrize("origin", ["https://b.test", "https://x.a.test", "http://a.test"])
def test_a_configured_secret_is_never_restored_for_another_origin(origin):
    redactor = build_redactor(token=RANDOM_ID)
    stored = redactor.redact_url(f"{origin}/{RANDOM_ID}/?a=1&t={RANDOM_ID}")
    assert re.fullmatch(
        rf"{origin}/~secret-\w+~/\?a=1", redactor.restore_placeholders(stored, stored)
    )


def test_a_cookie_is_restored_only_where_it_is_sent():
    redactor = build_redactor(f"sid={RANDOM_ID}; Domain=a.test")
    stored = redactor.redact_url(f"{SITE}?s={RANDOM_ID}")
    restored = {
        origin: RANDOM_ID in redactor.restore_placeholders(stored, origin)
        for origin in (SITE, "https://x.a.test/", "https://a.test:8/", "https://xa.test/")
    }
    assert [*restored.values()] == [True, True, False, False]


@pytest.mark.parametrize(
    "line",
    [
        "keyword=garden-tools",
        "author=jane-doe-1984",
        "sidebar=collapsed-left",
        "design=Modern2024Blue",
        "sort_key=price-ascending",
        "login_hint=garden-tools",
        "zone=Europe/Amsterdam; HttpOnly",
        "seen=2024-01-15T10:30:00Z; HttpOnly",
        f"next_token={RANDOM_ID}",
        f"product={RANDOM_ID}",
    ],
)
def test_an_ordinary_cookie_is_no_secret(line):
    assert not build_redactor(line)


def test_a_cookie_that_repeats_the_id_of_its_page_is_no_secret():
    line = f"last={RANDOM_ID}; HttpOnly"
    assert build_redactor(line) and not build_redactor(line, set_by=SITE + RANDOM_ID)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("headers", "X-Api-Version: 2024-01-15"),
        ("headers", "X-Tenant: AcmeCorp"),
        ("headers", "X-Client: crawler/1.2.3"),
        ("cookies", "keyword=garden-tools"),
        ("cookies", "logged_in=yes"),
        ("query", "category=garden-tools"),
    ],
)
def test_an_ordinary_argument_is_no_secret(name, value):
    assert build_redactor(**{name: value}).redact(value) == value


@pytest.mark.parametrize(
    ("option", "name", "value", "is_secret"),
    [
        ("cookies", "user_id", "12345678", False),
        ("cookies", "orgId", UUID, False),
        ("query", "order_id", "12345678", False),
        ("headers", "X-Tenant", UUID, False),
        ("headers", "X-Account-Id", RANDOM_ID, False),
        ("cookies", "session_id", "12345678", True),
        ("cookies", "id", UUID, True),
        ("cookies", "user", UUID, True),
        ("cookies", "account", f"7.{RANDOM_ID}", True),
        ("query", "appid", UUID, True),
        ("headers", "X-Tenant-Key", UUID, True),
    ],
)
def test_an_identifier_is_no_secret(option, name, value, is_secret):
    separator = ": " if option == "headers" else "="
    redactor, url = build_redactor(**{option: name + separator + value}), f"{SITE}u/{value}"
    assert (redactor.redact(value) != value, redactor.redact_url(url) != url) == (is_secret,) * 2


def test_a_password_that_is_a_long_word_is_redacted_in_text_and_changes_no_url():
    redactor = build_redactor(auth="bob:sunflower")
    redactor.add_password("p", "marigolds", SITE)
    assert redactor.redact("sunflower, marigolds, sunflowers") == "[secret], [secret], sunflowers"
    for url in (f"{SITE}sunflower/marigolds", "https://sunflower.test/?q=sunflower"):
        assert redactor.redact_url(url) == url
    assert "sunflower" not in redactor.redact_url(f"{SITE}?password=sunflower")


@pytest.mark.parametrize("mark", "\"'")
def test_a_secret_with_a_doubled_quotation_mark_is_redacted(mark):
    redactor = build_redactor(token=f"Qx7{mark}wTn5Lp")
    assert redactor.redact_bytes(f'a,"Qx7{mark * 2}wTn5Lp"'.encode()) == b'a,"[secret]"'


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("attribute", "is_kept"),
    [
        ("Max-Age=" + "9" * 500, True),
        ("max-age = " + "9" * 5000, True),
        ("Max-Age=-" + "9" * 500, False),
        ("Max-Age=0", False),
        ("Max-Age=60", True),
        ("Expires=Mon, 01 Foo 2090 00:00:00 GMT", True),
        ("Expires=Mon, 01 Jan " + "9" * 5000, True),
        ("Expires=Mon, 01 Jan 1990 00:00:00 GMT", False),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_cookie_with_an_extreme_expiry_loses_no_cookie(attribute, is_kept):
    cookies = CookieStore(SiteCredentials(validate_options({}), [SITE]))
    response = Response(SITE, headers={"Set-Cookie": [f"a=1; {attribute}", "b=2"]})
    cookies.extract_cookies(response, Request(SITE))
    assert cookies.get_cookie_pairs() == ({"a=1", "b=2"} if is_kept else {"b=2"})


@pytest.mark.parametrize(
    ("arguments", "page", "expected"),
    [
        ({"auth": "me:hunter2"}, "Hi hunter2", "Hi [secret]"),
        ({"auth": "me:admin"}, "admin me:admin password=admin", "admin me:* password=*"),
        ({"auth": "me:admin"}, "Basic bWU6YWRtaW4=", "Basic *"),
        ({"token": "abc"}, "abc Bearer abc Bearer abcd", "abc Bearer * Bearer abcd"),
        ({"query": "api_key=1234"}, '1234 {"api_key": "1234"}', '1234 {"api_key": "*"}'),
        ({"headers": "X-Key: open-sesame"}, "open-sesame", "*"),
        ({"cookies": "sid=s%3Aab12%2Fcd34"}, "s:ab12/cd34 s%253Aab12%252Fcd34", "* *"),
        ({"proxy": "http://me:Pr0xy%21pw@p.test"}, "Pr0xy!pw", "*"),
    ],
)
def test_short_and_decoded_credentials(arguments, page, expected):
    assert build_redactor(**arguments).redact(page) == expected.replace("*", "[secret]")


def test_the_password_of_a_page_method_stays_out_of_the_queue():
    redactor, spider = build_redactor(), Spider("any")
    secret_store = SecretStore(redactor)
    methods = [PageMethod("fill", "#password", "hunter2-xyz"), PageMethod("click", "button")]
    serialized = serialize_request(Request(SITE, meta={"playwright_page_methods": methods}), spider)
    secret_store.extract_secrets(SITE, serialized)
    assert "hunter2" not in repr(serialized) + redactor.redact("Hi hunter2-xyz")
    ((label, tag),) = serialized["secrets"].items()
    request = secret_store.inject_secret(deserialize_request(SITE, serialized, spider), label, tag)
    assert request.meta["playwright_page_methods"][0].args == ("#password", "hunter2-xyz")


def test_only_the_credentials_of_a_spiders_request_are_redacted_elsewhere():
    redactor, headers = build_redactor(), {"Cookie": f"sid={RANDOM_ID}; keyword=garden-tools"}
    request = Request(SITE, headers=headers, cb_kwargs={"day_pass": "family-ticket"})
    SecretStore(redactor).extract_secrets(SITE, serialize_request(request, Spider("any")))
    page = "{} garden-tools family-ticket"
    assert redactor.redact(page.format(RANDOM_ID)) == page.format("[secret]")
