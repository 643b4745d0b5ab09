import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from crawlers.cli import AnalysingCommand, print_lines
from crawlers.terminal import format_count, format_table

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(AnalysingCommand):
    """Write the site report"""

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "-o",
            "--output",
            metavar="FILE",
            action="append",
            help=".html, .xlsx, .json or JUnit .xml; may be repeated (default: CRAWL.html)",
        )
        parser.add_argument(
            "--fail-on",
            metavar="NAME,...",
            action="append",
            default=[],
            help="exit with 1 if these queries find anything, or if the crawl is failed, empty or "
            "unfinished; `error` or `warning` is a level",
        )

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.audit.checks import expand_check_names, load_queries
        from crawlers.audit.index.access import open_index
        from crawlers.audit.overview import build_overview, count_rows
        from crawlers.audit.report import save_report, validate_report_path

        paths = [validate_report_path(Path(output)) for output in opts.output or ()]
        with open_index(repository, opts.crawl, self.gather_values(opts)) as index:
            queries = load_queries(index.options)
            failing_checks = expand_check_names(",".join(opts.fail_on), queries)
            overview = build_overview(index)
            rows = [
                (count.row_count, count.query.severity, count.query.name)
                for count in overview.nonempty_checks
            ]
            pages = format_count(overview.facts["pages"], "page")
            table = format_table(rows, "  ") or "  No findings"
            print_lines(f"{overview.site}: {pages}", table, *overview.gaps)
            for reason, checks in overview.group_checks_not_run().items():
                print_lines(f"Not run: {', '.join(check.name for check in checks)}. {reason}")
            if not paths and not failing_checks:
                paths = [Path(f"{index.crawl.name}.html")]
            for path in paths:
                save_report(index, overview, path, failing_checks)
                print_lines(f"Wrote {path}")
            if failed := [
                name for name in failing_checks if count_rows(index, queries[name]).row_count
            ]:
                print_lines(f"Failed on: {', '.join(failed)}")
                self.exitcode = 1
            if failing_checks and overview.defect:
                print_lines(
                    f"Failed: {overview.defect} --fail-on requires a finished crawl with pages."
                )
                self.exitcode = 1
