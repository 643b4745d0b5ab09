import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from crawlers.cli import StoredCrawlCommand, print_lines
from crawlers.errors import UsageError
from crawlers.terminal import escape_controls

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(StoredCrawlCommand):
    """Show the site's URL tree"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_argument = parser.add_argument
        add_argument("--depth", type=int, default=99, metavar="N", help="levels below the host")
        width_help = "entries per directory (default: 20; 0: all)"
        add_argument("--width", type=int, default=20, metavar="N", help=width_help)
        add_argument("--format", choices=("text", "markdown"), default="text")
        add_argument("-o", "--output", metavar="FILE", help="a .txt or .md file")

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.audit.overwriting import guard_output
        from crawlers.audit.tree import build_tree, format_markdown_tree, format_text_tree
        from crawlers.storage.export.isolation import record_failures
        from crawlers.storage.export.rows import get_output_format, open_atomic
        from crawlers.storage.store import RecordQuery

        if (lowest := min(opts.depth, opts.width)) < 0:
            raise UsageError(f"--depth and --width cannot be less than 0. Got {lowest}.")
        path = opts.output and Path(opts.output)
        output_format = get_output_format(path, "txt", "md") if path else opts.format
        with repository.open(opts.crawl) as crawl, record_failures(crawl.store) as failures:
            records = crawl.store.iter_records(RecordQuery(links=False, pages=True))
            pages = (record.item for record in records if not record.item.external)
            tree = build_tree(
                (page.url, page.error or (None if page.status == 200 else str(page.status)))
                for page in pages
            )
            if path:
                guard_output(crawl, path, failures)(len(tree.children))
        format_tree = format_text_tree if output_format in ("txt", "text") else format_markdown_tree
        lines = list(format_tree(tree, opts.depth, opts.width or 10**9))
        if path:
            with open_atomic(path) as file:
                file.write(escape_controls("\n".join([*lines, ""])).encode())
        else:
            print_lines(*lines or ["The crawl has no pages."])
