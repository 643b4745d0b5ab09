import argparse
import asyncio
import json
from pathlib import Path

from scrapy.commands import ScrapyCommand

from crawlers.cli import print_lines, report_errors
from crawlers.errors import CrawlError, UsageError
from crawlers.terminal import get_command_name


class Command(ScrapyCommand):
    requires_project = True
    requires_crawler_process = False

    def short_desc(self) -> str:
        return "Open a browser, and save the login made in it"

    def syntax(self) -> str:
        return "URL -o FILE [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("-o", "--output", metavar="FILE", type=Path, required=True)
        parser.add_argument("--browser", help="the same as -a browser")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawlers.auth.interactive_login import capture_login
        from crawlers.options import gather_arguments, validate_options
        from crawlers.storage.export.rows import open_atomic

        assert self.settings is not None
        with report_errors(self):
            if len(args) != 1:
                raise UsageError(f"Give one URL: {get_command_name()} login URL -o FILE")
            arguments = {"url": args} | ({"browser": opts.browser} if opts.browser else {})
            options = validate_options(gather_arguments(arguments))
            with open_atomic(opts.output, 0o600) as file:
                state = asyncio.run(capture_login(self.settings, options))
                if not state["cookies"] and not state["origins"]:
                    raise CrawlError("No login was saved: there are no cookies. Log in first.")
                file.write(json.dumps(state, indent=2).encode())
            print_lines(f"Saved the login. Keep it secret, and crawl with: -a login={opts.output}")
