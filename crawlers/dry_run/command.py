"""The base of the commands that fetch one page. Its heavy imports are lazy."""

import argparse
from abc import ABC

from scrapy import Request
from scrapy.commands import ScrapyCommand
from scrapy.crawler import Crawler
from scrapy.utils.url import guess_scheme

from crawlers.cli import parse_pairs
from crawlers.errors import UsageError


class PageCommand(ScrapyCommand, ABC):
    """Adds `-a` to a command of Scrapy's that has `--spider`, `--curl` and `--no-redirect`."""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-a",
            dest="values",
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="an argument of the crawl or the spider, such as render=always",
        )

    def build_request(self, args: list[str], opts: argparse.Namespace) -> Request | None:
        """Return the request for the URL in `args` or for `--curl`, or None if there is neither."""
        if len(args) + bool(opts.curl) > 1:
            raise UsageError("Give one URL or --curl, and put -a before each argument.")
        if not (args or opts.curl):
            return None
        try:
            request = Request.from_curl(opts.curl) if opts.curl else Request(guess_scheme(args[0]))
        except ValueError as error:
            raise UsageError(f"Cannot build the request: {error}.") from None
        if opts.no_redirect:
            request.meta["dont_redirect"] = True
        return request

    def create_crawler(self, request: Request | None, opts: argparse.Namespace) -> Crawler:
        from crawlers.dry_run.fetching import create_dry_crawler, select_spider

        assert self.crawler_process
        url = request.url if request else None
        spider_class = select_spider(self.crawler_process, opts.spider, url)
        return create_dry_crawler(self.crawler_process, spider_class, parse_pairs(opts.values), url)
