"""Exports pages as HTML files, in directories that mirror their URLs."""

import re

from crawlers.archive.exporting import ExportJob
from crawlers.archive.paths import OutputPaths, has_several_hosts, iter_successful_pages
from crawlers.storage.export.isolation import map_pages
from crawlers.storage.export.rows import open_atomic
from crawlers.storage.rows import CrawlRecord
from crawlers.terminal import show_progress

_CHARSET_TAG = re.compile(r"<meta\b[^>]*\bcharset\s*=[^>]*>", re.I)
_OPENING_TAGS = re.compile(r"\s*(<!doctype[^>]*>)?(\s*<html\b[^>]*>)?(\s*<head\b[^>]*>)?", re.I)


def export_html(job: ExportJob) -> int:
    store = job.crawl.store
    paths = OutputPaths(job.path, ".html", include_host=has_several_hosts(store))

    def write_page(record: CrawlRecord) -> None:
        with open_atomic(job.path / paths.allocate_path(record.item.url)) as file:
            file.write(_add_declarations(record.text).encode(errors="replace"))

    records = iter_successful_pages(store)
    results = map_pages(write_page, records, lambda record: record.item.url, "export")
    job.check_count(page_count := sum(1 for _ in show_progress(results, "page")))
    return page_count


def _add_declarations(html: str) -> str:
    """Add a doctype, and declare UTF-8, because a file has no Content-Type header."""
    html = _CHARSET_TAG.sub("", html[:4096], 1) + html[4096:]
    opening = _OPENING_TAGS.match(html)
    assert opening
    doctype = "" if opening[1] else "<!doctype html>"
    return f'{doctype}{opening[0].lstrip()}<meta charset="utf-8">{html[opening.end() :]}'
