"""Runs one of `EXPORT_KINDS` on a stored crawl."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from crawlers.archive.kinds import EXPORT_KINDS
from crawlers.audit.index.query_index import QueryResult
from crawlers.audit.overwriting import guard_output
from crawlers.errors import UsageError
from crawlers.storage.export.isolation import record_failures
from crawlers.storage.export.rows import CountCheck
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import LINK_FIELDS
from crawlers.storage.store import CrawlStore
from crawlers.terminal import format_count


@dataclass(frozen=True, kw_only=True)
class ExportJob:
    """The input of an export function."""

    repository: CrawlRepository
    crawl: CrawlHandle
    path: Path
    to_stdout: bool
    check_count: CountCheck
    """Call it with the entry count before the output replaces `path`."""
    arguments: Mapping[str, Any]
    """The analysis arguments of the command line."""
    item_class: str | None
    base_url: str | None


def export_crawl(
    repository: CrawlRepository,
    crawl_name: str | None,
    kind_name: str,
    target: str,
    arguments: Mapping[str, Any] = {},
    *,
    item_class: str | None = None,
    base_url: str | None = None,
) -> str:
    """Export to the path `target`, or to standard output for "-". Return a count like "3 pages"."""
    kind, path, to_stdout = EXPORT_KINDS[kind_name], Path(target), target == "-"
    if to_stdout and not kind.supports_stdout:
        raise UsageError(
            f"Cannot export {kind_name} to standard output. Use: export {kind_name} -o PATH."
        )
    export = resolve_name(f"{__package__}.{kind.function}")
    with repository.open(crawl_name) as crawl, record_failures(crawl.store) as failures:
        job = ExportJob(
            repository=repository,
            crawl=crawl,
            path=path,
            to_stdout=to_stdout,
            check_count=guard_output(crawl, path, failures, warn_if_empty=True),
            arguments=arguments,
            item_class=item_class,
            base_url=base_url,
        )
        return format_count(export(job), kind.entry_noun)


def build_link_table(store: CrawlStore) -> QueryResult:
    """Return one row for each link in `store`, with the URL of its source as `found_on`."""
    get_values = attrgetter(*LINK_FIELDS)
    items = (record.item for record in store.iter_records())
    rows = ((item.url, *get_values(link)) for item in items for link in item.links)
    return QueryResult(["found_on", *LINK_FIELDS], rows)
