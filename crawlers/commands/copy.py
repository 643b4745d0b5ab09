import argparse
from functools import partial
from typing import TYPE_CHECKING

from crawlers.cli import StoredCrawlCommand, print_lines
from crawlers.errors import UsageError
from crawlers.terminal import StatusLine, format_count

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """Back up, restore or merge a crawl, between files and MongoDB"""

    def syntax(self) -> str:
        return "--to FILE|MONGO_URI [--from FILE|MONGO_URI ...] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        description = "a file, a directory or a MongoDB URI (default: the configured store)"
        add_location = partial(parser.add_argument, metavar="LOCATION", help=description)
        add_location("--to")
        add_location("--from", dest="sources", nargs="+", action="extend")
        parser.add_argument("--merge", action="store_true", help="copy even into a different crawl")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.storage.copying import copy_crawl

        if not opts.to and not opts.sources:
            raise UsageError("--to and --from are both missing. Give --to FILE or --to MONGO_URI.")
        status_line = StatusLine()

        def show_progress(read_count: int) -> None:
            status_line.update(f"{format_count(read_count, 'record')} read")

        for source in opts.sources or [None]:
            result = copy_crawl(repository, source, opts.to, opts.crawl, opts.merge, show_progress)
            status_line.clear()
            records = format_count(result.written_count, "record")
            print_lines(f"Copied {records} from {result.source} to {result.target}")
