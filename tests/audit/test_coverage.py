"""No finding or change is reported for what a crawl did not cover."""

import json
from xml.etree import ElementTree

import openpyxl
import pytest
from parsel import Selector

from tests.audit.test_changes import read_changes
from tests.audit.test_findings import read_findings
from tests.support.faulty import build_anchor, build_hreflang_links, build_valid_page
from tests.support.site import StubResponse, build_redirect, build_sitemap, build_text_response

ROBOTS_BLOCKING_HUB = build_text_response("User-agent: *\nDisallow: /hub")


def read_report(project):
    return json.loads((project.directory / "report.json").read_text())


def serve_hub_site(serve):
    """`/leaf` is linked only from `/hub`, and `/dropped` only from `/`."""
    pages = {
        "/": build_valid_page("home", build_anchor("/hub") + build_anchor("/dropped")),
        "/dropped": build_valid_page("dropped"),
    }
    pages |= {
        "/hub": build_valid_page("hub", build_anchor("/leaf")),
        "/leaf": build_valid_page("leaf", build_anchor("/below")),
    }
    return serve(pages | {"/below": build_valid_page("below")})


@pytest.mark.parametrize(
    ("replacements", "reason"),
    [
        ({"/hub": StubResponse(status=500)}, "status 500"),
        ({"/hub": StubResponse(status=403)}, "status 403"),
        ({"/robots.txt": ROBOTS_BLOCKING_HUB}, "robots"),
        ({"/hub": build_redirect("/hub2"), "/hub2": StubResponse(status=500)}, "status 500"),
        (
            {
                "/": build_valid_page(
                    "home", "<a rel=nofollow href=/hub>hub</a>" + build_anchor("/dropped")
                )
            },
            "nofollow",
        ),
    ],
)
def test_descendant_of_unread_page_is_neither_removed_nor_orphan(
    project, serve, replacements, reason
):
    site = serve_hub_site(serve)
    project.crawl(site.url, crawl="old")
    site.pages |= replacements
    project.crawl(site.url, crawl="new", retries=0)
    assert "removed" not in read_changes(project, "old", "new").values()
    assert f"not read ({reason}): {site.url}/hub" in project.run("diff", "old", "new")
    site.pages["/sitemap.xml"] = build_sitemap(f"{site.url}/leaf")
    project.crawl(site.url, retries=0)
    assert read_findings(project, site)["orphans"] == []
    report = read_report(project)
    assert "orphans" in report["checks_not_run"]
    assert any(f"({reason}): {site.url}/hub" in gap for gap in report["not_covered"])


def test_skipped_unsafe_action_is_reported_as_not_covered(project, serve):
    site = serve(
        {
            "/": build_valid_page("home", build_anchor("/item/1/delete", "Delete")),
            "/listed": build_valid_page("listed"),
        }
    )
    site.pages["/sitemap.xml"] = build_sitemap(f"{site.url}/listed")
    project.crawl(site.url, token="a-long-test-token")
    assert read_findings(project, site)["orphans"] == []
    assert any("(unsafe_action)" in gap for gap in read_report(project)["not_covered"])


def test_unrelated_removal_is_reported_despite_unread_page(project, serve):
    site = serve_hub_site(serve)
    # `/leaf` is first found on `/`, so only the link graph shows that `/hub` links to it too.
    site.pages["/"] = build_valid_page(
        "home", build_anchor("/leaf") + build_anchor("/hub") + build_anchor("/dropped")
    )
    project.crawl(site.url, crawl="old")
    site.pages |= {
        "/": build_valid_page("home", build_anchor("/hub")),
        "/robots.txt": ROBOTS_BLOCKING_HUB,
    }
    project.crawl(site.url, crawl="new")
    assert read_changes(project, "old", "new") == {"/": "text", "/dropped": "removed"}


