"""The slowdown of a crawl while its dashboard page is open."""

import tempfile
import threading
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.measure import Measurement, build_crawler_command, measure_medians, time_command
from benchmarks.sites import generate_site, serve_with_nginx
from tests.support.dashboard import DashboardClient
from tests.support.project import ScrapyProject


def run_suite(arguments):
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(ScrapyProject(Path(directory))) as project,
    ):
        dashboard = DashboardClient(project)
        with serve_with_nginx(generate_site(10_000)) as url:
            crawl = partial(_measure_crawl, dashboard, directory, url)
            runs = {is_watched: partial(crawl, is_watched) for is_watched in (False, True)}
            alone, watched = (
                run.seconds for run in measure_medians(runs, arguments.repeat).values()
            )
        print(f"10,000 pages take {alone:.1f} s alone, and {watched:.1f} s while watched.")


def _measure_crawl(dashboard, directory, url, is_watched):
    """With `is_watched`, request the overview every two seconds, as an open page does."""
    name, finished = f"run{time.time_ns()}", threading.Event()

    def poll_overview():
        while is_watched and not finished.wait(2):
            dashboard.send_request(f"/crawls/{name}")

    threading.Thread(target=poll_overview).start()
    usage = time_command(build_crawler_command(url, concurrency=32, crawl=name), directory)
    finished.set()
    return Measurement(*usage, {})
