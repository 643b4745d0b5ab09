import argparse
import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from crawlers.cli import StoredCrawlCommand, print_lines, require_confirmation
from crawlers.errors import UsageError
from crawlers.terminal import format_count, format_table, get_command_name

if TYPE_CHECKING:
    from crawlers.frontier.queue_admin import QueueFilter
    from crawlers.storage.repository import CrawlHandle, CrawlRepository

_STATES = ("active", "waiting", "failed")


class Command(StoredCrawlCommand):
    """Show and change waiting and failed URLs"""

    takes_arguments = True

    def syntax(self) -> str:
        return "list|retry|clear [PATTERN ...] [options]  or  add URL ... [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_argument = parser.add_argument
        add_argument("action", choices=["list", "add", "retry", "clear"], nargs="?", default="list")
        add_argument("--state", choices=_STATES, help="list: only these")
        add_argument("--limit", type=int, metavar="N", help="list: rows per state (default: 100)")
        add_argument("--json", action="store_true", help="list: print all, as JSON Lines")
        add_argument(
            "--error", action="append", default=[], help="list, retry: such as timeout, 503 or 5xx"
        )
        add_argument("--file", type=Path, help="add: a file of URLs")
        add_argument("-y", "--yes", action="store_true", help="clear: skip the confirmation")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.frontier.queue_admin import QueueFilter, clear_waiting, retry_failures

        with repository.open(opts.crawl, to_write=opts.action != "list") as crawl:
            if opts.action == "add":
                _add_urls(crawl, opts)
                return
            queue_filter = QueueFilter(opts.arguments, opts.error)
            if opts.action == "list":
                _print_entries(crawl, queue_filter, opts)
            elif opts.action == "retry":
                count = retry_failures(crawl, queue_filter)
                print_lines(f"Queued {format_count(count, 'failed URL')} again in {crawl.name}.")
                _print_next_step(crawl, count)
            else:
                if not opts.yes:
                    selection = "these" if opts.arguments else "all"
                    require_confirmation(f"Skip {selection} waiting URLs of {crawl.name}?")
                count = clear_waiting(crawl, queue_filter)
                print_lines(f"Cleared {format_count(count, 'URL')} from {crawl.name}.")


def _add_urls(crawl: CrawlHandle, opts: argparse.Namespace) -> None:
    from crawlers.frontier.queue_admin import add_urls, parse_urls
    from crawlers.options.files import read_urls

    urls = parse_urls(crawl, opts.arguments)
    urls += read_urls(opts.file, crawl.load_options().url) if opts.file else []
    if not urls:
        raise UsageError("Give the URLs to add, or --file.")
    queued_count = add_urls(crawl, urls)
    print_lines(f"Queued {format_count(queued_count, 'URL')} in {crawl.name}.")
    if queued_count < len(urls):
        print_lines(f"Its rules skip the rest; `{get_command_name()} why URL` gives the reason.")
    _print_next_step(crawl, queued_count)


def _print_next_step(crawl: CrawlHandle, queued_count: int) -> None:
    if queued_count and not crawl.queue.list_workers():
        command = f"{get_command_name()} crawl {crawl.store.get_info().spider}"
        print_lines(f"No worker is running. Next: {command} -a crawl={crawl.name}")


def _print_entries(crawl: CrawlHandle, queue_filter: QueueFilter, opts: argparse.Namespace) -> None:
    from crawlers.frontier.queue_admin import list_entries

    limit = max(0, 100 if opts.limit is None else opts.limit)
    for state in [opts.state] if opts.state else _STATES:
        entries = list_entries(crawl, state, queue_filter)
        if opts.json:
            for entry in entries if opts.limit is None else islice(entries, limit):
                print(json.dumps(vars(entry)))
            continue
        rows = [
            (entry.url, entry.error or "", (entry.error_detail or "").strip().rpartition("\n")[2])
            for entry in islice(entries, limit)
        ]
        omitted_count = sum(1 for _ in entries)
        print_lines(f"{state.title()}: {len(rows) + omitted_count:,}")
        if rows:
            print_lines(format_table(rows, "  "))
        if omitted_count:
            print_lines(f"  and {omitted_count:,} more; --json prints them all")
