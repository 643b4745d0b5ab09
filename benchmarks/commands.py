"""Every command, the Python API and the dashboard, at each size and on each store."""

import sys
import tempfile
import time
from contextlib import closing, nullcontext
from pathlib import Path

from benchmarks.measure import (
    CRAWLERS,
    build_crawler_command,
    print_header,
    print_row,
    time_command,
)
from benchmarks.sites import SQLITE_DOCS, generate_site, serve_with_nginx
from crawlers.audit.checks import load_built_in_queries
from tests.support.dashboard import DashboardClient
from tests.support.project import ScrapyProject
from tests.support.servers import run_mongo_server
from tests.support.viewing import open_browser_page

CASES = ("file:docs", "file:100", "file:10000", "file:100000", "mongo:100", "mongo:10000")
"""The store, and the size of the generated site or the SQLite docs."""
_READ_BODIES_SCRIPT = (
    "import crawlers; sum(len(page.body) for page in crawlers.open_crawl('one').pages())"
)
_COMMANDS = (
    "status",
    "queue list",
    "tree",
    "analyze",
    *(f"report -o out.{suffix}" for suffix in ("html", "xlsx", "json")),
    *("export pages -o out.csv", "export links -o out.csv", "export html -o out"),
    *("export markdown -o md", "export sitemap -o out.xml", "export warc -o out.warc"),
)


def run_suite(arguments):
    columns = {}
    for case in arguments.cases or CASES:
        store, size = case.split(":")
        with (
            tempfile.TemporaryDirectory() as directory,
            run_mongo_server() if store == "mongo" else nullcontext() as mongo,
        ):
            backend_urls = {"MONGO_URI": mongo.url} if mongo else {}
            columns[case] = dict(_measure_case(directory, size, backend_urls))
    print_header("Seconds, and peak MB", *columns)
    for name in next(iter(columns.values())):
        print_row(name, *(column[name] for column in columns.values()))


def _measure_case(directory, size, backend_urls):
    def measure_slowest(*commands):
        usages = (time_command(command, directory, **backend_urls) for command in commands)
        seconds, _, megabytes = max(usages)
        return f"{seconds:.2f} ({megabytes:.0f})"

    site, name = (SQLITE_DOCS, "lang") if size == "docs" else (generate_site(int(size)), "p/77")
    with serve_with_nginx(site) as url:
        yield "`crawl`", measure_slowest(build_crawler_command(url, concurrency=32, crawl="one"))
    page = url.replace("index", name)
    yield "`why`", measure_slowest([CRAWLERS, "why", page])
    for command in _COMMANDS:
        yield f"`{command}`", measure_slowest([CRAWLERS, *command.split()])
    queries = ([CRAWLERS, "query", query, "-o", "out.csv"] for query in load_built_in_queries())
    yield "The slowest `query`", measure_slowest(*queries)
    yield "`open_crawl().pages()`", measure_slowest([sys.executable, "-c", _READ_BODIES_SCRIPT])
    yield "The slowest dashboard page", _time_dashboard(directory, backend_urls, page)
    yield "Opening the report's table of pages", _time_report_load(Path(directory, "out.html"))
    yield "`copy`", measure_slowest([CRAWLERS, "copy", "--to", "copies/"])
    # Comparing a crawl with itself takes all the same steps.
    yield "`diff`", measure_slowest([CRAWLERS, "diff", "one", "one"])
    yield "`delete`", measure_slowest([CRAWLERS, "delete", "--crawl", "one", "--yes"])


def _time_dashboard(directory, backend_urls, url):
    subpaths = ("", "/pages?offset=99000", "/pages?q=nowhere", f"/page?url={url}", "/queue", "/log")
    durations = []
    with closing(ScrapyProject(Path(directory), **backend_urls)) as project:
        dashboard = DashboardClient(project)
        for path in ("/", "/metrics", *(f"/crawls/one{subpath}" for subpath in subpaths)):
            started_at = time.perf_counter()
            assert dashboard.send_request(path).status == 200
            durations.append(time.perf_counter() - started_at)
    return max(durations)


def _time_report_load(report):
    with open_browser_page() as page:
        started_at = time.perf_counter()
        page.goto(report.as_uri())
        page.locator("[data-query=pages] tbody tr").first.wait_for()
        return time.perf_counter() - started_at
