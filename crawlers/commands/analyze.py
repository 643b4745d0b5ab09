import argparse
from time import monotonic
from typing import TYPE_CHECKING

from crawlers.cli import AnalysingCommand, print_lines
from crawlers.terminal import get_command_name

if TYPE_CHECKING:
    from crawlers.storage.repository import CrawlRepository


class Command(AnalysingCommand):
    """Analyse stored pages and files, without network access"""

    def run_command(self, repository: CrawlRepository, opts: argparse.Namespace) -> None:
        from crawlers.analysis.arguments import get_analysis_options
        from crawlers.audit.index.access import print_failures
        from crawlers.audit.index.builder import refresh_index
        from crawlers.audit.index.query_index import QueryIndex

        started_at, program = monotonic(), get_command_name()
        with repository.open(opts.crawl) as crawl:
            options = get_analysis_options(crawl.store, self.gather_values(opts))
            analysed_count = refresh_index(repository, crawl, options)
            with QueryIndex(repository, crawl, options) as index:
                print_failures(index)
                failed_count = index.read_value("SELECT count(DISTINCT url) FROM page_failures")
        if analysed_count:
            seconds = monotonic() - started_at
            print_lines(f"Analysed {analysed_count:,} of the pages and files in {seconds:.1f} s.")
        else:
            print_lines("Everything was analysed already.")
        if failed_count:
            print_lines(f"An analyser failed on {failed_count:,}: {program} query analysis_errors")
        print_lines(f"Next: {program} report, or {program} query --list")
