"""Formats a comparison as a table, as terminal output or as HTML."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

from crawlers.audit.coverage import describe_uncovered_pages
from crawlers.audit.diff.comparison import COMPARED_FIELDS, CrawlComparison, PageChange
from crawlers.audit.diff.findings import FindingChange
from crawlers.audit.diff.text_diff import diff_texts
from crawlers.audit.index.query_index import QueryResult
from crawlers.storage.export.isolation import map_pages
from crawlers.terminal import format_count

_EXPORTED_FIELDS = [name for name in COMPARED_FIELDS if name != "text"]
_PAGE_CHANGES, _FINDING_CHANGES = ("added", "removed", "changed"), ("new", "fixed")
_MAX_PRINTED_ROWS, _MAX_HTML_ROWS, _MAX_TEXT_DIFFS = 30, 2000, 200


def build_page_table(comparison: CrawlComparison) -> QueryResult:
    """Return a row for each added, removed or changed page."""
    get_page_key = comparison.new.get_page_key
    check_names: defaultdict[tuple[str, Any], set[str]] = defaultdict(set)
    for finding in comparison.findings:
        page_key = get_page_key(finding.row.get("found_on") or finding.row.get("url"))
        check_names[finding.change, page_key].add(finding.query.name)

    def build_row(page: PageChange) -> tuple[Any, ...]:
        summaries, page_key = (page.old, page.new), get_page_key(page.url)
        values = (
            getattr(summary, name, None) for name in _EXPORTED_FIELDS for summary in summaries
        )
        names = (sorted(check_names.get((change, page_key), ())) for change in _FINDING_CHANGES)
        return page.url, page.change, " ".join(page.fields), *values, *map(" ".join, names)

    columns = [f"{prefix}_{name}" for name in _EXPORTED_FIELDS for prefix in ("old", "new")]
    columns = ["url", "change", "what", *columns, "new_findings", "fixed_findings"]
    return QueryResult(columns, map_pages(build_row, comparison.pages, attrgetter("url"), "diff"))


def build_finding_table(comparison: CrawlComparison) -> QueryResult:
    """Return a row for each new or fixed finding."""

    def build_row(finding: FindingChange) -> tuple[Any, ...]:
        url, found_on, check = finding.row.get("url"), finding.row.get("found_on"), finding.query
        return url, finding.change, check.name, check.severity, found_on, _format_detail(finding)

    columns = ["url", "change", "finding", "level", "found_on", "detail"]
    return QueryResult(columns, map(build_row, comparison.findings))


def format_summary(comparison: CrawlComparison) -> Iterator[str]:
    """Yield the lines that `scrapy diff` prints."""
    yield f"{comparison.old.index.crawl.name} -> {comparison.new.index.crawl.name}"
    for change, entries in _group_by_change(comparison).items():
        yield f"{'Pages' if change in _PAGE_CHANGES else 'Findings'} {change}: {len(entries):,}"
        yield from (f"  {_format_line(entry).rstrip()}" for entry in entries[:_MAX_PRINTED_ROWS])
        if len(entries) > _MAX_PRINTED_ROWS:
            yield f"  and {len(entries) - _MAX_PRINTED_ROWS:,} more; -o FILE writes them all"
    if page_count := comparison.uncompared_count:
        yield f"Not compared: {format_count(page_count, 'page')} that one crawl did not reach"
    yield from _describe_coverage_gaps(comparison)


def write_html(comparison: CrawlComparison, path: Path) -> None:
    """Write `comparison` to `path` as a self-contained HTML file."""
    from crawlers.audit.templating import write_template

    def diff_main_text(page: PageChange) -> tuple[str, list[tuple[str, str]]]:
        assert page.old and page.new
        old_text = comparison.old.index.read_value("SELECT main_text(?)", (page.old.url,))
        new_text = comparison.new.index.read_value("SELECT main_text(?)", (page.new.url,))
        return page.url, diff_texts(old_text or "", new_text or "")

    pages = islice((page for page in comparison.pages if "text" in page.fields), _MAX_TEXT_DIFFS)
    write_template(
        "diff.html",
        path,
        comparison=comparison,
        changes=_group_by_change(comparison),
        coverage_gaps=_describe_coverage_gaps(comparison),
        text_diffs=dict(map_pages(diff_main_text, pages, attrgetter("url"), "diff")),
        format_fields=_format_changed_fields,
        format_detail=_format_detail,
        max_rows=_MAX_HTML_ROWS,
    )


def _group_by_change(comparison: CrawlComparison) -> dict[str, list[PageChange | FindingChange]]:
    entries: list[PageChange | FindingChange] = [*comparison.pages, *comparison.findings]
    return {
        change: [entry for entry in entries if entry.change == change]
        for change in _PAGE_CHANGES + _FINDING_CHANGES
    }


def _format_line(entry: PageChange | FindingChange) -> str:
    if isinstance(entry, PageChange):
        return f"{entry.url}  {_format_changed_fields(entry)}"
    line, found_on = f"{entry.query.name}  {entry.row.get('url')}", entry.row.get("found_on")
    return f"{line}  on {found_on}" if found_on else line


def _format_detail(finding: FindingChange) -> str:
    return ", ".join(
        f"{name}: {value}"
        for name, value in finding.row.items()
        if name not in ("url", "found_on") and value is not None
    )


def _format_changed_fields(page: PageChange) -> str:
    return "; ".join(
        "main text"
        if name == "text"
        else f"{name}: {getattr(page.old, name)!r} -> {getattr(page.new, name)!r}"
        for name in page.fields
    )


def _describe_coverage_gaps(comparison: CrawlComparison) -> list[str]:
    """Return sentences on what either crawl did not cover, where that limited the comparison."""
    crawls = (comparison.old, comparison.new) if comparison.uncompared_count else ()
    return comparison.defects + [
        f"In {crawl.index.crawl.name}, {sentence}"
        for crawl in crawls
        for sentence in describe_uncovered_pages(crawl.index)
    ]
