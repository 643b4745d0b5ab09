"""With credentials, nothing that would change state is requested."""

import json

import pytest

from tests.support.members import PASSWORD, LoginSite
from tests.support.site import (
    StubResponse,
    build_link_page,
    build_redirect,
    build_sitemap,
    build_text_response,
)

COOKIES = "session=Cookie-12345678"


def test_no_route_reaches_an_unsafe_url(project, serve):
    other_site = serve({"*": "Hello"})
    safe_paths = ["/docs/how-to-delete-a-file", "/moved", "/refresh", "/posts/1", "/plain"]
    home = build_link_page(
        *safe_paths, "/item/1/delete", "/x?_wpnonce=1a2b3c", f"{other_site.url}/list/1/unsubscribe"
    )
    home += "<a href=/marked data-confirm=Sure>Go</a><a href=/labelled>Delete</a>"
    home += "<a href=/posts/1 data-method=delete>Go</a><a href=/posts/2 data-method=delete>Go</a>"
    home += "<img src=/item/2/delete><iframe src=/item/3/delete></iframe>"
    site = serve(
        {
            "/": home,
            "/moved": build_redirect("/item/4/delete"),
            "/refresh": "<meta http-equiv=refresh content='0;url=/item/5/delete'>",
            "/plain": build_link_page("/marked", "/labelled?utm_source=a"),
            "/robots.txt": build_text_response("Sitemap: /sitemaps/1/delete"),
            "*": "Hello",
        }
    )
    site.pages["/sitemap.xml"] = StubResponse(
        build_sitemap(f"{site.url}/item/6/delete"), type="text/xml"
    )
    output = project.crawl(site.url, cookies=COOKIES, external="check", resources="all")
    assert (set(site.requested_paths), other_site.requested_paths) == ({"/", *safe_paths}, [])
    assert project.get_status()["skipped"] == {"unsafe_action": 11}
    assert "unsafe_action" in output and "always" in output
    assert "the attribute data-confirm" in project.run("why", "/marked")
    assert "the verb delete in the path" in project.run("why", "/item/1/delete")


@pytest.mark.parametrize("arguments", [{}, {"cookies": COOKIES, "always": "/item/ /marked"}])
def test_always_or_a_crawl_without_credentials_follows_unsafe_links(project, serve, arguments):
    site = serve(
        {"/": build_link_page("/item/1/delete") + "<a href=/marked data-confirm=Sure>Go</a>"}
    )
    project.crawl(site.url, **arguments)
    assert sorted(site.requested_paths) == ["/", "/item/1/delete", "/marked"]


def test_a_start_url_is_fetched_but_not_its_unsafe_redirect(project, serve):
    site = serve({"/item/1/delete": "Hello", "/start": build_redirect("/item/2/delete")})
    project.crawl(f"{site.url}/item/1/delete {site.url}/start", token="Token-12345678")
    assert sorted(site.requested_paths) == ["/item/1/delete", "/start"]


def test_unsafe_markup_applies_to_queued_urls_and_a_rebuilt_queue(project, serve):
    pages = {
        "/": build_link_page("/first", "/second", "/queued"),
        "/second": build_link_page("/later", "/last"),
    }
    pages["/first"] = "".join(
        f"<a href={href} data-method={method}>Go</a>"
        for href, method in (("/queued", "post"), ("/later", "post"), ("/posts/1", "delete"))
    )
    site = serve(pages | {"*": "Hello"})
    project.crawl(site.url, cookies=COOKIES, run_pages=2, concurrency=1)
    with project.open() as crawl:
        crawl.queue.delete()
    project.crawl(site.url, cookies=COOKIES)
    assert site.requested_paths == ["/", "/first", "/second", "/last"]
    assert project.get_status()["skipped"] == {"unsafe_action": 3}


def build_fetch(path, method="POST", **body):
    return f"fetch('{path}', {json.dumps({'method': method, 'body': json.dumps(body)})});"


@pytest.mark.parametrize("devtools", [True, False])
def test_a_rendered_page_reads_but_changes_nothing(project, serve, devtools):
    code = build_fetch("/graphql?read", query="{ posts }") + build_fetch("/search", text="a")
    code += build_fetch("/graphql?write", query="mutation { a }") + build_fetch("/posts", title="a")
    code += build_fetch("/posts/1", "DELETE") + "fetch('/moved'); fetch('/marked');"
    code += "fetch('/list?_wpnonce=1a2b3c'); new Image().src = '/item/1/delete';"
    code += "fetch('/list/1', {method: 'POST', headers: {'X-HTTP-Method-Override': 'PUT'}});"
    code += "document.body.innerHTML += '<a href=/added data-method=post>Go</a>'"
    home = (
        "<a href=/marked data-confirm=Sure>Go</a><a href=/leaves>Go</a><a href=/posts-form>Go</a>"
        "<iframe src=/item/2/delete></iframe><link rel=prefetch href=/item/3/delete>"
        f"<img src=/icons/delete.png><script>{code}</script>"
    )
    site = serve(
        {
            "/": home,
            "/moved": build_redirect("/item/4/delete"),
            "/leaves": "<script>location = '/item/5/delete'</script>",
            "/posts-form": "<form method=post></form><script>document.forms[0].submit()</script>",
            "*": build_text_response(""),
        }
    )
    project.crawl(site.url, "-s", f"RENDER_DEVTOOLS={devtools}", cookies=COOKIES, render="always")
    safe_paths = {
        "/graphql?read",
        "/search",
        "/list?_wpnonce=1a2b3c",
        "/icons/delete.png",
        "/moved",
    }
    assert set(site.requested_paths) - {"/favicon.ico"} == {
        "/",
        "/leaves",
        "/posts-form",
        *safe_paths,
    }
    assert site.requested_paths.count("/posts-form") == 1
    assert "GraphQL mutation" in project.run("why", "/graphql?write")


def test_a_page_action_may_change_state(project, serve):
    project.write_file("actions/a.js", "await " + build_fetch("/item/1/delete"))
    site = serve({"/": build_link_page("/item/2/delete"), "*": build_text_response("")})
    project.crawl(site.url, scripts="actions")
    assert site.requested_paths == ["/", "/item/1/delete"]


SPIDER = f"""
import scrapy

class Admin(scrapy.Spider):
    name = "admin"

    async def start(self):
        yield scrapy.FormRequest(self.base + "/login", formdata={{"password": "{PASSWORD}"}})

    def parse(self, response):
        yield from response.follow_all(css="a")
        yield scrapy.Request(self.base + "/item/2/delete", method="POST")
"""


def test_after_a_form_login_a_spider_posts_but_follows_no_unsafe_link(project, serve):
    content = {"/": build_link_page("/item/1/delete", "/about"), "/about": "Hello"}
    site = serve(LoginSite(0, content=content).pages)
    project.write_file("admin.py", SPIDER)
    project.run("runspider", "admin.py", "-a", f"base={site.url}", "-a", "allow_private=true")
    assert set(site.requested_paths) == {"/login", "/", "/about", "/item/2/delete"}
    assert project.get_status()["skipped"] == {"unsafe_action": 1}
