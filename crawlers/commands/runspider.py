import argparse

from scrapy import Spider
from scrapy.commands import runspider

from crawlers.cli import report_errors, run_spider


class Command(runspider.Command):
    """Scrapy's `runspider`, with the error messages and exit status of `crawl`."""

    def _run_crawler(self, spidercls: type[Spider] | str, opts: argparse.Namespace) -> None:
        with report_errors(self):
            run_spider(self, spidercls, opts)
