"""Opens a crawl for queries."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any

from crawlers.analysis.arguments import get_analysis_options
from crawlers.audit.index.builder import refresh_index
from crawlers.audit.index.query_index import QueryIndex
from crawlers.storage.export.isolation import record_failures
from crawlers.storage.repository import CrawlRepository
from crawlers.terminal import get_command_name, print_warning

_MAX_PRINTED_FAILURES = 10


@contextmanager
def open_index(
    repository: CrawlRepository, name: str | None, arguments: Mapping[str, Any] = {}
) -> Iterator[QueryIndex]:
    """Update and open the index of the crawl `name`, or of the latest crawl if `name` is None.

    `arguments` override the crawl's analysis options.
    """
    with repository.open(name) as crawl:
        options = get_analysis_options(crawl.store, arguments)
        refresh_index(repository, crawl, options)
        with QueryIndex(repository, crawl, options) as index, record_failures(crawl.store):
            # No check depends on the analysis of a downloaded file.
            print_failures(index, include_files=False)
            yield index


def print_failures(index: QueryIndex, *, include_files: bool = True) -> None:
    """Print a warning for the pages and files that could not be analysed or indexed."""
    failures = index.read_failures(include_files=include_files)
    for failure in islice(failures, _MAX_PRINTED_FAILURES):
        print_warning(str(failure))
    if remaining_count := sum(1 for _ in failures):
        command = f"{get_command_name()} query analysis_errors --crawl {index.crawl.name}"
        print_warning(f"There are {remaining_count:,} more such failures: {command}")
