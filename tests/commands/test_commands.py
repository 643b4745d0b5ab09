import csv
import json
import os
import pty
import socket
from contextlib import suppress

import pytest

from tests.support.project import build_crawl_command
from tests.support.site import StubResponse, build_link_page, build_tree_site


@pytest.fixture
def site(project, serve):
    home = build_link_page("/a", "/secret", "/gone", title="=1+1") + "<img src=/i.png>"
    site = serve({"/": home, "/a": '<a href="/secret">\x1b[2Jclear</a>'})
    site.pages["/i.png"] = StubResponse(b"png", type="image/png")
    project.crawl(site.url, crawl="one", exclude="secret", resources="all")
    return site


def test_status_lists_and_describes_crawls(project, site):
    (status,) = json.loads(project.run("status", "--json"))
    counts = [status[name] for name in ("name", "reason", "pages", "resources", "failed")]
    assert counts == ["one", "completed", 3, 1, 1]
    assert "completed" in project.run("status")
    assert "1  excluded" in project.run("status", "--crawl", "one")
    assert "no crawl 'two'" in project.run_expecting_error("status", "--crawl", "two", code=1)


def test_why_explains_skipped_failed_and_unknown_urls(project, site):
    output = project.run("why", f"{site.url}/secret")
    assert "excluded" in output and "(secret)" in output and f"{site.url}/a" in output
    assert "\x1b" not in output
    assert "status 404" in project.run("why", "/gone")
    assert "no crawled page links to it" in project.run("why", "/unknown")


def test_export_writes_each_kind_of_row(project, site):
    project.run("export", "pages", "-o", "pages.csv")
    with (project.directory / "pages.csv").open() as file:
        assert [row["title"] for row in csv.DictReader(file)] == ["'=1+1", "", ""]
    project.run("export", "links", "-o", "links.json")
    assert len(json.loads((project.directory / "links.json").read_text())) == 5
    project.run("export", "resources", "-o", "resources.jsonl")
    assert [row["kind"] for row in project.read_json_lines("resources.jsonl")] == ["image"]
    assert ".jsonl" in project.run_expecting_error("export", "pages", "-o", "pages.doc")


def test_delete_requires_confirmation(project, site):
    project.run("delete", "--crawl", "one", stdin_text="n\n", code=1)
    assert project.read_records()
    project.run("delete", "--crawl", "one", stdin_text="y\n")
    assert not list(project.directory.glob("crawls/one*"))


@pytest.mark.parametrize(
    ("response", "arguments", "code", "expected_message"),
    [
        (StubResponse(status=403), {}, 1, "refuses this crawler"),
        ("<div id=app></div>", {}, 0, "has no links"),
        (StubResponse("{}", type="application/json"), {}, 0, "not an HTML page"),
        (build_link_page("/a"), {"include": "nothing"}, 0, "matches no include pattern"),
        (build_link_page("/a"), {"exclude": "/"}, 1, "matches an exclude pattern"),
    ],
)
def test_a_crawl_of_one_page_reports_the_cause(
    project, serve, response, arguments, code, expected_message
):
    output = project.crawl(serve({"/": response}).url, code=code, **arguments)
    assert "Why so few pages" in output and expected_message in output


def test_a_server_that_is_down_fails_the_crawl(project):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        output = project.crawl(f"127.0.0.1:{closed_socket.getsockname()[1]}", code=1)
    assert "connection refused" in output


def test_a_bad_argument_stops_the_run_before_any_request(project, serve):
    site = serve({})
    assert "'max_pages'?" in project.run_expecting_error(*build_crawl_command(site.url, maxpages=3))
    assert "depth='x'" in project.run_expecting_error(*build_crawl_command(site.url, depth="x"))
    assert "no start URL" in project.run_expecting_error(*build_crawl_command())
    assert not site.log and not list(project.directory.iterdir())


def test_progress_is_one_live_line_on_a_terminal_and_plain_lines_otherwise(project, serve):
    site = serve(build_tree_site(6, width=1, delay=0.2))
    controller, terminal = pty.openpty()
    process = project.start(*build_crawl_command(site.url), stderr=terminal)
    os.close(terminal)
    terminal_output = b""
    with suppress(OSError):
        while chunk := os.read(controller, 4096):
            terminal_output += chunk
    assert process.wait() == 0 and b"pages/s\r\x1b[K" in terminal_output
    output = project.crawl(site.url, "-s", "CRAWL_PROGRESS_INTERVAL=0.3")
    assert "pages/s\n" in output and "\x1b" not in output


def test_a_plain_run_imports_no_server_client_and_no_browser(project, serve):
    project.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    lines = project.crawl(serve(build_tree_site(3)).url).splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "aiohttp" in imported
    assert not imported & {"redis", "scrapy_redis", "pymongo", "playwright", "scrapy_playwright"}


def test_every_kind_of_row_accepts_the_same_suffixes(project, serve):
    project.crawl(serve({"/": '<a href="/">é</a><img src="/i.png">'}).url, resources="all")
    for kind in ("pages", "links", "resources"):
        for suffix in ("jsonl", "jl", "JSON", "csv"):
            project.run("export", kind, "-o", f"{kind}.{suffix}")
        rows = project.read_json_lines(f"{kind}.jl")
        assert rows and rows == project.read_json_lines(f"{kind}.jsonl")
