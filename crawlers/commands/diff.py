import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from crawlers.cli import AnalysingCommand, print_lines
from crawlers.errors import CrawlError, UsageError

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(AnalysingCommand):
    """Show what changed between two crawls"""

    takes_arguments = True

    def syntax(self) -> str:
        return "[OLD [NEW]] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_argument = parser.add_argument
        add_argument("-o", "--output", metavar="FILE", help=".html, .csv, .json, .jsonl or .xlsx")
        add_argument("--format", choices=("csv", "json", "jsonl"), help="print rows in this format")
        add_argument("--findings", action="store_true", help="the rows are findings, not pages")
        add_argument(
            "--fail-on",
            metavar="NAME,...",
            action="append",
            default=[],
            help="exit with 1 if any of these findings is new, or if either crawl is failed, empty "
            "or unfinished; `error` or `warning` is a level",
        )

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.audit.checks import SEVERITIES, expand_check_names, load_built_in_queries
        from crawlers.audit.diff import formatters
        from crawlers.audit.diff.comparison import compare_crawls
        from crawlers.storage.export.rows import get_output_format, print_table, save_table

        if len(opts.arguments) > 2:
            raise UsageError(f"Got {len(opts.arguments)} crawls. Name at most two: diff OLD NEW.")
        old, new = [*opts.arguments, None, None][:2]
        path = opts.output and Path(opts.output)
        output_format = path and get_output_format(path, "html", "csv", "json", "jsonl", "xlsx")
        queries = load_built_in_queries()
        checks = {name: query for name, query in queries.items() if query.severity in SEVERITIES}
        failing_checks = expand_check_names(",".join(opts.fail_on), checks)
        with compare_crawls(
            repository, old, new or opts.crawl, self.gather_values(opts)
        ) as comparison:
            build_rows = (
                formatters.build_finding_table if opts.findings else formatters.build_page_table
            )
            if opts.format:
                print_table(build_rows(comparison), opts.format)
            else:
                print_lines(*formatters.format_summary(comparison))
            if output_format == "html":
                formatters.write_html(comparison, path)
            elif path:
                save_table(build_rows(comparison), path, "Changes")
        if failing_checks and comparison.defects:
            defects = " ".join(comparison.defects)
            raise CrawlError(f"{defects} --fail-on requires two finished crawls with pages.")
        new_findings = (finding for finding in comparison.findings if finding.change == "new")
        self.exitcode = int(any(finding.query.name in failing_checks for finding in new_findings))
