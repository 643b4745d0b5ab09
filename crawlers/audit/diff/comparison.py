"""Opens two crawls, and finds the pages and findings that differ."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from crawlers.analysis.arguments import get_analysis_options
from crawlers.audit.checks import SEVERITIES, load_queries
from crawlers.audit.coverage import find_coverage_defect
from crawlers.audit.diff.compared_crawl import ComparedCrawl, PageSummary
from crawlers.audit.diff.findings import FindingChange, compare_findings
from crawlers.audit.index.access import open_index
from crawlers.errors import UsageError
from crawlers.storage.export.isolation import map_pages
from crawlers.storage.history import find_previous_crawl
from crawlers.storage.repository import CrawlRepository

COMPARED_FIELDS = ("status", "error", "redirect", "title", "canonical", "noindex", "text")
_get_compared_values = attrgetter(*COMPARED_FIELDS)


@dataclass
class PageChange:
    """A page whose `change` is `added`, `removed` or `changed`. `fields` names what changed."""

    url: str
    change: str
    old: PageSummary | None
    new: PageSummary | None
    fields: list[str] = field(default_factory=list)


@dataclass
class CrawlComparison:
    old: ComparedCrawl
    new: ComparedCrawl
    pages: list[PageChange]
    findings: list[FindingChange]
    uncompared_count: int
    """The number of pages that one crawl has, and the other may not have reached."""
    defects: list[str]
    """Why either crawl cannot pass `--fail-on`."""


@contextmanager
def compare_crawls(
    repository: CrawlRepository,
    old_name: str | None,
    new_name: str | None,
    arguments: Mapping[str, Any] = {},
) -> Iterator[CrawlComparison]:
    """Compare two crawls, whose indexes stay open in the block.

    `new_name` defaults to the latest crawl, and `old_name` to its predecessor. `arguments`
    override the analysis options.
    """
    with repository.open(new_name) as crawl:
        new_name, options = crawl.name, get_analysis_options(crawl.store, arguments)
        info = crawl.store.get_info()
        previous = find_previous_crawl(info, repository.list_crawls())
        old_name = old_name or info.options.get("since") or (previous.key if previous else None)
        if not old_name:
            raise UsageError(
                f"{new_name} has no earlier crawl of its site. Name one: diff OLD NEW."
            )
    # Text hashes are comparable only if both crawls use the same main_text selector.
    with (
        open_index(repository, old_name, {"main_text": options.main_text}) as old_index,
        open_index(repository, new_name) as new_index,
    ):
        old, new = ComparedCrawl(old_index), ComparedCrawl(new_index)
        old.pair_with(new)
        new.pair_with(old)
        checks = [query for query in load_queries(options).values() if query.severity in SEVERITIES]
        findings = compare_findings(old, new, checks)
        pages, uncompared_count = _compare_pages(old, new)
        defects = [*filter(None, map(find_coverage_defect, (old_index, new_index)))]
        yield CrawlComparison(old, new, pages, findings, uncompared_count, defects)


def _compare_pages(old: ComparedCrawl, new: ComparedCrawl) -> tuple[list[PageChange], int]:
    """Return the page changes, and the number of pages that could not be compared."""
    changes, uncompared_count = [], 0
    for change, crawl, other in (("added", new, old), ("removed", old, new)):
        # The link to a missing page may have moved to a new page that failed.
        is_covered = other.covers_crawl(crawl) and not (other is new and new.has_new_failed_pages())
        for key in crawl.pages.keys() - other.pages.keys():
            if not (page := crawl.pages[key]).exists:
                continue
            if is_covered and other.is_page_absent(key):
                changes.append(PageChange(page.url, change, old.pages.get(key), new.pages.get(key)))
            else:
                uncompared_count += 1
    pairs = (
        (before, after)
        for key, after in new.pages.items()
        if (before := old.pages.get(key))
        and _get_compared_values(before) != _get_compared_values(after)
    )
    candidates = map_pages(
        lambda pair: _compare_page(old, new, *pair), pairs, lambda pair: pair[1].url, "diff"
    )
    changes += [candidate for candidate in candidates if candidate.fields]
    return sorted(changes, key=attrgetter("change", "url")), uncompared_count


def _compare_page(
    old: ComparedCrawl, new: ComparedCrawl, before: PageSummary, after: PageSummary
) -> PageChange:
    fields = [
        name
        for name in COMPARED_FIELDS
        if old.get_page_key(getattr(before, name)) != new.get_page_key(getattr(after, name))
    ]
    if "status" in fields or "error" in fields:
        # Content changes follow from the changed status, so they are not listed.
        fields = [name for name in fields if name in ("status", "error", "redirect")]
    elif before.has_failed or after.has_failed:
        # A value that analysis or indexing did not produce is unknown, which is not a change.
        fields = [
            name for name in fields if None not in (getattr(before, name), getattr(after, name))
        ]
    return PageChange(after.url, "changed", before, after, fields)
