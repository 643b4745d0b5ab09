import json
from dataclasses import replace
from pathlib import Path

import pytest

from crawlers import SiteSpider, crawl
from crawlers.storage.rows import AnalysisRow
from tests.support.faulty import (
    NOINDEX,
    build_anchor,
    build_canonical_link,
    build_valid_page,
    generate_text,
)
from tests.support.site import (
    StubResponse,
    build_etag_site,
    build_link_page,
    build_redirect,
    build_script_response,
)
from tests.support.viewing import find_accessibility_violations, open_browser_page

PAGE_NAMES = (
    "same",
    "token",
    "status",
    "title",
    "canonical",
    "noindex",
    "text",
    "removed",
    "moved",
)


def build_site_pages():
    pages = {f"/{name}": build_valid_page(name) for name in PAGE_NAMES}
    pages["/same"] = build_valid_page(
        "same",
        build_anchor("/below")
        + build_anchor("/file.pdf")
        + build_anchor("/never")
        + build_anchor("/repaired"),
    )
    pages["/token"] += "<footer>Made at 10:00</footer><input type=hidden value=a1>"
    pages |= {"/below": build_valid_page("below"), "/moved": build_redirect("/same")}
    pages["/file.pdf"] = StubResponse(b"%PDF", type="application/pdf")
    return pages | {
        "/": build_valid_page("home")
        + f"<nav>{''.join(build_anchor(f'/{name}') for name in PAGE_NAMES)}</nav>"
    }


def modify_pages(pages):
    """Modify `pages`, and return the expected change of each path."""
    del pages["/status"], pages["/removed"]
    pages["/"] = pages["/"].replace("/removed", "/added")
    pages["/token"] = pages["/token"].replace("10:00", "11:30").replace("a1", "b2")
    pages |= {
        "/added": build_valid_page("added"),
        "/repaired": build_valid_page("repaired"),
        "/moved": build_redirect("/below"),
    }
    pages |= {
        "/title": build_valid_page("title", title="New"),
        "/noindex": build_valid_page("noindex", head=NOINDEX),
    }
    pages["/canonical"] = build_valid_page("canonical", head=build_canonical_link("/same"))
    pages["/text"] = build_valid_page(
        "text", text=generate_text("text") + " <b>Postscript</b> &lt;i&gt;"
    )
    return {
        **{f"/{name}": name for name in ("status", "title", "canonical", "noindex", "text")},
        "/added": "added",
        "/removed": "removed",
        "/moved": "redirect",
        "/repaired": "status",
    }


def read_changes(project, *names):
    project.run("diff", *names, "-o", "changes.jsonl")
    rows = project.read_json_lines("changes.jsonl")
    return {"/" + row["url"].split("/", 3)[3]: row["what"] or row["change"] for row in rows}


def read_stable_records(project, name):
    volatile = {
        "fetched_at": "",
        "elapsed_ms": 0,
        "found_on": None,
        "depth": 0,
        "redirected_from": [],
    }
    items = project.read_records(name=name).items()
    return {
        url: replace(item, **volatile, path=item.path and Path(item.path).name)
        for url, item in items
    }


@pytest.mark.parametrize("backend_project", ["files", "mongo"], indirect=True)
def test_recrawl_equals_fresh_crawl_and_diff_lists_changes(backend_project, serve):
    site, arguments = (
        serve(build_etag_site(pages := build_site_pages())),
        {"download": "application/pdf"},
    )
    backend_project.crawl(site.url, crawl="old", since="last", **arguments)
    expected = modify_pages(pages)
    site.log.clear()
    backend_project.crawl(site.url, crawl="new", since="last", run_pages=4, **arguments)
    assert "3 were unchanged since old" in backend_project.crawl(crawl="new")
    assert sorted(request.path for request in site.log if request.not_modified) == [
        "/below",
        "/file.pdf",
        "/same",
    ]
    assert read_changes(backend_project) == expected
    with backend_project.open("old") as old, backend_project.open("new") as new:
        assert old.store.get_row(AnalysisRow, site.url + "/same") == new.store.get_row(
            AnalysisRow, site.url + "/same"
        )
    output = backend_project.run(
        "diff", "--findings", "--format=json", "--fail-on=broken_links", code=1
    )
    broken = [row for row in json.loads(output) if row["finding"] == "broken_links"]
    assert [(row["change"], row["url"].removeprefix(site.url)) for row in broken] == [
        ("new", "/status"),
        ("fixed", "/repaired"),
    ]
    backend_project.run("delete", "--crawl", "old", "--yes")
    backend_project.crawl(site.url, crawl="fresh", **arguments)
    assert backend_project.read_contents("new") == backend_project.read_contents("fresh")
    assert read_stable_records(backend_project, "new") == read_stable_records(
        backend_project, "fresh"
    )
    download_path = backend_project.read_records(site, "new")["/file.pdf"].path
    assert (backend_project.directory / download_path).read_bytes() == b"%PDF"
    backend_project.run("diff", "new", "fresh", "--fail-on", "notice")


