"""A project that follows scrapy-playwright's README."""

import pytest
from scrapy import Request, Spider
from scrapy_playwright.page import PageMethod

from crawlers.downloader.browser.spider_contexts import build_proxy_meta
from crawlers.frontier.serialization import serialize_request
from tests.support.site import StubResponse

HEADER = """
import json
from pathlib import Path

import scrapy
from playwright.async_api import TimeoutError as PlaywrightTimeoutError
from scrapy_playwright.page import PageMethod

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"

class Base(scrapy.Spider):
    def build_request(self, path, callback=None, cookies=None, **meta):
        meta = {"playwright": True} | {f"playwright_{key}": meta[key] for key in meta}
        return scrapy.Request(
            self.base + path, callback, errback=self.handle_error, meta=meta, cookies=cookies
        )

    def build_item(self, response, **fields):
        case = response.request.url.rpartition("?")[2]
        return {"case": case, "title": response.css("title::text").get(), **fields}

    def parse(self, response):
        yield self.build_item(response, url=response.url)

    async def handle_error(self, failure):
        item = {"case": failure.request.url.rpartition("?")[2], "type": failure.type.__name__}
        item["is_timeout"] = bool(failure.check(PlaywrightTimeoutError))
        if page := failure.request.meta.get("playwright_page"):
            item["title"] = await page.title()
            await page.close()
        yield item

    def closed(self, reason):
        Path("stats.jsonl").write_text(json.dumps(self.crawler.stats.get_stats(), default=str))
"""
FEATURES = """
async def read_title(page, suffix):
    return await page.title() + suffix

async def init_page(page, request):
    await page.add_init_script("window.label = 'Initialized'")

async def accept_dialog(dialog):
    await dialog.accept("Accepted")

class Features(Base):
    name = "features"
    custom_settings = {
        "DOWNLOAD_HANDLERS": {"http": HANDLER, "https": HANDLER},
        "TWISTED_REACTOR": "twisted.internet.asyncioreactor.AsyncioSelectorReactor",
        "PLAYWRIGHT_CONTEXTS": {"named": {"user_agent": "Named/1"}},
        "PLAYWRIGHT_ABORT_REQUEST": lambda request: "aborted" in request.url,
        "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT": 2,
        "ROBOTSTXT_OBEY": True,
        "USER_AGENT": None,
    }

    async def start(self):
        build = self.build_request
        yield build("/page?bare")
        yield build("/page?click", page_methods=[PageMethod("click", "a")])
        methods = {
            "title": PageMethod(read_title, "!"),
            "image": PageMethod("screenshot", path=Path("page.png")),
            "pdf": PageMethod("pdf"),
        }
        yield build("/page?results", self.parse_results, page_methods=methods)
        wait = PageMethod("wait_for_selector", "#absent", timeout=50)
        yield build("/page?timeout", page_methods=[wait], include_page=True)
        yield build("/page?init", page_init_callback=init_page)
        yield build("/dialog?dialog", page_event_handlers={"dialog": accept_dialog})
        yield build("/page?goto", page_goto_kwargs={"referer": self.base + "/referer"})
        yield build("/page?first", self.parse_first, include_page=True)
        yield build("/page?static", context="static", context_kwargs={"java_script_enabled": False})
        yield build("/page?persistent", context="disk", context_kwargs={"user_data_dir": "profile"})
        yield build("/set-cookie?named", self.parse_named, context="named")
        yield build("/cookies?own", context="own", cookies={"own": 1})
        yield build("/private?robots")
        yield build("/missing?missing")
        yield build("/file?file", self.parse_file)
        yield build("/page?post").replace(method="POST", body="a=1")

    def parse_results(self, response):
        methods = response.meta["playwright_page_methods"]
        title, image, pdf = methods["title"], methods["image"], methods["pdf"]
        results = [title.result, image.result[1:4].decode(), pdf.result[1:4].decode()]
        yield self.build_item(response, results=results)

    async def parse_first(self, response):
        page = response.meta["playwright_page"]
        await page.evaluate("fetch(`/data`).then(r => r.text()).then(t => sessionStorage.text = t)")
        yield self.build_request("/page?second", self.parse_second, page=page, include_page=True)

    async def parse_second(self, response):
        page = response.meta["playwright_page"]
        yield self.build_item(response, text=await page.evaluate("sessionStorage.text"))
        await page.close()

    def parse_named(self, response):
        yield self.build_item(response, redirect_reasons=response.meta["redirect_reasons"])
        yield self.build_request("/cookies?default")

    def parse_file(self, response):
        name = response.meta["playwright_suggested_filename"]
        yield {"case": "file", "name": name, "body": response.body.decode()}
"""
PAGES = {
    "/robots.txt": StubResponse("User-agent: *\nDisallow: /private", type="text/plain"),
    "/page": (
        "<title>Served</title><script>document.title = window.label || 'Rendered'</script>"
        "<img src=/aborted.png><script src=/private.js></script><a href=/next>Next</a>"
    ),
    "/": "<title>Home</title>",
    "/next": "<title>Next</title>",
    "/data": "Data",
    "/dialog": "<script>document.title = prompt()</script>",
    "/set-cookie": StubResponse("", 302, {"Location": "/cookies?set", "Set-Cookie": "named=1"}),
    "/cookies": "<script>document.title = `[${document.cookie}]`</script>",
    "/file": StubResponse("Text", headers={"Content-Disposition": "attachment; filename=a.txt"}),
}


