"""A million pages in one process, which is killed and resumed twice."""

import os
import signal
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.measure import build_crawler_command, print_header, print_row, start_process
from benchmarks.sites import serve_with_nginx
from tests.support.faulty import generate_text

PAGES = 1_000_000
KILL_AT_COUNTS = (350_000, 750_000)


def _build_nginx_locations():
    menu = "".join(
        f"<a href=/million/{number}.html>Section {number}</a>" for number in range(1, 31)
    )
    children = "".join(
        f"<a href=/million/${{n}}{digit}.html>Part {digit}</a>" for digit in range(10)
    )
    text = Path(__file__).with_name("million.conf").read_text()
    parts = {"MENU": f"<nav>{menu}</nav>", "TEXT": generate_text(1, 300), "CHILDREN": children}
    for name, part in parts.items():
        text = text.replace(name, part)
    return text


def _count_records(path):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection,
    ):
        return connection.execute("SELECT max(id) FROM records").fetchone()[0] or 0
    return 0


def run_suite(arguments):
    samples, resume_seconds, peak_megabytes = [], [], 0
    with (
        tempfile.TemporaryDirectory() as directory,
        serve_with_nginx(directory, extra_config=_build_nginx_locations()) as index,
    ):
        command = build_crawler_command(
            index.replace("index.html", "million/"), concurrency=32, crawl="all"
        )
        path = Path(directory, "crawls/all.sqlite")
        for target_count in (*KILL_AT_COUNTS, PAGES + 1):
            before, started_at = _count_records(path), time.perf_counter()
            process = start_process(command, directory)
            while _count_records(path) <= before:
                time.sleep(0.05)
            resume_seconds.append(time.perf_counter() - started_at)
            while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
                samples.append((time.perf_counter(), _count_records(path)))
                if samples[-1][1] >= target_count:
                    os.kill(process.pid, signal.SIGKILL)
                time.sleep(0.5)
            peak_megabytes = max(peak_megabytes, round(wait_result[2].ru_maxrss * 1024 / 10**6))
        print_header(
            "Pages", "First tenth, a second", "Last tenth", "Peak MB", "Resuming, s", "File, MB"
        )
        tenths = (
            [sample for sample in samples if low <= sample[1] <= low + PAGES // 10]
            for low in (0, 0.9 * PAGES)
        )
        rates = (round((last[1] - first[1]) / (last[0] - first[0])) for first, *_, last in tenths)
        slowest_resume, file_megabytes = max(resume_seconds[1:]), path.stat().st_size // 10**6
        print_row(_count_records(path), *rates, peak_megabytes, slowest_resume, file_megabytes)
