import json
import struct

import pytest

from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS
from tests.support.apps import build_app_site
from tests.support.project import build_crawl_command
from tests.support.servers import find_free_port, run_server
from tests.support.site import (
    StubResponse,
    build_link_page,
    build_script_response,
    respond_in_sequence,
)

FAULTY_PAGE = (
    "<!doctype html><title>Faulty</title><body style='margin:0'><img src=/missing.png>"
    "<p style='height:2000px'>Some text to paint</p><script src=/bad.js></script>"
    "<script>setTimeout(() => document.body.insertAdjacentHTML('afterbegin',"
    "'<h1 style=height:300px>Late</h1>'), 500); Promise.reject(new Error('later'))</script>"
)


def read_png_size(path):
    return struct.unpack(">II", path.read_bytes()[16:24])


def test_errors_timings_screenshots_and_accessibility_are_recorded(backend_project, serve):
    response = StubResponse(FAULTY_PAGE, 203, {"X-Real": "yes"})
    site = serve({"/": response, "/bad.js": build_script_response("\n\nnothing.here()")})
    backend_project.crawl(site.url, screenshots="phone,600x400", accessibility=True)
    page = backend_project.read_records(site)["/"]
    assert (page.status, page.rendered) == (203, True)
    message = "ReferenceError: nothing is not defined"
    assert page.js_errors[0] == {"message": message, "source": site.url + "/bad.js", "line": 3}
    assert page.js_errors[1]["message"] == "Error: later"
    assert page.failed_requests == [
        {"url": site.url + "/missing.png", "status": 404, "error": None}
    ]
    assert page.load_ms > 500 and page.lcp_ms > 0 and page.cls > 0.05
    sizes = {
        name: read_png_size(backend_project.directory / path)
        for name, path in page.screenshots.items()
    }
    assert sizes == {"phone": (390, 844), "600x400": (600, 400)}
    assert "image-alt" in {violation["rule"] for violation in page.accessibility}


@pytest.mark.parametrize(("target", "heights"), [("page", range(2300, 2500)), ("h1", [300, 301])])
def test_screenshots_of_the_page_or_an_element(project, serve, target, heights):
    site = serve({"/": FAULTY_PAGE})
    project.crawl(site.url, screenshots="desktop", screenshot_of=target)
    assert (
        read_png_size(project.directory / project.read_records(site)["/"].screenshots["desktop"])[1]
        in heights
    )


def test_non_html_responses_are_not_rendered(project, serve):
    non_html = {
        "/a.pdf": StubResponse(b"%PDF", type="application/pdf"),
        "/none": StubResponse(status=204),
        "/map.xml": StubResponse("<urlset/>", type="application/xml"),
    }
    site = serve(non_html | {"/": build_link_page(*non_html)})
    project.crawl(site.url, render="always")
    outcomes = {
        path: (record.status, record.error) for path, record in project.read_records(site).items()
    }
    assert outcomes == {path: (204 if path == "/none" else 200, None) for path in ("/", *non_html)}
    assert site.repeated_paths == []


def test_a_remote_browser(project, serve, tmp_path):
    site, port = serve(build_app_site("vue", 3)), find_free_port()
    executable = find_system_chromium().replace("/usr/bin/", "/usr/lib/chromium/")
    flags = [
        *NO_BACKGROUND_TRAFFIC_FLAGS,
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={tmp_path}/profile",
    ]
    url = f"http://127.0.0.1:{port}/?token=Remote-Token-77"
    with run_server([executable, *flags, f"--remote-debugging-port={port}"], port):
        output = project.crawl(site.url, "-L", "DEBUG", browser=url)
    assert project.read_records(site)["/item/2"].title == "Item 2"
    output += project.crawl(site.url, browser=url, render="always", code=1)
    assert "cannot be reached" in output
    assert "Remote-Token-77" not in output


@pytest.mark.parametrize("field", ["result", "content"])
def test_a_rendering_service(project, serve, field):
    def render_page(request):
        if request.headers["Authorization"] != "Bearer Service-Token-1":
            return StubResponse(status=401)
        html = build_link_page("/next", title=json.loads(request.body)["url"])
        return StubResponse(json.dumps({"success": True, field: html}), type="application/json")

    service = serve({"/content": respond_in_sequence(StubResponse(status=429), None)})
    rate_limit_once = service.pages["/content"]
    service.pages["/content"] = lambda request: rate_limit_once(request) or render_page(request)
    site = serve({"*": "<script src=/app.js></script>"})
    arguments = {"renderer_url": service.url + "/content"}
    assert "renderer_token" in project.crawl(site.url, **arguments, renderer_token="wrong", code=1)
    project.crawl(site.url, **arguments, renderer_token="Service-Token-1")
    assert {record.url == record.title for record in project.read_records(site).values()} == {True}
    assert len(project.read_records(site)) == 2
    assert not any("Authorization" in request.headers for request in site.log)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"wait_for": "a[["}, "not a CSS selector"),
        ({"screenshots": "watch"}, "phone, tablet"),
        ({"screenshots": "phone", "render": "never"}, "needs a browser"),
        ({"browser": "netscape"}, "chromium, firefox"),
        ({"scripts": "missing"}, "Cannot read scripts"),
        ({"scripts": "bad"}, "async def run"),
        ({"login": "bad/a.py"}, "not a saved login"),
    ],
)
def test_invalid_arguments_start_no_crawl(project, arguments, cause):
    project.write_file("bad/a.py", "def run(page): pass")
    assert cause in project.run_expecting_error(*build_crawl_command("127.0.0.1:1", **arguments))
    assert not [*project.directory.glob("crawls/*.sqlite")]
