"""A spider's requests, items and hooks, against a fake site."""

import re
import sqlite3
from base64 import b64decode
from dataclasses import dataclass, field
from datetime import date
from itertools import islice
from pathlib import Path

import attrs
import pydantic
import pytest
import scrapy
from hypothesis import given
from hypothesis import strategies as st
from scrapy import FormRequest, Request
from scrapy.http import JsonRequest

from crawlers import CrawlError, SiteSpider, crawl
from crawlers.frontier.serialization import deserialize_request, serialize_request
from crawlers.parsing.urls.ranges import UrlRange
from crawlers.storage.jsontext import from_json, to_json
from crawlers.testing import fake_site
from tests.support.site import build_link_page

URL = "https://site.test/"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.text() | st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def crawl_fake_site(pages, spider, url=URL, **arguments):
    with fake_site(pages) as site:
        result = crawl(url, spider=spider, sitemaps="off", robots=False, **arguments)
    return result, [
        f"{request.method} {request.url.removeprefix(URL[:-1])}" for request in site.requests
    ]


@given(st.dictionaries(st.text(), JSON), st.binary(), st.text("aé€ "), st.integers())
def test_a_request_survives_a_serialization_round_trip(data, body, header, priority):
    spider = SiteSpider()
    original = Request(URL, spider.parse, "PUT", {"X-A": header}, body, {"a": "b"}, {"own": data})
    original = original.replace(cb_kwargs=data, priority=priority, errback=spider.log_in)
    restored = deserialize_request(
        URL, from_json(to_json(serialize_request(original, spider))), spider
    )
    del restored.meta["verbatim_url"]
    names = {*Request.attributes} - {"parent_id"}
    assert [name for name in names if getattr(restored, name) != getattr(original, name)] == []


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"cb_kwargs": {"a": [range(1)]}}, "cb_kwargs['a'][0] is a range"),
        ({"callback": lambda response: None}, "its callback must be a method of the spider"),
    ],
)
@pytest.mark.parametrize("method", ["parse_sync", "parse_async"])
def test_a_value_that_cannot_be_queued_is_an_error_at_its_line(values, cause, method):
    class UnserializableSpider(SiteSpider):
        routes = {"*": method}

        def parse_sync(self, response):
            yield {"lost": True}
            yield Request(URL + "a", **values)

        async def parse_async(self, response):
            yield {"lost": True}
            yield Request(URL + "a", **values)

    result, request_lines = crawl_fake_site({"/": build_link_page("/b")}, UnserializableSpider)
    (page,) = result.pages()
    assert (page.error, page.links, [*result.items()], request_lines) == (
        "exception",
        [],
        [],
        ["GET /"],
    )
    assert cause in page.error_detail and 'yield Request(URL + "a"' in page.error_detail


def test_a_request_gets_its_callback_whenever_its_link_is_found():
    class LateRequestSpider(SiteSpider):
        routes = {"/list": "parse_listing"}

        def parse_listing(self, response):
            for path in ("/early", "/same", "/later", "/moved", "/same"):
                yield response.follow(path, self.parse_detail, cb_kwargs={"path": path})

        def parse_detail(self, response, path):
            yield {"path": path, "redirect_count": len(response.meta.get("redirect_urls", ()))}

    pages = {
        "/": build_link_page("/early"),
        "/early": build_link_page("/list"),
        "/list": build_link_page("/same"),
    }
    pages |= {"/same": build_link_page("/later"), "/later": "", "/new": ""}
    result, request_lines = crawl_fake_site(
        pages | {"/moved": {"status": 301, "headers": {"Location": "/new"}}}, LateRequestSpider
    )
    items = sorted(tuple(item.values()) for item in result.items())
    assert items == [("/early", 0), ("/later", 0), ("/moved", 1), ("/same", 0)]
    assert [line for line in set(request_lines) if request_lines.count(line) > 1] == ["GET /early"]
    assert result.counts["pages"] == len(set(request_lines))


