"""`replay` runs a spider against a stored crawl, and the summary shows a broken scraper."""

import shlex

from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_redirect,
    build_sitemap,
    build_text_response,
    build_tree_site,
)

SPIDER = """
from scrapy import FormRequest, Request
from crawlers import SiteSpider

class Shop(SiteSpider):
    name = "shop"
    selector = "h2"
    routes = {"/app": "product", "/nowhere": "product"}

    def parse(self, response):
        if response.url.endswith("/"):
            for word in "ab":
                yield FormRequest(response.urljoin("/search"), self.product, formdata={"q": word})
            yield FormRequest(response.urljoin("/login"), self.enter, formdata={"password": "k3y!"})
            if self.selector == "h1":
                yield response.follow("/unstored", self.product)

    def enter(self, response):
        yield Request(response.urljoin("/account"), self.product)

    def product(self, response):
        if self.selector == "h2" and "/app" in response.url:
            raise ValueError("wrong selector")
        yield {"name": response.css(f"{self.selector}::text").get()}
"""
UNFILTERED_SPIDER = """
from scrapy import FormRequest
from crawlers import SiteSpider

class Search(SiteSpider):
    name = "search"
    url = "https://shop.example/"
    label = "old"

    def parse(self, response):
        options = {"callback": self.result, "cb_kwargs": {"label": self.label}, "dont_filter": True}
        yield response.follow("/get", **options)
        for path, word in ("/post", "a"), ("/post", "b"), ("/moved", "c"), *[("/twice", "d")] * 2:
            yield FormRequest(response.urljoin(path), formdata={"q": word}, **options)

    def result(self, response, label):
        yield {label: response.text}
"""
CONFIG = """
[items.Product]
urls = "/p"
required = ["price"]
[items.Product.fields]
name = "h1"
price = "{}"
[items.Review.fields]
text = ".review"
"""


def test_a_replay_equals_its_source_and_sends_nothing(backend_project, serve):
    project, site = backend_project, serve(build_tree_site(150))
    site.pages |= {
        "/149": build_link_page("/moved", "/gone", "/reset", "/private", "/a.pdf", "/caf%C3%A9"),
        "/moved": build_redirect("/1"),
        "/reset": RawResponse(),
        "/a.pdf": StubResponse(b"%PDF-1.4 text", type="application/pdf"),
        "/caf%C3%A9": StubResponse(b"<title>caf\xe9</title>", type="text/html; charset=latin-1"),
        "/robots.txt": build_text_response("User-agent: *\nDisallow: /private"),
        "/sitemap.xml": build_redirect("/pages.xml"),
        "/pages.xml": build_sitemap(f"{site.url}/listed?a=1&amp;b=2"),
        "/listed?a=1&b=2": "<title>Listed</title>",
    }
    project.crawl(site.url, crawl="live", download="application/pdf", retries=0)
    site.log.clear()
    output = project.crawl(replay="last", crawl="copy", workers=2, delay=5)
    assert site.log == [] and "came from the crawl live" in output and "Error" not in output
    assert project.read_contents("copy") == project.read_contents("live")
    assert project.get_status("copy")["skipped"] == {"robots": 1}
    records = project.read_records(site, "copy")
    assert records["/caf%C3%A9"].title == "café" and "/listed?a=1&b=2" in records
    project.run("delete", "--crawl", "live", "--yes")
    assert (project.directory / records["/a.pdf"].path).read_bytes() == b"%PDF-1.4 text"


def test_a_selector_is_fixed_for_rendered_pages_posts_and_logins(project, serve):
    app = "<script>document.write('<h1>Caf\\u00e9</h1><a href=/found>a</a>')</script>"
    site = serve({"/": build_link_page("/app"), "/app": app, "/found": "", "/login": "Welcome"})
    site.pages["/account"] = "<h1>Account</h1>"
    site.pages["/search"] = lambda request: f"<h1>{request.body.decode()}</h1>"
    project.write_file("shop.py", SPIDER)
    project.expects_traceback = True
    output = project.run("runspider", "shop.py", f"-aurl={site.url}", "-Oold.jsonl")
    assert "The field items.name was empty in every item" in output
    assert "The route /nowhere matched no page" in output and "route /app" not in output
    project.expects_traceback = False
    site.log.clear()
    output = project.run("runspider", "shop.py", "-areplay=last", "-aselector=h1", "-Onew.jsonl")
    names = sorted(item["name"] for item in project.read_json_lines("new.jsonl"))
    assert names == ["Account", "Café", "q=a", "q=b"] and "was empty" not in output
    assert site.log == [] and project.get_status()["skipped"] == {"not_in_replay": 2}
    assert "/app" in project.run("query", "SELECT url FROM pages WHERE rendered")


def test_an_edited_spider_gets_the_stored_start_url_and_unfiltered_responses(project, serve):
    site = serve({"/": "Home", "/get": "get", "/done": "done", "/twice": "ambiguous"})
    site.pages["/post"] = lambda request: request.body
    site.pages["/moved"] = build_redirect("/done", 303)
    project.write_file("search.py", UNFILTERED_SPIDER)
    project.run("runspider", "search.py", f"-aurl={site.url}")
    project.run("runspider", "search.py", "-areplay=last", "-alabel=new", "-Onew.jsonl")
    texts = sorted(item["new"] for item in project.read_json_lines("new.jsonl"))
    assert texts == ["done", "get", "q=a", "q=b"]
    assert project.get_status()["skipped"].keys() == {"not_in_replay"}


def test_required_fields_are_counted_and_changed_selectors_need_a_replay(project, serve):
    pages = {"/p1": "<h1>A</h1><b>1</b>", "/p2": "<h1>B</h1><i>2</i>", "/p3": "<i>3</i>"}
    site = serve(pages | {"/": build_link_page(*pages)})
    project.write_file("shop.toml", CONFIG.format("b"))
    output = project.crawl(site.url, config="shop.toml", crawl="live")
    assert "The required field Product.price is missing on 2 pages" in output
    assert "[items.Review] gave no item" in output and "[items.Product]" not in output
    listing = project.run(*shlex.split(output.partition("To list them: ")[2].splitlines()[0])[1:])
    assert [path for path in pages if path in listing] == ["/p2", "/p3"]
    project.run("export", "items", "--config", "shop.toml")
    project.write_file("shop.toml", CONFIG.format("b, i"))
    assert "replay=live" in project.run_expecting_error("export", "items", "--config", "shop.toml")
    output = project.crawl(config="shop.toml", replay="live")
    assert "Stored 3 items" in output and "required field" not in output


def test_the_same_command_resumes_a_named_replay_of_the_last_crawl(project, serve):
    project.crawl(serve(build_tree_site(2)).url, crawl="live")
    for expected in ("Crawl paused", "Crawl ended"):
        assert expected in project.crawl(replay="last", crawl="copy", run_pages=1)
    assert project.read_contents("copy") == project.read_contents("live")


def test_a_missing_source_is_named(project):
    for name in ("last", "other"):
        error = project.run_expecting_error("crawl", "site", f"-areplay={name}")
        assert f"no crawl for replay={name}" in error
