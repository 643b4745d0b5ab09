"""Writes records, with their links and analyses, to an index."""

import re
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote

from crawlers.audit.index.encoding import encode_json, replace_surrogates
from crawlers.audit.index.url_registry import UrlRegistry
from crawlers.items import PAGE, ErrorCode, FetchedItem, Link, LinkStatus
from crawlers.parsing.link_relations import PAGE_RELS
from crawlers.parsing.urls.resolve import get_host
from crawlers.storage.export.isolation import PageFailure, is_page_error, isolate_page
from crawlers.storage.rows import NEEDS_BROWSER, AnalysisRow, CrawlRecord
from crawlers.storage.sqlite.database import SqliteDatabase

_COPIED_FIELDS = (
    *("url", "kind", "method", "status", "error", "error_detail", "redirect_to", "content_type"),
    *("size", "depth", "found_on", "elapsed_ms", "fetched_at", "external", "noindex", "path"),
    *("title", "rendered", "load_ms", "lcp_ms", "cls"),
)
_CAPTURE_FIELDS = ("js_errors", "failed_requests", "accessibility", "screenshots")
_CHILD_TABLES = (
    *("edges", "anchors", "host_links", "alternates"),
    *("insecure_resources", "text_signatures", "page_analyses"),
)
_SUBRESOURCE_KINDS = frozenset({"image", "script", "stylesheet", "media", "font"})
_METADATA_RELS = PAGE_RELS - {"next", "prev", "previous"} | {
    "alternate",
    "refresh",
    "prefetch",
    "preload",
}
_HREFLANG = re.compile(r"x-default|[a-z]{2,3}(-[a-z]{4})?(-(?!uk$)[a-z]{2}|-\d{3})?", re.I)
_CRAWLER_ERRORS = (ErrorCode.TOO_LARGE, ErrorCode.EXCEPTION, ErrorCode.BROWSER, ErrorCode.TIMEOUT)
"""After a successful status, these errors do not make a link broken."""
_REDIRECT_ERRORS = (ErrorCode.BAD_REDIRECT, ErrorCode.REDIRECT_LOOP, ErrorCode.TOO_MANY_REDIRECTS)
_STAGE = "index"

type VersionedRecord = tuple[CrawlRecord, AnalysisRow | None, str]
"""A record, its analysis, and a version string that changes when either does."""
type RowsByTable = defaultdict[str, list[tuple[Any, ...]]]


def _get_link_status(item: FetchedItem) -> str:
    if item.external:
        return item.link_status or LinkStatus.UNCHECKED
    if item.error == ErrorCode.LOGIN_REQUIRED or item.status in (401, 429):
        return LinkStatus.UNCHECKED
    if item.status is None and item.error == ErrorCode.EXCEPTION:
        return LinkStatus.UNCHECKED
    is_success = item.status is not None and item.status < 400
    is_ok = is_success and (item.error is None or item.error in _CRAWLER_ERRORS)
    return LinkStatus.OK if is_ok else LinkStatus.BROKEN


def _has_unknown_links(record: CrawlRecord) -> bool:
    """Return whether `record` is a page of the site that may have links that were not read."""
    item = record.item
    if item.external or item.kind != PAGE or item.error in _REDIRECT_ERRORS:
        return False
    is_absent = item.status in (404, 410)
    return (item.failed and not is_absent) or record.script_group == NEEDS_BROWSER


def _is_metadata_link(link: Link, hreflang_counts: Counter[str] | None) -> bool:
    """Return whether `link` is from a `<link>` element, not an `<a>` with the same `rel`.

    A stored link has no tag name. One from a `<link>` has no region, and its text is its hreflang
    or None. `hreflang_counts` has the page's unmatched `<link>` elements, if it was analysed.
    """
    rels = (link.rel or "").split()
    if link.region or _METADATA_RELS.isdisjoint(rels):
        return False
    if link.text is None:
        return True
    if hreflang_counts is None or "alternate" not in rels:
        return bool(_HREFLANG.fullmatch(link.text))
    hreflang_counts[link.text] -= 1
    return hreflang_counts[link.text] >= 0