def test_posts_errbacks_cookies_and_awaited_requests():
    class FormSpider(SiteSpider):
        follow = False

        def parse(self, response):
            for word in "aab":
                yield FormRequest(URL + "post", self.parse_text, formdata={"q": word})
            yield Request(URL + "echo?c", self.parse_text, cookies={"currency": "EUR"})
            yield Request(URL + "gone", self.parse_text, errback=self.handle_failure)
            yield Request(URL + "gone?2", self.await_post, meta={"handle_httpstatus_list": [404]})
            yield Request("https://other.test/", self.parse_text)

        def parse_text(self, response):
            yield {"value": response.text}

        def handle_failure(self, failure):
            yield {"value": str(failure.value.response.status)}

        async def await_post(self, response):
            yield {"value": (await FormRequest(URL + "post", formdata={"q": "w"})).text}

    def redirect_post(request):
        return {"status": 303, "headers": {"Location": f"/echo?{request.body.decode()}"}}

    def echo_request(request):
        return request.headers["Cookie"] if request.url[-2:] == "?c" else request.url[-3:]

    result, request_lines = crawl_fake_site(
        {"/": "", "/post": redirect_post, "/echo": echo_request}, FormSpider
    )
    assert sorted(item["value"] for item in result.items()) == [
        "404",
        "currency=EUR",
        "q=a",
        "q=b",
        "q=w",
    ]
    assert (request_lines.count("POST /post"), result.counts["skipped"]) == (3, 1)


@dataclass
class DataclassItem:
    id: int = field(metadata={"key": True})
    on: date


@attrs.define
class AttrsItem:
    id: int = attrs.field(metadata={"key": True})
    on: date


class PydanticItem(pydantic.BaseModel):
    id: int = pydantic.Field(json_schema_extra={"key": True})
    on: date


class ScrapyItem(scrapy.Item):
    id = scrapy.Field(key=True)
    on = scrapy.Field()


def test_each_kind_of_item_has_a_collection_and_a_key():
    item_classes = (DataclassItem, AttrsItem, PydanticItem, ScrapyItem, dict)

    class ItemClassSpider(SiteSpider):
        def parse(self, response):
            day = 1 + response.meta["depth"]
            return [item_class(id=1, on=date(2026, 1, day)) for item_class in item_classes]

    result, _ = crawl_fake_site({"/": build_link_page("/a"), "/a": ""}, ItemClassSpider)
    database = sqlite3.connect(result.location)
    for item_class in item_classes[:-1]:
        assert [*result.items(item_class)] == [{"id": 1, "on": "2026-01-02"}]
        assert [*database.execute(f'SELECT id, "on" FROM {item_class.__name__}')] == [
            (1, "2026-01-02")
        ]
    assert len([*result.items(dict)]) == 2


def test_hooks_control_order_fingerprints_and_stopping():
    class HookSpider(SiteSpider):
        page_count = 0

        def should_crawl(self, url):
            return "no" not in url

        def priority_of(self, url):
            return int(url.rpartition("/")[2].partition("?")[0] or 0)

        def identity_of(self, url):
            return url.partition("?")[0]

        def parse(self, response):
            self.page_count += 1

        def should_stop(self):
            return self.page_count >= 4

    paths = [f"/{number}" for number in range(1, 30)]
    pages = {"/": build_link_page("/no", "/29?a", *paths)} | dict.fromkeys(paths, "")
    result, request_lines = crawl_fake_site(pages, HookSpider, concurrency=1)
    assert (
        request_lines[:4] == ["GET /", "GET /29?a", "GET /28", "GET /27"]
        and len(request_lines) <= 6
    )
    assert result.reason == "stopped"
    HookSpider.should_stop = SiteSpider.should_stop
    result, request_lines = crawl_fake_site(pages, HookSpider)
    assert (len(request_lines), result.counts["skipped"]) == (30, 2)


