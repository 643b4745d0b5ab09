"""A page observes in the crawler's browser what it does in plain Chromium."""

import json
from pathlib import Path

from parsel import Selector
from playwright.sync_api import sync_playwright

from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS
from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_redirect,
    build_script_response,
    build_text_response,
)


def read_plain_results(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_system_chromium(), args=NO_BACKGROUND_TRAFFIC_FLAGS
        )
        page = browser.new_page()
        page.goto(url)
        return json.loads(page.text_content("#results"))


def test_the_probes_give_the_same_results_as_in_plain_chromium(project, serve):
    cors_headers = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    other = serve({"/open": StubResponse("open", headers=cors_headers), "/closed": "closed"})
    page = f"<!doctype html><meta charset=utf-8><body><script>otherOrigin = '{other.url}'</script>"
    site = serve(
        {
            "/": StubResponse(
                page + "<script src=/probe.js></script>",
                headers={"Set-Cookie": "a=1; Max-Age=3600.0; Domain="},
            ),
            "/probe.js": build_script_response(Path(__file__).with_name("probe.js").read_text()),
            "/data": StubResponse("data", headers={"Content-Disposition": "attachment"}),
            "/reset": RawResponse(),
            "/redirect": build_redirect("/data"),
            "/echo": lambda request: build_text_response(request.body),
            "/module.js": build_script_response("export default 'module'"),
            "/worker.js": build_script_response(
                "fetch('/data').then(response => response.text()).then(postMessage)"
            ),
            "/empty.js": build_script_response(""),
        }
    )
    project.crawl(site.url, render="always", follow=False, retries=0, wait_for="#results")
    results = Selector(project.read_bodies(site)["/"]).css("#results::text").get()
    assert json.loads(results) == read_plain_results(site.url)
    assert project.read_records(site)["/"].js_errors == []


def build_shadow_script(mode, target):
    return (
        "<div id=host></div><script>"
        f"host.attachShadow({{mode: '{mode}'}}).innerHTML = '<a href={target}>link</a>'</script>"
    )


def build_shadow_template(mode, content):
    return f"<div><template shadowrootmode={mode}>{content}</template></div>"


def test_all_content_is_read_and_blocked_requests_cause_no_findings(project, serve):
    pages = {
        "/closed": build_shadow_script("closed", "/closed/found"),
        "/declared": build_shadow_template("open", "<a href=/declared/found>link</a>"),
        "/nested": build_shadow_template(
            "closed", build_shadow_template("open", "<a href=/nested/found>link</a>")
        ),
        "/old-library": "<script>Array.prototype.toJSON = () => 'text';"
        "var Map = {}, eval = null</script>" + build_shadow_script("open", "/old-library/found"),
        "/xhtml": StubResponse(
            '<html xmlns="http://www.w3.org/1999/xhtml"><head><script/></head>'
            '<body><a href="/xhtml/found">link</a></body></html>',
            type="application/xhtml+xml",
        ),
        "/blocked": "<a href=/blocked/found>link</a><video id=clip src=/clip.mp4 muted></video>"
        "<script>clip.play(); fetch('/private/data'); import('/private/module.js')</script>",
    }
    faulty_page = "<p>Text</p><script>fetch('/private/data'); missingFunction()</script>"
    found_pages = {f"{path}/found": "Found" for path in pages}
    index = {"/": build_link_page(*pages, "/faulty"), "/faulty": faulty_page}
    site = serve(index | pages | found_pages)
    project.crawl(site.url, render="always", exclude="/private/")
    records = project.read_records(site)
    assert set(records) == {*index, *pages, *found_pages}
    assert {path: record.error for path, record in records.items() if record.error} == {}
    errors = [error["message"] for record in records.values() for error in record.js_errors]
    assert errors == ["ReferenceError: missingFunction is not defined"]
    assert "/favicon.ico" not in site.requested_paths
