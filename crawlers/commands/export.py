import argparse
import sys
from typing import TYPE_CHECKING

from crawlers.archive.kinds import EXPORT_KINDS
from crawlers.cli import AnalysingCommand
from crawlers.errors import UsageError

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(AnalysingCommand):
    """Write stored data to files"""

    def syntax(self) -> str:
        return f"{'|'.join(EXPORT_KINDS)} -o PATH [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("kind", choices=EXPORT_KINDS)
        parser.add_argument(
            "-o",
            "--output",
            metavar="PATH",
            default="-",
            help="for rows, a .jsonl, .json or .csv file (default: JSON Lines on standard output); "
            "for html and markdown, a directory; a .xml file; a .warc or .warc.gz file",
        )
        parser.add_argument("--type", metavar="CLASS", help="for items: those of one class")
        parser.add_argument("--base-url", metavar="URL", help="for a split sitemap: its base URL")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.archive.exporting import export_crawl

        if opts.type and opts.kind != "items":
            raise UsageError(f"--type applies only to `export items`. Omit it for {opts.kind}.")
        export_options = {"item_class": opts.type, "base_url": opts.base_url}
        summary = export_crawl(
            repository,
            opts.crawl,
            opts.kind,
            opts.output,
            self.gather_values(opts),
            **export_options,
        )
        if opts.output != "-":
            print(f"Wrote {summary} to {opts.output}", file=sys.stderr)
