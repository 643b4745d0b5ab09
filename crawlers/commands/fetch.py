import argparse
from functools import partial

from scrapy.commands import fetch

from crawlers.cli import report_errors
from crawlers.dry_run.command import PageCommand
from crawlers.errors import UsageError


class Command(PageCommand, fetch.Command):
    """Scrapy's `fetch`, which logs in and renders as a crawl would."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlers.dry_run.fetching import fetch_page, run_dry_crawler

        assert self.crawler_process
        with report_errors(self):
            if not (request := self.build_request(args, opts)):
                raise UsageError("Give a URL, such as https://example.com.")
            crawler = self.create_crawler(request, opts)
            fetch_response = partial(fetch_page, crawler, request)
            response = run_dry_crawler(self.crawler_process, crawler, fetch_response)
            self._print_response(response, opts)
