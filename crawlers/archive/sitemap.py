"""Exports the indexable, canonical pages as a sitemap."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

from crawlers.archive.exporting import ExportJob
from crawlers.audit.coverage import describe_uncovered_pages, find_coverage_defect
from crawlers.audit.index.access import open_index
from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.overview import SQL
from crawlers.auth.secret import PLACEHOLDER
from crawlers.errors import CrawlError
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.export.isolation import map_pages
from crawlers.storage.export.rows import open_atomic
from crawlers.terminal import format_count, print_warning, show_progress

MAX_URLS = 50_000
_MAX_FILE_BYTES = 49_000_000
_MAX_URL_LENGTH = 2047
_INTENDED_SKIPS = ("robots", "nofollow", "logout", "unsafe_action", "trap", "duplicate", "excluded")
"""Pages that are skipped for these reasons do not belong in a sitemap."""


def export_sitemap(job: ExportJob) -> int:
    """Write a sitemap, or several and their index. Raise CrawlError if it would be empty."""
    path = job.path if job.path.suffix.lower() == ".xml" else job.path / "sitemap.xml"
    with open_index(job.repository, job.crawl.name, job.arguments) as index:
        return _write_sitemap(index, path, job.base_url)


def _write_sitemap(index: QueryIndex, path: Path, base_url: str | None) -> int:
    entries = map_pages(_format_entry, _iter_pages(index), lambda row: row[0], "sitemap")
    parts = _split_entries(entries)
    first_part, second_part = next(parts), next(parts, None)
    defect = find_coverage_defect(index)
    if not first_part:
        cause = defect or f"The crawl {index.crawl.name} has no indexable, canonical page to list."
        raise CrawlError(
            f"The sitemap would be empty, so {path} was not written. {cause} "
            "`query pages` shows what was fetched."
        )
    if causes := [defect] if defect else describe_uncovered_pages(index, _INTENDED_SKIPS):
        print_warning(f"{path} is partial. {'; '.join(causes)}")
    if second_part is None:
        _write_xml(path, "urlset", first_part)
        return len(first_part)
    base_url = (base_url or get_origin(index.read_value(SQL["select_sitemap_entries"]))).rstrip("/")
    index_entries, url_count = [], 0
    for number, part in enumerate(chain([first_part, second_part], parts), 1):
        part_path = path.with_stem(f"{path.stem}-{number}")
        _write_xml(part_path, "urlset", part)
        location = _escape_url(f"{base_url}/{quote(part_path.name)}")
        index_entries.append(f"<sitemap><loc>{location}</loc></sitemap>")
        url_count += len(part)
    _write_xml(path, "sitemapindex", index_entries)
    return url_count


def _iter_pages(index: QueryIndex) -> Iterator[tuple[Any, ...]]:
    """Yield the URL and Last-Modified of each page to list, and warn of redacted URLs."""
    redacted_count = 0
    for row in show_progress(index.run_query(SQL["select_sitemap_entries"]).rows, "page"):
        if PLACEHOLDER.search(row[0]):
            redacted_count += 1
        elif len(row[0]) <= _MAX_URL_LENGTH:
            yield row
    if redacted_count:
        print_warning(
            f"The sitemap omits {format_count(redacted_count, 'URL')} with the placeholder of a "
            "secret (~secret-…~). `query pages` lists every URL."
        )


def _format_entry(row: tuple[Any, ...]) -> str:
    (url, last_modified), lastmod = row, ""
    with suppress(ValueError, OverflowError):
        lastmod = f"<lastmod>{parsedate_to_datetime(last_modified or '').date()}</lastmod>"
    return f"<url><loc>{_escape_url(url)}</loc>{lastmod}</url>"


def _escape_url(url: str) -> str:
    """Escape `url` for XML, and for the sitemap schema, which is stricter than a browser."""
    return escape(quote(url, safe="%/:?&=@+,;$!~*()"))


def _split_entries(entries: Iterable[str]) -> Iterator[list[str]]:
    """Yield the entries of each file. There is at least one list, which may be empty."""
    part: list[str] = []
    byte_count = 0
    for entry in entries:
        if len(part) == MAX_URLS or byte_count > _MAX_FILE_BYTES:
            yield part
            part, byte_count = [], 0
        part.append(entry)
        byte_count += len(entry) + 1
    yield part


def _write_xml(path: Path, root_tag: str, entries: list[str]) -> None:
    start_tag = f'<{root_tag} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', start_tag, *entries, f"</{root_tag}>", ""]
    with open_atomic(path) as file:
        file.write("\n".join(lines).encode())
