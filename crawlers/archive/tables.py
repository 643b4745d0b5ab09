"""Exports pages, resources, items and links as rows."""

import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from crawlers.archive.exporting import ExportJob, build_link_table
from crawlers.errors import UsageError
from crawlers.options import validate_options
from crawlers.storage.export.encoders import ItemEncoder, RowEncoder, get_item_columns
from crawlers.storage.export.items import iter_stored_items
from crawlers.storage.export.rows import save_rows, save_table, write_rows
from crawlers.storage.store import RecordQuery
from crawlers.terminal import get_command_name, show_progress


def export_pages(job: ExportJob) -> int:
    return _write_items(job, job.crawl.store.iter_items(RecordQuery(pages=True)), "page")


def export_resources(job: ExportJob) -> int:
    return _write_items(job, job.crawl.store.iter_items(RecordQuery(pages=False)), "resource")


def export_items(job: ExportJob) -> int:
    """Raises UsageError if the config's selectors are not those that gave the stored items."""
    info = job.crawl.store.get_info()
    given_tables = validate_options({"items": job.arguments.get("items", {})}).items
    if given_tables and given_tables != validate_options(info.options).items:
        raise UsageError(
            f"The crawl {info.key!r} was scraped with other [items] tables. To apply these, "
            f"run `{get_command_name()} crawl site -a config=FILE -a replay={info.key}`."
        )
    return _write_items(job, iter_stored_items(job.crawl.store, job.item_class), "item")


def export_links(job: ExportJob) -> int:
    table = build_link_table(job.crawl.store)
    if job.to_stdout:
        return _print_json_lines(table.rows, RowEncoder(table.columns))
    table.rows = show_progress(table.rows, "link")
    return save_table(table, job.path, "Links", job.check_count)


def _write_items(job: ExportJob, items: Iterator[Any], noun: str) -> int:
    head = list(islice(items, 1))
    items, encoder = chain(head, items), ItemEncoder(get_item_columns(*head) if head else [])
    if job.to_stdout:
        return _print_json_lines(items, encoder)
    return save_rows(show_progress(items, noun), encoder, job.path, job.check_count)


def _print_json_lines(rows: Iterable[Any], encoder: RowEncoder) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON Lines is UTF-8 in every locale.
        sys.stdout.reconfigure(encoding="utf-8")
    return sum(1 for _ in write_rows(rows, encoder, "jsonl", sys.stdout))