def test_a_failed_sitemap_or_a_failed_new_page_removes_nothing(project, serve):
    site = serve(
        {
            "/": build_valid_page("home", build_anchor("/a")),
            "/a": build_valid_page("a"),
            "/listed": build_valid_page("listed"),
        }
    )
    site.pages["/sitemap.xml"] = build_sitemap(f"{site.url}/listed")
    project.crawl(site.url, crawl="old")
    site.pages["/sitemap.xml"] = StubResponse(status=500)
    project.crawl(site.url, crawl="no-sitemap", retries=0)
    assert read_changes(project, "old", "no-sitemap") == {}
    site.pages |= {
        "/": build_valid_page("home", build_anchor("/new-hub")),
        "/new-hub": StubResponse(status=500),
    }
    project.crawl(site.url, crawl="new-hub", retries=0)
    assert read_changes(project, "old", "new-hub") == {}


def test_orphan_is_reported_despite_404_and_blocked_images(project, serve):
    body = (
        build_anchor("/gone")
        + build_anchor("mailto:a@b.test")
        + "<img alt src=/hub.png><img alt src=/failed.png>"
    )
    site = serve(
        {
            "/": build_valid_page("home", body),
            "/orphan": build_valid_page("orphan"),
            "/robots.txt": ROBOTS_BLOCKING_HUB,
        }
    )
    site.pages |= {
        "/sitemap.xml": build_sitemap(f"{site.url}/orphan"),
        "/failed.png": StubResponse(status=500),
    }
    project.crawl(site.url, resources="all", retries=0)
    assert read_findings(project, site)["orphans"] == ["/orphan"]


def test_anchor_element_is_clickable_regardless_of_rel(project, serve):
    anchors = (
        "<a rel=alternate href=/it>it</a><a rel=alternate hreflang=es href=/es>es</a>"
        "<a rel=canonical href=/permalink>Permalink</a><a rel=alternate href=/de>de</a>"
    )
    home = (
        build_valid_page("home", head=build_hreflang_links(de="/de", fr="/fr", pt="/pt")) + anchors
    )
    site = serve({"/": home} | {path: build_valid_page(path) for path in ("/it", "/de", "/fr")})
    site.pages["/sitemap.xml"] = build_sitemap(*(site.url + path for path in ("/it", "/de", "/fr")))
    project.crawl(site.url)
    findings = read_findings(project, site)
    assert (findings["broken_links"], findings["orphans"]) == (["/es", "/permalink"], ["/fr"])


def test_every_format_lists_the_checks_that_did_not_run(project, serve):
    site = serve({"/": build_valid_page("home", "<img alt src=/missing.png>")})
    project.crawl(site.url)
    outputs = [f"--output=report.{extension}" for extension in ("json", "html", "xlsx", "xml")]
    assert "Not run: accessibility." in project.run("report", *outputs, "--fail-on=notice")
    report = read_report(project)
    reasons = report["checks_not_run"]
    assert set(reasons) == {
        *("accessibility", "js_errors", "broken_resources", "mixed_content", "orphans"),
        *("broken_in_sitemap", "noindex_in_sitemap", "redirects_in_sitemap"),
    }
    assert "resources=all" in reasons["broken_resources"]
    cases = ElementTree.parse(project.directory / "report.xml").iterfind(".//testcase[skipped]")
    assert {case.get("name"): case[0].get("message") for case in cases} == reasons
    titles = {report["findings"][name]["title"]: reason for name, reason in reasons.items()}
    rows = openpyxl.load_workbook(project.directory / "report.xlsx")["Overview"].values
    assert {row[0]: row[3] for row in rows if row[1] == "not run"} == titles
    html = Selector((project.directory / "report.html").read_text())
    passed = html.xpath("//p[starts-with(., 'Not found')]").get()
    not_run = html.xpath("//h3[contains(., 'not run')]/following-sibling::ul").get()
    assert "Broken links" in passed
    assert all(title in not_run and title not in passed for title in titles)
    assert "was not run" in project.run("query", "broken_resources")
