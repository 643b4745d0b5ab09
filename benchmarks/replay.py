"""A replay of a stored crawl, compared with the live crawl on loopback."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measure import build_crawler_command, print_header, print_row, time_command
from benchmarks.sites import PYTHON_DOCS, generate_site, serve_with_nginx

SPIDERS = {
    "`site`": ("crawl", "site"),
    "With a CSS selector": ("runspider", Path(__file__).with_name("titles.py")),
}


def run_suite(arguments):
    print_header("Site", "Spider", "render", "Live, s", "Replay, s", "Faster by")
    cases = (
        ("Python docs", PYTHON_DOCS, ("auto", "never")),
        ("Generated", generate_site(10_000), ("never",)),
    )
    for site_name, directory, render_modes in cases:
        with serve_with_nginx(directory) as url:
            for render in render_modes:
                for spider_name, spider_command in SPIDERS.items():
                    program, _, _, *flags = build_crawler_command(url, render=render)
                    command = [program, *spider_command, *flags]
                    rounds = [_measure_round(command) for _ in range(arguments.repeat)]
                    live, replay = map(median, zip(*rounds, strict=True))
                    print_row(site_name, spider_name, render, live, replay, live / replay)


def _measure_round(command):
    with tempfile.TemporaryDirectory() as directory:
        return [time_command([*command, *flags], directory)[0] for flags in ([], ["-areplay=last"])]
