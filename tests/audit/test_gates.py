"""A failed, empty or unfinished crawl fails `--fail-on`, and replaces no good export."""

from xml.etree import ElementTree

import pytest

from tests.audit.test_findings import run_query
from tests.support.faulty import NOINDEX, build_anchor, build_valid_page
from tests.support.servers import find_free_port
from tests.support.site import StubResponse, build_redirect, build_text_response


def read_junit_failures(project):
    suite = ElementTree.parse(project.directory / "junit.xml").find("testsuite")
    names = [case.get("name") for case in suite.iterfind("testcase[failure]")]
    assert (int(suite.get("failures")), int(suite.get("tests"))) == (len(names), len(suite))
    return names


@pytest.mark.parametrize("defect", ["forbidden", "refused", "paused"])
def test_defective_crawl_fails_report_and_diff(project, serve, defect):
    site = serve({"/": build_valid_page("home", build_anchor("/a")), "/a": build_valid_page("a")})
    project.crawl(site.url, crawl="good")
    if defect == "forbidden":
        site.pages["/robots.txt"] = build_text_response("User-agent: *\nDisallow: /")
    url = f"http://127.0.0.1:{find_free_port()}" if defect == "refused" else site.url
    arguments = {"run_pages": 1} if defect == "paused" else {"code": 1, "retries": 0}
    project.crawl(url, crawl="bad", max_delay=1, **arguments)
    assert "Failed: The crawl bad" in project.run("report", "--fail-on=missing_titles", code=1)
    project.run("report", "-o", "junit.xml")
    assert "crawl" in read_junit_failures(project)
    for names in (("good", "bad"), ("bad", "good")):
        assert "The crawl bad" in project.run("diff", *names, "--fail-on=missing_titles", code=1)


def test_a_crawl_that_ends_at_its_limit_passes(project, serve):
    project.crawl(
        serve({"/": build_valid_page("home", build_anchor("/a")), "/a": build_valid_page("a")}).url,
        max_pages=1,
    )
    project.run("report", "--fail-on", "error", "-o", "junit.xml")
    assert read_junit_failures(project) == []


def test_failing_start_urls_are_broken_links(project, serve):
    site = serve(
        {
            "/": build_valid_page("home"),
            "/moved": build_redirect("/gone"),
            "/private": StubResponse(status=401),
        }
    )
    closed_url = f"http://127.0.0.1:{find_free_port()}/closed"
    urls = [site.url + path for path in ("/", "/missing", "/moved", "/private")]
    project.write_file("urls.txt", "\n".join([*urls, closed_url]))
    project.crawl(url_file="urls.txt", follow=False, retries=0, max_delay=1)
    rows = run_query(project, "broken_links")
    assert {(row["url"], row["status"], row["final_url"], row["found_on"]) for row in rows} == {
        (f"{site.url}/missing", 404, None, None),
        (f"{site.url}/moved", 404, f"{site.url}/gone", None),
        (closed_url, None, None, None),
    }
    assert [row["url"] for row in run_query(project, "unchecked_links")] == [f"{site.url}/private"]
    assert "Failed on: broken_links" in project.run("report", "--fail-on", "error", code=1)


def test_empty_output_of_a_failed_crawl_replaces_nothing(project, serve):
    project.crawl(
        serve({"/robots.txt": build_text_response("User-agent: *\nDisallow: /")}).url, code=1
    )
    for command, file_name in (
        ("export sitemap -o map.xml", "map.xml"),
        ("export pages -o pages.csv", "pages.csv"),
        ("export links -o links.xlsx", "links.xlsx"),
        ("export items -o items.json", "items.json"),
        ("export warc -o site.warc", "site.warc"),
        ("export markdown -o markdown", "markdown/llms.txt"),
        ("query pages -o rows.jsonl", "rows.jsonl"),
        ("tree -o tree.md", "tree.md"),
    ):
        project.write_file(file_name, "previous")
        assert "did not complete (failed)" in project.run_expecting_error(*command.split(), code=1)
        assert (project.directory / file_name).read_text() == "previous"


def test_partial_export_warns_and_empty_sitemap_is_rejected(project, serve):
    site = serve(
        {
            "/": build_valid_page("home", build_anchor("/a")),
            "/a": build_valid_page("a", build_anchor("/b")),
            "/b": build_valid_page("b"),
        }
    )
    project.crawl(site.url, crawl="one", run_pages=1)
    for kind, path in (("sitemap", "map.xml"), ("pages", "pages.csv"), ("html", "html")):
        assert f"{path} is partial" in project.run("export", kind, "-o", path)
    project.crawl(crawl="one")
    assert "partial" not in project.run("export", "sitemap", "-o", "map.xml")
    project.write_file("items.json", "[{}]")
    assert "replaced by an empty export" in project.run("export", "items", "-o", "items.json")
    project.crawl(site.url, depth=1)
    output = project.run("export", "sitemap", "-o", "map.xml")
    assert "map.xml is partial" in output and f"{site.url}/b" in output
    site.pages["/"] = build_valid_page("home", head=NOINDEX)
    project.crawl(site.url)
    assert "no indexable" in project.run_expecting_error(
        "export", "sitemap", "-o", "map.xml", code=1
    )
    assert (project.directory / "map.xml").read_text().count("<url>") == 2