def test_two_hosts_are_compared_by_path_and_limits_remove_nothing(project, serve):
    live, staging = serve(build_site_pages()), serve(build_site_pages())
    expected = modify_pages(staging.pages)
    project.crawl(live.url, crawl="live")
    project.crawl(staging.url, crawl="staging", metadata="Next week")
    assert read_changes(project, "live", "staging") == expected
    project.run("diff", "live", "staging", "-o", "changes.html")
    with open_browser_page() as tab:
        tab.goto((project.directory / "changes.html").as_uri())
        assert (tab.locator("ins").all_inner_texts(), find_accessibility_violations(tab)) == (
            ["Postscript <i>"],
            [],
        )
    (_, line) = project.run("status", staging.url).splitlines()
    assert "Next week" in line
    for name, limit in (("limited", {"max_pages": 2}), ("shallow", {"depth": 1})):
        project.crawl(live.url, crawl=name, **limit)
        assert "Pages removed: 0" in (output := project.run("diff", "live", name))
        assert "Findings fixed: 0" in output and "did not reach" in output
    live.pages["/same"] = StubResponse(status=500)
    project.crawl(live.url, crawl="failing", retries=0)
    assert read_changes(project, "live", "failing") == {"/same": "status"}


def test_spider_items_are_stored_after_304(serve, tmp_path):
    class TitleSpider(SiteSpider):
        def parse(self, response):
            yield {"title": response.css("title::text").get(), "status": response.status}

    site = serve(
        build_etag_site({"/": build_link_page("/a", title="Né"), "/a": build_link_page(title="A")})
    )
    arguments = {"spider": TitleSpider, "settings": {"CRAWLS_DIR": tmp_path}}
    first = crawl(site.url, **arguments)
    assert [*crawl(since=first.name, **arguments).items()] == [*first.items()] != []
    assert sum(request.not_modified for request in site.log) == 2


def test_changed_scripts_are_detected_on_unchanged_pages(project, serve):
    script = "fetch('/data').then(data => data.text()).then(text => document.body.append(text))"
    pages = {
        "/": build_link_page("/app") + "<script src=/site.js></script>",
        "/site.js": build_script_response(""),
    }
    site = serve(
        build_etag_site(
            pages := pages | {"/app": f"<body><script>{script}</script>", "/data": "One"}
        )
    )
    project.crawl(site.url)
    pages["/data"] = "Two"
    project.crawl(site.url, since="last")
    assert (
        "Two" in project.read_bodies(site)["/app"] and not project.read_records(site)["/"].rendered
    )
    pages["/site.js"] = build_script_response("document.body.append('la' + 'te')")
    project.crawl(site.url, since="last")
    assert "late" in project.read_bodies(site)["/"]


def test_changed_headers_are_detected_with_unchanged_body(project, serve):
    pages = {
        "/": build_valid_page("home", build_anchor("/a")),
        "/a": StubResponse(build_valid_page("a"), headers={"X-Robots-Tag": "noindex"}),
    }
    site = serve(build_etag_site(pages))
    project.crawl(site.url)
    pages["/a"].headers = {"Link": '</>; rel="canonical"'}
    project.crawl(site.url, since="last")
    assert read_changes(project) == {"/a": "canonical noindex"}


def test_finding_on_unreachable_page_is_not_reported_as_fixed(project, serve):
    pages = {
        "/": build_valid_page(
            "home", build_anchor("/a") + build_anchor("/b") + build_anchor("/moved#none")
        ),
        "/moved": build_redirect("/b"),
    }
    site = serve(
        pages
        | {"/a": build_valid_page("twin"), "/b": build_valid_page("twin", build_anchor("/gone"))}
    )
    project.crawl(site.url, crawl="complete")
    project.crawl(site.url, crawl="limited", max_pages=3, last="/b")
    site.pages["/b"] = StubResponse(status=503)
    project.crawl(site.url, crawl="failing", retries=0)
    for name in ("limited", "failing"):
        assert "Findings fixed: 0" in project.run("diff", "complete", name)
        assert "Findings new: 0" in project.run("diff", name, "complete")
