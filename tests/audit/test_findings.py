import csv
import json
from xml.etree import ElementTree

import openpyxl
import pytest

from tests.support.faulty import add_faulty_pages, build_anchor, build_valid_page
from tests.support.site import build_sitemap


def read_findings(project, site, *flags):
    project.run("report", "-o", "report.json", *flags)
    findings = json.loads((project.directory / "report.json").read_text())["findings"]
    return {
        name: sorted(row["url"].removeprefix(site.url) for row in check["rows"])
        for name, check in findings.items()
    }


def run_query(project, text, *flags):
    project.run("query", text, "-o", "rows.jsonl", *flags)
    return project.read_json_lines("rows.jsonl")


@pytest.mark.parametrize("backend_project", ["files", "mongo"], indirect=True)
def test_faulty_site_produces_exactly_the_expected_findings(backend_project, serve, certificate):
    site, external_site = serve({}, certificate=certificate), serve({})
    expected = add_faulty_pages(site, external_site)
    backend_project.crawl(
        site.url, verify_tls=False, resources="all", external="check", throttle="fixed"
    )
    findings = read_findings(backend_project, site, "-o", "report.xlsx", "-o", "report.xml")
    # A busy machine may be slow to serve external_site pages too.
    findings["slow_pages"] = [path for path in findings["slow_pages"] if path == "/slow"]
    assert findings == expected
    expected_row = {
        "url": f"{site.url}/gone",
        "found_on": f"{site.url}/links",
        "text": "Lost",
        "status": 404,
    }
    assert expected_row | {"error": None, "final_url": None} in run_query(
        backend_project, "broken_links"
    )
    unchecked_urls = sorted(row["url"] for row in run_query(backend_project, "unchecked_links"))
    assert unchecked_urls == [f"{external_site.url}/busy", f"{external_site.url}/private/x"]
    sql = "SELECT inlinks, click_depth, main_text(url) AS text FROM pages WHERE url LIKE '%/fr'"
    (row,) = run_query(backend_project, sql)
    assert (row["inlinks"], row["click_depth"], row["text"][:4]) == (2, 1, "fr\n\n")
    sheets = openpyxl.load_workbook(backend_project.directory / "report.xlsx").sheetnames
    assert sheets[:5] == ["Overview", "Pages", "Downloads", "Errors", "Broken links"]
    cases = ElementTree.parse(backend_project.directory / "report.xml").iterfind(
        ".//testcase[failure]"
    )
    assert (
        "orphans" in (failed := [case.get("name") for case in cases]) and "thin_pages" not in failed
    )


def test_uncrawled_urls_produce_no_findings(project, serve):
    site = serve(
        {
            "/": build_valid_page("home", build_anchor("/a")),
            "/a": build_valid_page("a", build_anchor("/b#x") + build_anchor("/gone")),
        }
    )
    site.pages |= {"/b": build_valid_page("b", build_anchor("/c")), "/c": build_valid_page("c")}
    site.pages["/sitemap.xml"] = build_sitemap(site.url + "/c")
    for limits in ({"max_pages": 3, "first": "/c"}, {"exclude": "/b /gone"}):
        project.crawl(site.url, concurrency=1, **limits)
        assert sorted(project.read_records(site)) == ["/", "/a", "/c"]
        assert not any(read_findings(project, site).values())
    assert "deep_pages. Not every page" in project.run("report", "--fail-on", "notice")


def test_findings_update_after_resume_and_set_exit_code(project, serve):
    site = serve(
        {
            "/": build_valid_page("home", build_anchor("/a") + build_anchor("/b")),
            "/a": build_valid_page("a"),
        }
    )
    project.crawl(site.url, crawl="one", run_pages=1)
    assert "Analysed 1 " in project.run("analyze")
    project.crawl(crawl="one")
    assert "Analysed 1 " in project.run("analyze")
    assert "Failed on: broken_links" in project.run("report", "--fail-on=orphans,error", code=1)
    site.pages["/b"] = build_valid_page("b")
    project.run("queue", "retry")
    project.crawl(crawl="one")
    project.run("report", "--fail-on", "broken_links")
    (project.directory / "crawls" / "one.index").unlink()
    assert "already" in project.run("analyze")
    assert "Did you mean 'broken_links'" in project.run_expecting_error(
        "report", "--fail-on", "broken_link"
    )


def test_sql_is_read_only_and_output_is_escaped(project, serve):
    titles = {"/": "=1+1", "/a": "\x1b[31m<script>", "/b": "<r>bold</r>"}
    site = serve(
        {
            path: build_valid_page(path, build_anchor("/a") + build_anchor("/b"), title=title)
            for path, title in titles.items()
        }
    )
    project.crawl(site.url)
    for sql in (
        "DELETE FROM urls",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
        "SELECT nope",
    ):
        assert "The query failed" in project.run_expecting_error("query", sql)
    assert not (project.directory / "new.db").exists()
    sql = "SELECT title, printf('%.40000c', 'x') AS long FROM pages ORDER BY url"
    assert "\\x1b[31m" in project.run("query", sql)
    for name in ("t.csv", "t.xlsx"):
        project.run("query", sql, "-o", name)
    assert next(csv.DictReader((project.directory / "t.csv").open()))["title"] == "'=1+1"
    rows = [*openpyxl.load_workbook(project.directory / "t.xlsx").active.iter_rows(min_row=2)]
    assert [(row[0].data_type, row[0].value.strip()) for row in rows[::2]] == [
        ("s", "=1+1"),
        ("s", "<r>bold</r>"),
    ]
    assert rows[0][1].value.endswith("the whole has 40,000 characters]")


def test_an_item_class_does_not_replace_a_built_in_view(project, serve):
    site = serve({"/": build_valid_page("/", build_anchor("/no"))})
    names = ("Items", "Skipped", "Scraped", "Links", "Pages")
    config = "".join(f'[items.{name}.fields]\nname = "title"\n' for name in names)
    (project.directory / "items.toml").write_text(config)
    project.crawl(site.url, config="items.toml", exclude="/no")
    assert run_query(project, "SELECT count(fields) AS count FROM items") == [{"count": len(names)}]
    sql = "SELECT url FROM skipped JOIN links USING (url)"
    assert run_query(project, sql) == [{"url": f"{site.url}/no"}]
