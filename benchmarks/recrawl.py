"""A recrawl of the unchanged Python docs, compared with the first crawl."""

import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measure import build_crawler_command, print_header, print_row, time_command
from benchmarks.sites import PYTHON_DOCS, serve_with_nginx


def run_suite(arguments):
    print_header("render", "First crawl", "Recrawl", "Of the bytes", "Of the CPU time")
    for render in ("auto", "never"):
        rounds = [_measure_round(render) for _ in range(arguments.repeat)]
        first, second = (
            [*map(median, zip(*samples, strict=True))] for samples in zip(*rounds, strict=True)
        )
        cells = (f"{sent_bytes / 10**6:.2f} MB, {cpu:.1f} s" for sent_bytes, cpu in (first, second))
        print_row(
            render,
            *cells,
            *(f"{value / baseline:.1%}" for baseline, value in zip(first, second, strict=True)),
        )


def _measure_round(render):
    """Return the bytes that the server sent, and the crawler's CPU time, for each of two crawls."""
    usage = []
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_with_nginx(PYTHON_DOCS, log := Path(directory, "log")) as url,
    ):
        for _ in range(2):
            _, cpu, _ = time_command(
                build_crawler_command(url, concurrency=32, render=render, since="last"), directory
            )
            usage.append((sum(map(int, log.read_text().split())), cpu))
            log.write_text("")
    return usage
