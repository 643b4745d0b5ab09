"""Finds the findings that one crawl has and the other provably lacks."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from typing import Any

from crawlers.audit.checks import NamedQuery, load_queries
from crawlers.audit.checks.catalog import FindingSubject
from crawlers.audit.coverage import find_checks_not_run
from crawlers.audit.diff.compared_crawl import ComparedCrawl
from crawlers.storage.export.rows import map_rows

_KEY_COLUMNS = ("url", "found_on", "fault", "alternate", "message", "rule", "fragment")
"""The columns that identify a finding. The others may vary between crawls."""

type _FindingsByKey = dict[tuple[Any, ...], tuple[NamedQuery, list[str], tuple[Any, ...]]]
"""The check, its column names and the row, by check name and normalized key columns."""


@dataclass
class FindingChange:
    """A `row` of the check `query`. `change` is `new` or `fixed`."""

    change: str
    query: NamedQuery
    row: dict[str, Any]


def compare_findings(
    old: ComparedCrawl, new: ComparedCrawl, checks: list[NamedQuery]
) -> list[FindingChange]:
    """Run `checks` on both crawls. Return the new findings, and then the fixed ones."""
    with ThreadPoolExecutor(2) as executor:
        futures = [
            executor.submit(copy_context().run, _run_checks, crawl, checks) for crawl in (old, new)
        ]
    old_findings, new_findings = (future.result() for future in futures)
    return [
        *_subtract_findings(new, old, new_findings, old_findings, "new"),
        *_subtract_findings(old, new, old_findings, new_findings, "fixed"),
    ]


def _run_checks(crawl: ComparedCrawl, checks: list[NamedQuery]) -> _FindingsByKey:
    return {key: finding for check in checks for key, finding in _run_check(crawl, check)}


def _run_check(crawl: ComparedCrawl, check: NamedQuery) -> Iterator[tuple[tuple[Any, ...], Any]]:
    result = crawl.index.run_query(check.sql)
    key_columns = ("url",) if check.subject == FindingSubject.REDIRECT else _KEY_COLUMNS
    indexes = [result.columns.index(name) for name in key_columns if name in result.columns]

    def build_entry(row: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
        key = check.name, *(crawl.get_page_key(row[index]) for index in indexes)
        return key, (check, result.columns, row)

    return map_rows(build_entry, result)


def _subtract_findings(
    crawl: ComparedCrawl,
    other: ComparedCrawl,
    findings: _FindingsByKey,
    other_findings: _FindingsByKey,
    change: str,
) -> Iterator[FindingChange]:
    """Yield the findings of `crawl` that `other` lacks although it covered their subject."""
    is_covered = other.covers_crawl(crawl)
    checks = load_queries(other.index.options).values() if change == "fixed" else ()
    checks_not_run = find_checks_not_run(other.index, checks)

    @cache
    def is_page_covered(page_key: str) -> bool:
        page = other.pages.get(page_key)
        if page is None:
            return is_covered and other.is_page_absent(page_key)
        if page.redirect:
            was_redirect = crawl.pages.get(page_key, page).redirect
            return not was_redirect or other.url_states.get(page_key) == "known"
        return not page.may_have_unknown_links and not (page.has_failed and change == "fixed")

    group_sizes = Counter(
        (check.name, values[1])
        for check, _, values in findings.values()
        if check.subject == FindingSubject.GROUP and is_page_covered(crawl.get_page_key(values[0]))
    )
    for key, (check, columns, values) in findings.items():
        if key in other_findings or check.name in checks_not_run:
            continue
        row, subject = dict(zip(columns, values, strict=True)), check.subject
        url, source_key = str(row.get("url")), crawl.get_page_key(row.get("found_on"))
        target_key = crawl.get_page_key(url.partition("#")[0] if "fragment" in row else url)
        is_on_source = source_key in crawl.pages and subject != FindingSubject.REDIRECT
        match subject:
            case FindingSubject.SITE:
                is_subject_covered = other.has_all_links
            case FindingSubject.TARGET:
                is_subject_covered = other.url_states.get(target_key, "known") == "known"
            case FindingSubject.GROUP:
                is_subject_covered = group_sizes[check.name, values[1]] >= 2
            case FindingSubject.PAIR:
                is_subject_covered = is_page_covered(crawl.get_page_key(row.get("similar_to")))
            case _:
                is_subject_covered = (
                    check.name != "accessibility" or other.index.options.accessibility
                )
        if is_subject_covered and is_page_covered(source_key if is_on_source else target_key):
            yield FindingChange(change, check, row)