def get_page(request):
    return PAGES.get(request.path.partition("?")[0], StubResponse(status=404))


def run_spider(project, site, source, *arguments):
    project.write_file("spider.py", HEADER + source)
    options = "-a", f"base={site.url}", "-a", "allow_private=true", "-o", "items.jsonl"
    project.run("runspider", "spider.py", *options, *arguments)
    return {item.pop("case"): item for item in project.read_json_lines("items.jsonl")}


@pytest.mark.parametrize("has_reactor", [False, True])
def test_the_features_of_the_readme(project, serve, has_reactor):
    site = serve({"*": get_page})
    items = run_spider(project, site, FEATURES, "-s", f"TWISTED_REACTOR_ENABLED={has_reactor}")
    assert {case: item.get("title") for case, item in items.items()} == {
        **dict.fromkeys(("bare", "results", "timeout", "goto", "second"), "Rendered"),
        **dict.fromkeys(("persistent", "post"), "Rendered"),
        **dict.fromkeys(("robots", "missing", "file")),
        "click": "Next",
        "init": "Initialized",
        "dialog": "Accepted",
        "static": "Served",
        "named": "[named=1]",
        "own": "[own=1]",
        "default": "[]",
    }
    assert items["click"]["url"] == site.url + "/next"
    assert items["results"]["results"] == ["Rendered!", "PNG", "PDF"]
    assert (project.directory / "page.png").exists()
    assert items["timeout"]["is_timeout"]
    assert items["second"]["text"] == "Data"
    assert items["named"]["redirect_reasons"] == [302]
    assert items["missing"]["type"] == "HttpError"
    assert items["file"] == {"name": "a.txt", "body": "Text"}

    requests = {request.path: request for request in site.log}
    assert not [path for path in requests if path.startswith(("/private", "/aborted"))]
    assert requests["/page?goto"].headers["Referer"] == site.url + "/referer"
    assert requests["/cookies?set"].headers["User-Agent"] == "Named/1"
    assert requests["/cookies?set"].headers["Cookie"] == "named=1"
    assert requests["/cookies?own"].headers["Cookie"] == "own=1"
    assert "Cookie" not in requests["/cookies?default"].headers
    assert requests["/page?post"].body == b"a=1"
    (stats,) = project.read_json_lines("stats.jsonl")
    assert stats["playwright/context_count"] == 5
    assert stats["playwright/request_count/aborted"] >= 10


NETWORK = """
async def add_header(*, browser_type_name, playwright_request, scrapy_request_data):
    return await playwright_request.all_headers() | {"x-browser": browser_type_name}

class Network(Base):
    name = "network"
    custom_settings = {"PLAYWRIGHT_PROCESS_REQUEST_HEADERS": add_header}

    async def start(self):
        yield self.build_request("/page?header")
        proxy = {"server": self.proxy_url, "username": "ann", "password": "Pr0xy-pass"}
        yield self.build_request("/next?proxy", context="proxy", context_kwargs={"proxy": proxy})
"""


def test_header_processors_credentials_and_the_proxy_of_a_context(project, serve):
    site, proxy = serve({"*": get_page}), serve({"*": "<title>Proxy</title>"})
    arguments = (
        "-a",
        f"proxy_url={proxy.url}",
        "-a",
        "token=Token-12345678",
        "-a",
        f"url={site.url}",
    )
    items = run_spider(project, site, NETWORK, *arguments)
    assert (items["header"]["title"], items["proxy"]["title"]) == ("Rendered", "Proxy")
    requests = {request.path: request for request in site.log}
    assert {requests[path].headers["x-browser"] for path in ("/page?header", "/aborted.png")} == {
        "chromium"
    }
    assert requests["/page?header"].headers["Authorization"] == "Bearer Token-12345678"
    assert proxy.log[0].headers["Proxy-Authorization"].startswith("Basic ")


MEMORY_EXTENSION = "scrapy_playwright.memusage.ScrapyPlaywrightMemoryUsageExtension"


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ('PLAYWRIGHT_CONTEXTS={"a": {"http_credentials": {"username": "ann"}}}', "Pass auth="),
        (f'EXTENSIONS={{"{MEMORY_EXTENSION}": 0}}', "memusage.MemoryUsage instead"),
    ],
)
def test_a_setting_that_cannot_apply_stops_the_run(project, setting, expected):
    project.write_file("spider.py", HEADER + "class Empty(Base): name = 'empty'")
    assert expected in project.run_expecting_error("runspider", "spider.py", "-s", setting)


def test_an_anonymous_function_cannot_be_queued():
    request = Request("http://a.test", meta={"playwright_page_methods": [PageMethod(lambda _: 1)]})
    with pytest.raises(TypeError, match=r"<lambda>.*module-level function"):
        serialize_request(request, Spider("any"))


@pytest.mark.parametrize(
    ("proxy", "expected"),
    [
        ({"server": "p.test:3128"}, "http://p.test:3128"),
        ({"server": "socks5://p.test", "username": "a", "password": "@"}, "socks5://a:%40@p.test"),
        ({"server": "p.test", "bypass": "b.test, *.a.test"}, None),
    ],
)
def test_a_playwright_proxy_becomes_a_url(proxy, expected):
    assert build_proxy_meta(proxy, "http://www.a.test/") == {"proxy": expected}
