import argparse

from scrapy.commands import shell

from crawlers.cli import report_errors
from crawlers.dry_run.command import PageCommand


class Command(PageCommand, shell.Command):
    """Scrapy's `shell`, which logs in and renders as a crawl would."""

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlers.dry_run.shell import PageShell, run_in_background

        assert self.crawler_process
        with report_errors(self):
            request = self.build_request(args, opts)
            crawler = self.create_crawler(request, opts)
            with run_in_background(self.crawler_process, crawler) as loop:
                console = PageShell(crawler, self.update_vars, opts.code, loop=loop)
                console.spider = crawler.spider
                console.start(request=request)
