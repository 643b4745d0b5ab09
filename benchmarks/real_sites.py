"""Real web software with default settings, compared with `render=never`."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from operator import itemgetter

from benchmarks.measure import (
    CRAWLERS,
    build_crawler_command,
    print_header,
    print_row,
    time_command,
)
from benchmarks.sites import PYTHON_DOCS, serve_with_nginx
from tests.sites.catalog import SITES
from tests.support.project import ROOT, get_clean_environment

MAX_PAGES = 1000
"""Stops a crawl that does not end, which then shows as this many pages fetched."""
_COUNT_QUERY = "SELECT count(*) AS fetched, sum(rendered) AS rendered FROM pages"


def run_suite(arguments):
    """Run in a subprocess, so that the later suites stay outside the network namespace."""
    command = [sys.executable, "-m", "benchmarks.real_sites", str(arguments.repeat)]
    subprocess.check_call([sys.executable, "-m", "tests.sites", "run", *command], cwd=ROOT)


def _measure_crawl(url, **arguments):
    """Return the seconds of one crawl, and the numbers of pages that it fetched and rendered."""
    with tempfile.TemporaryDirectory() as directory:
        command = build_crawler_command(url, max_pages=MAX_PAGES, **arguments)
        seconds, *_ = time_command(command, directory)
        command = [CRAWLERS, "query", _COUNT_QUERY, "--format", "json"]
        output = subprocess.check_output(
            command, cwd=directory, env=get_clean_environment(), stderr=subprocess.DEVNULL
        )
    return {"seconds": seconds} | json.loads(output)[0]


def _print_site(name, real_page_count, measure_crawl, repeat, has_complete_html=True):
    measure_crawl(render="never")  # Fills the server's caches for both modes.
    pairs = [(measure_crawl(), measure_crawl(render="never")) for _ in range(repeat)]
    default, never = (
        sorted(runs, key=itemgetter("seconds"))[repeat // 2] for runs in zip(*pairs, strict=True)
    )
    comparison = never["seconds"], f"{default['seconds'] - never['seconds']:+.2f}"
    print_row(
        *(name, real_page_count, default["fetched"], default["rendered"], default["seconds"]),
        *(comparison if has_complete_html else ("incomplete", "")),
    )


def _print_table(repeat):
    print_header(
        *("Site", "Real pages", "Fetched", "Rendered"),
        *("Defaults, s", "`render=never`, s", "Difference, s"),
    )
    for name, site_class in sorted(SITES.items()):
        with site_class().serve() as site:
            measure_crawl = partial(_measure_crawl, site.url, **site.get_crawl_arguments())
            _print_site(name, len(site.list_pages()), measure_crawl, repeat, site.has_complete_html)
    with serve_with_nginx(PYTHON_DOCS) as url:
        page_count = len(list(PYTHON_DOCS.rglob("*.html")))
        _print_site("Python docs", page_count, partial(_measure_crawl, url), repeat)


if __name__ == "__main__":
    _print_table(repeat=int(sys.argv[1]))
