"""Rendering in 4 tabs, compared with stock scrapy-playwright and Crawlee's adaptive crawler."""

import sys
from contextlib import closing
from functools import partial
from pathlib import Path

from parsel import Selector

from benchmarks.measure import (
    PEER_PYTHON,
    measure_crawler,
    measure_medians,
    measure_peer,
    print_header,
    print_row,
)
from benchmarks.sites import PYTHON_DOCS, generate_app_site, generate_mixed_site, serve_with_nginx
from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS
from crawlers.storage.sqlite.catalog import open_file
from crawlers.storage.store import WITH_BODY


def _read_articles(directory):
    (path,) = Path(directory).glob("crawls/*.sqlite")
    with closing(open_file(path)) as store:
        records = store.iter_records(WITH_BODY)
        pages = {record.item.url: Selector(record.body.decode()) for record in records}
    return {url: " ".join(page.css("article ::text").getall()) for url, page in pages.items()}


def run_suite(arguments):
    cases = {
        "React, 200 routes": (generate_app_site("react", 200), ("always", "auto", "spa")),
        "Vue, 200 routes": (generate_app_site("vue", 200), ("always", "auto", "spa")),
        "1,000 pages, 5% by script": (generate_mixed_site(1000), ("auto",)),
    }
    print_header("Site", "render", "Seconds", "Stock scrapy-playwright", "Crawlee, adaptive")
    for site, (directory, modes) in cases.items():
        with serve_with_nginx(directory) as index:
            url = index.removesuffix("index.html")
            runs = {
                mode: partial(measure_crawler, url, read_pages=_read_articles, render=mode)
                for mode in modes
            }
            if not arguments.no_peers:
                peer_arguments = url, find_system_chromium(), *NO_BACKGROUND_TRAFFIC_FLAGS
                runs["stock"] = partial(measure_peer, "stock_playwright.py", *peer_arguments)
                runs["crawlee"] = partial(
                    measure_peer, "adaptive_crawlee.py", *peer_arguments, python=PEER_PYTHON
                )
            results = measure_medians(runs, arguments.repeat)
        if any(run.pages != results[modes[0]].pages for run in results.values()):
            sys.exit(f"The crawlers found different text on {site}.")
        peer_seconds = [results[name].seconds for name in results if name not in modes]
        for mode in modes:
            seconds = results[mode].seconds
            print_row(
                site,
                mode,
                seconds,
                *(f"{other:.1f} s, {other / seconds:.1f}×" for other in peer_seconds),
            )
    print()
    with serve_with_nginx(PYTHON_DOCS) as url:
        runs = {
            mode: partial(measure_crawler, url, concurrency=32, render=mode)
            for mode in ("never", "auto")
        }
        results = measure_medians(runs, arguments.repeat)
    print_header("Site", "never, s", "auto, s")
    print_row("Python docs", *(run.seconds for run in results.values()))
