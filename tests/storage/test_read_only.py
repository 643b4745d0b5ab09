"""A crawl on a read-only file system can be read by every command."""

import json
import subprocess
import sys

import pytest

from tests.fixtures.format1.archive import FIXTURE_DIRECTORY, read_expected, restore_fixture
from tests.fixtures.format1.site import CRAWL_NAME
from tests.support.project import SCRAPY, build_crawl_command
from tests.support.site import build_link_page

MOUNT_AND_RUN = 'mount --bind crawls crawls && mount -o remount,bind,ro crawls && exec "$@"'


def run_read_only(project, *command, code=0):
    """Run a command with `crawls` mounted read-only. Permission bits would not restrict root."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    result = subprocess.run(
        [*unshare, "sh", "-c", MOUNT_AND_RUN, "sh", *command],
        cwd=project.directory,
        env={"XDG_CACHE_HOME": str(project.directory / "cache")} | project.environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == code and "Traceback" not in result.stderr, result.stderr
    return result.stderr if code else result.stdout


def test_read_commands_succeed_and_write_commands_fail(project, serve):
    site = serve(
        {
            "/": build_link_page("/a", "/gone"),
            "/a": "<title>A</title><main><p>Plain words</p></main>",
        }
    )
    project.crawl(site.url, crawl="old")
    site.pages["/a"] = site.pages["/a"].replace(">A<", ">Changed<")
    project.crawl(site.url, crawl="new")
    query = ("query", f"SELECT main_text('{site.url}/a')")
    for command, expected in (
        (("status",), "old"),
        (("why", "/gone"), "404"),
        (("export", "pages"), "Changed"),
        (query, "Plain words"),
        (query, "Plain words"),
        (("report",), "broken_links"),
        (("tree",), "gone"),
        (("diff", "old", "new"), "/a"),
        (("copy", "--to", "copy.sqlite"), "Copied 3 records"),
    ):
        assert expected in run_read_only(project, SCRAPY, *command)
    for command in (build_crawl_command(site.url), ("queue", "add", "/b"), ("queue", "retry")):
        (error,) = run_read_only(project, SCRAPY, *command, code=1).splitlines()
        assert "Cannot write to crawls" in error


def test_a_copy_is_readable_without_a_writable_cache(project, serve):
    project.crawl(serve({"/": build_link_page(title="Home")}).url, "-s", "CRAWLS_DIR=original")
    project.run("copy", "--from", "original", "--to", "crawls/")
    project.environment["XDG_CACHE_HOME"] = str(project.directory / "crawls/cache")
    assert "Home" in run_read_only(project, SCRAPY, "query", "SELECT title FROM pages")


@pytest.mark.parametrize(
    ("fixture", "keeps_shm_file"),
    [("sqlite-finished", False), ("sqlite-killed", True), ("sqlite-killed", False)],
)
def test_open_crawl_reads_all_records(project, fixture, keeps_shm_file):
    restore_fixture(fixture, project.directory, {})
    if not keeps_shm_file:
        (project.directory / f"crawls/{CRAWL_NAME}.sqlite-shm").unlink(missing_ok=True)
    script = ("-P", str(FIXTURE_DIRECTORY / "snapshot.py"), CRAWL_NAME)
    snapshot = json.loads(run_read_only(project, sys.executable, *script))
    expected = read_expected(fixture)["snapshot"]
    assert (snapshot["reason"], snapshot["records"]) == (expected["reason"], expected["records"])


def test_mongodb_needs_no_writable_crawls_directory(new_project, serve, mongo_uri):
    new_project(MONGO_URI=mongo_uri).crawl(serve({"/": build_link_page(title="Home")}).url)
    reader = new_project(MONGO_URI=mongo_uri)
    (reader.directory / "crawls").mkdir()
    assert "Home" in run_read_only(reader, SCRAPY, "query", "SELECT title FROM pages")