class RecordLoader:
    """Converts each record to a row of `fetched` and to rows of the child tables."""

    def __init__(self, database: SqliteDatabase, urls: UrlRegistry) -> None:
        self._database, self._urls = database, urls

    def load_records(self, entries: list[VersionedRecord]) -> None:
        """Replace the rows of `entries`. A record that fails is listed in `index_failures`."""
        try:
            self._write_entries(entries, self._build_row)
        except Exception as error:
            if not is_page_error(error):
                raise
            for entry in entries:
                with isolate_page(entry[0].item.url, _STAGE, partial(self._write_failure, entry)):
                    self._write_entries([entry], self._build_row)

    def _write_failure(self, entry: VersionedRecord, failure: PageFailure) -> None:
        with self._database.transaction():
            self._write_entries([entry], _build_failed_row)
            self._write_rows("INSERT OR REPLACE INTO index_failures VALUES (?, ?, ?)", [failure])

    def _write_entries(
        self, entries: list[VersionedRecord], build_row: Callable[..., dict[str, Any]]
    ) -> None:
        child_rows: RowsByTable = defaultdict(list)
        write_many = self._database.write_many
        with self._urls.open_transaction():
            self._database.write("DELETE FROM index_metadata WHERE name = 'state'")
            ids = [self._urls.register_key(record.key, record.item.url) for record, _, _ in entries]
            pages = [
                build_row(url_id, child_rows, *entry)
                for url_id, entry in zip(ids, entries, strict=True)
            ]
            urls = [(replace_surrogates(record.item.url),) for record, _, _ in entries]
            write_many("DELETE FROM index_failures WHERE url = ?", urls)
            for table in _CHILD_TABLES:
                write_many(f"DELETE FROM {table} WHERE source = ?", zip(ids, strict=True))
            for table, rows in child_rows.items():
                if rows:
                    placeholders = ", ".join("?" * len(rows[0]))
                    self._write_rows(f"INSERT OR IGNORE INTO {table} VALUES ({placeholders})", rows)
            if pages:
                columns, placeholders = ", ".join(pages[0]), ", ".join("?" * len(pages[0]))
                sql = f"INSERT OR REPLACE INTO fetched ({columns}) VALUES ({placeholders})"
                self._write_rows(sql, [tuple(page.values()) for page in pages])

    def _write_rows(self, sql: str, rows: list[tuple[Any, ...]]) -> None:
        try:
            self._database.write_many(sql, rows)
        except UnicodeEncodeError:
            encodable_rows = (
                [replace_surrogates(value) if isinstance(value, str) else value for value in row]
                for row in rows
            )
            self._database.write_many(sql, encodable_rows)

    def _build_row(
        self,
        url_id: int,
        rows: RowsByTable,
        record: CrawlRecord,
        analysis: AnalysisRow | None,
        version: str,
    ) -> dict[str, Any]:
        """Return the `fetched` row of `record`, and add its child rows to `rows`."""
        item, results = record.item, dict(analysis.results) if analysis else {}
        metadata, text_stats = results.get("metadata", {}), dict(results.get("text", {}))
        h1_texts = [text for level, text in metadata.get("headings", ()) if level == 1]
        canonicals = metadata.get("canonicals", ())
        is_spider_request = record.entry and " request " in record.key
        is_analysed = bool(metadata) and "ids" in results
        is_incomplete = item.error or record.script_group == NEEDS_BROWSER
        rows["anchors"] += [(url_id, unquote(name)) for name in results.pop("ids", ())]
        rows["alternates"] += [
            (url_id, code, url, self._urls.register_target(url).id, bool(_HREFLANG.fullmatch(code)))
            for code, url in metadata.get("hreflang", ())
        ]
        if minhash := text_stats.pop("minhash", None):
            rows["text_signatures"].append((url_id, b64decode(minhash)))
            results["text"] = text_stats
        if item.url.startswith("https:"):
            resources = {
                (link.url, link.kind) for link in item.links if link.kind in _SUBRESOURCE_KINDS
            }
            rows["insecure_resources"] += [
                *((url_id, url, kind) for url, kind in resources if url.startswith("http:")),
                *(
                    (url_id, url, "frame")
                    for url in results.get("markup", {}).get("http_frames", ())
                ),
            ]
        captures = {name: value for name in _CAPTURE_FIELDS if (value := getattr(item, name, None))}
        if any(json_columns := (results, analysis and analysis.errors, captures)):
            rows["page_analyses"].append((url_id, *map(encode_json, json_columns)))
        return {name: getattr(item, name, None) for name in _COPIED_FIELDS} | {
            "id": url_id,
            "final_id": url_id,
            "record_version": version,
            "host": get_host(item.url),
            "verdict": str(_get_link_status(item)),
            "has_unknown_links": _has_unknown_links(record),
            "has_content": is_analysed and not is_incomplete and not is_spider_request,
            "description": metadata.get("description"),
            "language": metadata.get("language"),
            "canonical": canonicals[0] if canonicals else None,
            "canonical_id": self._urls.register_target(canonicals[0]).id if canonicals else None,
            "canonical_count": len(canonicals),
            "h1": next(filter(None, h1_texts), None),
            "h1_count": len(h1_texts),
            "words": text_stats.get("words"),
            "reading_ease": text_stats.get("reading_ease"),
            "grade": text_stats.get("grade"),
            "text_hash": text_stats.get("hash"),
            "modified": record.get_header("last-modified"),
            "outlinks": self._add_link_rows(url_id, item.links, metadata, rows),
        }

    def _add_link_rows(
        self, source_id: int, links: list[Link], metadata: dict[str, Any], rows: RowsByTable
    ) -> int:
        """Add `links` to `rows`. Return the number of other URLs with a clickable link."""
        get_cached, register_target = self._urls.target_cache.get, self._urls.register_target
        hreflang_counts = Counter(code for code, _ in metadata["hreflang"]) if metadata else None
        add_edge, clickable_targets = rows["edges"].append, []
        for index, link in enumerate(links):
            url, kind, rel = link.url, link.kind, link.rel
            target = (
                (None, url, None) if link.malformed else get_cached(url) or register_target(url)
            )
            is_clickable = kind == PAGE and not (rel and _is_metadata_link(link, hreflang_counts))
            if is_clickable:
                clickable_targets.append(target)
            fragment = link.fragment and unquote(link.fragment)
            add_edge((
                source_id, index, target[0], is_clickable, target[1],
                fragment, kind, link.text, rel, link.region,
            ))  # fmt: skip
        host_counts = Counter(host for _, _, host in clickable_targets if host)
        rows["host_links"] += [(source_id, host, count) for host, count in host_counts.items()]
        return len({target_id for target_id, _, _ in clickable_targets} - {source_id, None})


def _build_failed_row(
    url_id: int, rows: RowsByTable, record: CrawlRecord, *_: object
) -> dict[str, Any]:
    """Return a `fetched` row that keeps the URL in listings and matches no check.

    It has no `record_version`, so the next update of the index retries the record.
    """
    item = record.item
    names = ("url", "kind", "method", "status", "error", "depth", "found_on", "external")
    return {name: getattr(item, name) for name in names} | {
        "id": url_id,
        "final_id": url_id,
        "verdict": str(LinkStatus.UNCHECKED),
        "has_unknown_links": item.kind == PAGE and not item.external,
        "has_content": False,
    }
