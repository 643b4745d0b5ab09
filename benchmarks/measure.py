"""Runs a crawler as a whole process, in an empty directory, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.project import ROOT, SCRAPY, build_crawl_command, get_clean_environment

CRAWLERS = Path(SCRAPY).with_name("crawlers")
PEERS = Path(__file__).with_name("peers")
PEER_PYTHON = ROOT / ".venv-peers/bin/python"


@dataclass
class Measurement:
    seconds: float
    cpu: float
    megabytes: float
    pages: dict
    """The title of each HTML page with status 200, by URL."""


def start_process(command, directory, **environment):
    return subprocess.Popen(
        [*map(str, command)],
        cwd=directory,
        env=get_clean_environment() | environment,
        stdout=subprocess.DEVNULL,
        stderr=Path(directory, "stderr").open("w"),
    )


def time_command(command, directory, expected_codes=(0,), **environment):
    """Return the seconds, the CPU seconds and the peak megabytes of the largest process."""
    started_at = time.perf_counter()
    _, status, usage = os.wait4(start_process(command, directory, **environment).pid, 0)
    seconds = time.perf_counter() - started_at
    if os.waitstatus_to_exitcode(status) not in expected_codes:
        sys.exit(f"{command} failed:\n{Path(directory, 'stderr').read_text()[-3000:]}")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**6


def build_crawler_command(url, **arguments):
    return [CRAWLERS, *build_crawl_command(url, **arguments)]


def export_titles(directory, **environment):
    process = subprocess.Popen(
        [CRAWLERS, "export", "pages"],
        cwd=directory,
        env=get_clean_environment() | environment,
        stdout=subprocess.PIPE,
    )
    with process:
        rows = map(json.loads, process.stdout)
        return {row["url"]: row["title"] for row in rows if row["status"] == 200}


def measure_crawler(url, environment=None, read_pages=export_titles, **arguments):
    with tempfile.TemporaryDirectory() as directory:
        usage = time_command(
            build_crawler_command(url, **arguments), directory, **environment or {}
        )
        return Measurement(*usage, read_pages(directory, **environment or {}))


def measure_peer(script, *arguments, python=sys.executable):
    """Run `script`, which must write `pages.jsonl` with `url` and `title`."""
    with tempfile.TemporaryDirectory() as directory:
        usage = time_command([python, PEERS / script, *arguments], directory)
        rows = map(json.loads, Path(directory, "pages.jsonl").read_text().splitlines())
        return Measurement(*usage, {row["url"]: row["title"] for row in rows})


def measure_medians(candidates, repeat, ignored_urls=frozenset()):
    """Run the `candidates` in turn, `repeat` times, and return the median run of each by name."""
    runs = {name: [] for name in candidates}
    for _ in range(repeat):
        for name, measure in candidates.items():
            # A run of over half a minute varies little.
            if not runs[name] or runs[name][0].seconds < 30:
                runs[name].append(measure())
    all_runs = [(name, run) for name, named_runs in runs.items() for run in named_runs]
    first_name, first = all_runs[0]
    for name, run in all_runs:
        if differing_urls := (run.pages.keys() ^ first.pages.keys()) - ignored_urls:
            count, example = len(differing_urls), min(differing_urls)
            sys.exit(f"{name} and {first_name} differ in {count} pages: {example}")
    return {
        name: sorted(named_runs, key=lambda run: run.seconds)[len(named_runs) // 2]
        for name, named_runs in runs.items()
    }


def print_row(*cells):
    texts = (
        f"{cell:,.2f}" if type(cell) is float else f"{cell:,}" if type(cell) is int else cell
        for cell in cells
    )
    print("|", " | ".join(texts), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print("|---" * len(cells) + "|")
