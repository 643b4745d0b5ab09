"""The generated site through `crawl()`, and through a spider that yields an item a page."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    Measurement,
    build_crawler_command,
    export_titles,
    measure_crawler,
    measure_medians,
    print_header,
    print_row,
    time_command,
)
from benchmarks.sites import generate_site, serve_with_nginx

SPIDERS = {
    "A spider that yields the URL": "addresses.py",
    "A spider with a CSS selector": "titles.py",
}


def _measure_command(command):
    with tempfile.TemporaryDirectory() as directory:
        return Measurement(*time_command(command, directory), export_titles(directory))


def run_suite(arguments):
    with serve_with_nginx(generate_site(10_000)) as url:
        script = f"import crawlers; crawlers.crawl({url!r}, concurrency=32, on_page=bool)"
        program, _, _, *spider_arguments = build_crawler_command(url, concurrency=32)
        runs = {
            "`scrapy crawl site`": partial(measure_crawler, url, concurrency=32),
            "`crawl()` with `on_page`": partial(_measure_command, [sys.executable, "-c", script]),
        }
        for name, file in SPIDERS.items():
            spider = Path(__file__).with_name(file)
            runs[name] = partial(
                _measure_command, [program, "runspider", spider, *spider_arguments]
            )
        results = measure_medians(runs, arguments.repeat)
    baseline = next(iter(results.values())).seconds
    print_header("Through", "Seconds", "Longer by")
    for name, result in results.items():
        print_row(name, result.seconds, f"{result.seconds / baseline - 1:.0%}")
