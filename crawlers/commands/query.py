import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from crawlers.cli import AnalysingCommand, print_lines
from crawlers.errors import UsageError
from crawlers.terminal import format_count, format_table, print_warning

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(AnalysingCommand):
    """Run a named query, or SQL"""

    takes_arguments = True

    def syntax(self) -> str:
        return "NAME|SQL [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--list", action="store_true", help="show the names")
        parser.add_argument("-o", "--output", metavar="FILE", help=".csv, .json, .jsonl or .xlsx")
        parser.add_argument(
            "--format",
            choices=("table", "csv", "json", "jsonl"),
            default="table",
            help="for standard output (default: table)",
        )

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.analysis.arguments import get_analysis_options
        from crawlers.audit.checks import find_query, load_queries
        from crawlers.audit.coverage import find_checks_not_run
        from crawlers.audit.index.access import open_index
        from crawlers.audit.overview import count_rows
        from crawlers.audit.overwriting import guard_output
        from crawlers.options import validate_options
        from crawlers.storage.export.rows import print_table, save_table

        arguments = self.gather_values(opts)
        if opts.list and not repository.list_crawls():
            queries = load_queries(validate_options(arguments))
        else:
            with repository.open(opts.crawl) as crawl:
                queries = load_queries(get_analysis_options(crawl.store, arguments))
        if opts.list:
            rows = [(query.name, query.severity, query.title) for query in queries.values()]
            print_lines(format_table(rows))
            return
        if len(opts.arguments) != 1:
            raise UsageError("Give one name, or SQL in quotes. --list shows the names.")
        (name_or_sql,) = opts.arguments
        is_sql = len(name_or_sql.split()) > 1 and name_or_sql not in queries
        query = None if is_sql else find_query(name_or_sql, queries)
        sql = query.sql if query else name_or_sql
        with open_index(repository, opts.crawl, arguments) as index:
            for name, reason in find_checks_not_run(index, [query] if query else []).items():
                if not count_rows(index, queries[name]).row_count:
                    print_warning(f"The check {name} was not run. {reason}")
            if opts.output:
                path = Path(opts.output)
                row_count = save_table(
                    index.run_query(sql), path, check_count=guard_output(index.crawl, path)
                )
                print(f"Wrote {format_count(row_count, 'row')} to {opts.output}", file=sys.stderr)
            else:
                print_table(index.run_query(sql), opts.format)
