import argparse
from typing import TYPE_CHECKING

from crawlers.cli import StoredCrawlCommand, print_lines, require_confirmation
from crawlers.errors import CrawlError
from crawlers.terminal import format_count

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """Delete a crawl, after confirmation"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--crawl", metavar="NAME", required=True, help="the crawl to delete")
        parser.add_argument("-y", "--yes", action="store_true", help="skip the confirmation")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        with repository.open(opts.crawl) as crawl:
            if crawl.queue.list_workers():
                raise CrawlError(f"The crawl {crawl.name} is running. Stop it first.")
            record_count = sum(outcome.count for outcome in crawl.store.count_outcomes())
        if not opts.yes:
            records = format_count(record_count, "record")
            require_confirmation(f"Delete the crawl {crawl.name} and its {records}?")
        repository.delete(crawl.name)
        print_lines(f"Deleted {crawl.name}.")
