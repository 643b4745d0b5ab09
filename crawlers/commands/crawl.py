import argparse

from scrapy.commands import crawl

from crawlers.cli import report_errors, run_spider
from crawlers.errors import UsageError


class Command(crawl.Command):
    """Scrapy's `crawl`, with one-line errors and a non-zero exit status on failure."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process
        spider_names = self.crawler_process.spider_loader.list()
        with report_errors(self):
            if len(args) != 1 or args[0] not in spider_names:
                raise UsageError(
                    f"Name one spider ({', '.join(sorted(spider_names))}), and put -a before each "
                    "argument: scrapy crawl site -a url=https://example.com"
                )
            run_spider(self, args[0], opts)