def test_a_spider_with_an_invalid_attribute_is_rejected_before_any_request():
    for attributes, cause in [
        ({"routes": {"/a": "missing"}}, "'missing', which is not one of its methods"),
        ({"depth": "deep"}, "argument depth"),
        ({"login_url": "/login"}, "login_url and log_in"),
    ]:
        with pytest.raises(CrawlError, match=cause):
            crawl_fake_site({}, type("Faulty", (SiteSpider,), attributes))


def test_numbered_start_urls_are_generated_lazily():
    result, request_lines = crawl_fake_site(
        {"/list": ""}, SiteSpider, URL + "list?page={1..999999999999}", max_pages=9
    )
    assert sorted(request_lines) == [f"GET /list?page={number}" for number in range(1, 10)]
    assert (result.reason, result.counts["skipped"] < 5000) == ("page_limit", True)
    result, _ = crawl_fake_site({"/list": ""}, SiteSpider, URL + "list?page={1..1100}")
    assert (result.reason, result.counts["pages"]) == ("completed", 1100)
    url_range = UrlRange("/%7B09..10%7D?number={20..0..10}")
    urls = [*islice(map(url_range.get_url, range(99)), url_range.size)]
    assert urls == [f"/{a}?number={b}" for a in ("09", "10") for b in (20, 10, 0)]


def test_each_request_gets_its_own_secrets_and_data_back_after_a_restart():
    class ApiKeySpider(SiteSpider):
        follow = False

        def parse(self, response):
            yield from (
                response.follow(f"/list?{number}", self.parse_listing) for number in range(3)
            )

        def parse_listing(self, response):
            key = f"key-number-{response.url[-1] * 20}"
            for number in range(4):
                cb_kwargs = {"token_id": number, "account": {"access_token": key}}
                url = f"{URL}api?{key[-1]}{number}"
                yield JsonRequest(url, self.parse_api, data={"api_key": key}, cb_kwargs=cb_kwargs)

        def parse_api(self, response, token_id, account):
            yield {
                "value": [
                    response.url[-2:],
                    response.text + str(token_id),
                    account["access_token"][-1],
                ]
            }

    pages = {"/": "", "/list": "", "/api": lambda request: request.body[-3:-2]}
    with fake_site(pages):
        paused = crawl(URL, spider=ApiKeySpider, run_pages=5)
        stored = b"".join(
            path.read_bytes() for path in Path(paused.location).parent.glob("*.sqlite*")
        )
        bodies = [b64decode(body) for body in re.findall(rb'"body":"([^"]*)', stored)]
        assert bodies and b"key-number" not in stored + b"".join(bodies)
        items = sorted(item["value"] for item in crawl(URL, spider=ApiKeySpider).items())
    assert items == [[f"{a}{b}", f"{a}{b}", f"{a}"] for a in range(3) for b in range(4)]


def test_repeated_start_requests_cookies_of_a_start_page_and_a_start_that_fails():
    class StartRequestSpider(SiteSpider):
        async def start(self):
            for word in ("de", "fr", "fr"):
                yield Request(URL + "echo", headers={"X-A": word}, dont_filter=True)
            if self.options.metadata:
                raise ZeroDivisionError

        def parse(self, response):
            yield {"text": response.text}

    result, _ = crawl_fake_site(
        {"/echo": lambda request: request.headers["X-A"]}, StartRequestSpider, None
    )
    assert sorted(item["text"] for item in result.items()) == ["de", "fr", "fr"]
    with pytest.raises(ZeroDivisionError):
        crawl_fake_site({}, StartRequestSpider, None, metadata="fail")
    home = {"body": build_link_page("/a"), "headers": {"Set-Cookie": "region=de"}}
    with fake_site({"/": home, "/a": lambda request: request.headers.get("Cookie", "")}):
        crawl(URL, run_pages=1)
        assert crawl(URL).page("/a").text == "region=de"
