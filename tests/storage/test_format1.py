"""Crawls that the first release stored open and resume. See tests/fixtures/format1."""

import json
from collections import Counter
from itertools import filterfalse

import pytest

from tests.fixtures.format1.archive import FIXTURE_DIRECTORY, read_expected, restore_fixture
from tests.fixtures.format1.site import CRAWL_NAME, ORIGIN, build_pages, build_proxy_routes
from tests.fixtures.format1.snapshot import read_snapshot

FIXTURE_NAMES = [
    f"{backend}-{state}"
    for backend in ("sqlite", "mongo")
    for state in ("finished", "paused", "killed")
]


@pytest.fixture(params=FIXTURE_NAMES)
def restored_fixture(request, new_project):
    """Return a project with a restored fixture, and the data that version 0.1 read from it."""
    servers = {}
    if request.param.startswith("mongo"):
        servers["MONGO_URI"] = request.getfixturevalue("mongo_uri")
        servers["REDIS_URL"] = request.getfixturevalue("redis").url
    project = new_project(**servers)
    restore_fixture(request.param, project.directory, servers)
    return project, read_expected(request.param)


def read_project_snapshot(project):
    servers = {name: project.environment.get(name, "") for name in ("MONGO_URI", "REDIS_URL")}
    return read_snapshot(CRAWL_NAME, servers | {"CRAWLS_DIR": str(project.directory / "crawls")})


def select_expected_keys(actual, expected):
    """Return `actual` without the keys that later versions added, at any depth."""
    if isinstance(actual, dict) and isinstance(expected, dict) and expected:
        return {key: select_expected_keys(actual[key], expected[key]) for key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return [*map(select_expected_keys, actual, expected, strict=True)]
    return actual


def is_trap_url(text):
    """Where the infinite chain of the fixture's site ends differs between versions."""
    return "/deep/a/a/" in text


def count_results(snapshot):
    """Return the records and items of a snapshot, without order and timing."""
    fields = ("url", "method", "status", "error", "depth", "redirected_from", "fields", "text")
    records = [[record[name] for name in fields] for record in snapshot["records"]]
    rows = (json.dumps(row, sort_keys=True) for row in (*records, *snapshot["items"]))
    return Counter(filterfalse(is_trap_url, rows))


def test_stored_data_equals_what_the_released_version_read(restored_fixture):
    project, expected = restored_fixture
    actual = {
        "snapshot": read_project_snapshot(project),
        "status": json.loads(project.run("status", "--crawl", CRAWL_NAME, "--json")),
        "queries": {},
    }
    for sql in expected["queries"]:
        project.run("query", sql, "-o", "rows.jsonl")
        actual["queries"][sql] = project.read_json_lines("rows.jsonl")
    assert select_expected_keys(actual, expected) == expected

    project.run("export", "pages", "-o", "pages.jsonl")
    pages = [record for record in expected["snapshot"]["records"] if record["kind"] == "page"]
    assert [(row["url"], row["fields"]) for row in project.read_json_lines("pages.jsonl")] == [
        (page["url"], page["fields"]) for page in pages
    ]
    project.run("report", "-o", "report.html", "-o", "report.json")
    assert f"{ORIGIN}/missing" in (project.directory / "report.json").read_text()


def test_resumed_crawl_ends_with_the_results_of_an_uninterrupted_crawl(restored_fixture, serve):
    project, expected = restored_fixture
    site = serve(build_proxy_routes(build_pages()))
    arguments = ("-a", f"crawl={CRAWL_NAME}", "-a", f"proxy={site.url}")
    project.run("runspider", str(FIXTURE_DIRECTORY / "spider.py"), *arguments)

    snapshot = read_project_snapshot(project)
    complete = read_expected("sqlite-finished")["snapshot"]
    assert snapshot["reason"] == "completed"
    assert count_results(snapshot) == count_results(complete)
    assert sum(map(is_trap_url, site.requested_paths)) < 40
    stored_urls = {record["url"] for record in expected["snapshot"]["records"]}
    pending_urls = {record["url"] for record in complete["records"]} - stored_urls
    requested_urls = [url for url in site.requested_paths if not url.endswith("/robots.txt")]
    assert sorted(filterfalse(is_trap_url, requested_urls)) == sorted(
        filterfalse(is_trap_url, pending_urls)
    )
