import argparse
from typing import TYPE_CHECKING

from crawlers.cli import StoredCrawlCommand, print_lines

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """Show whether a URL was fetched, which rule skipped it, and what links to it"""

    def syntax(self) -> str:
        return "URL [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("url", metavar="URL", help="a URL, or a path on the crawled site")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.audit.explain import explain_url

        with repository.open(opts.crawl) as crawl:
            print_lines(*explain_url(repository, crawl, opts.url))
