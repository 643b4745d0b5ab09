"""What a crawl did not cover, and which checks therefore could not run."""

from collections.abc import Container, Iterable

from crawlers.audit.checks.catalog import COVERAGE_MESSAGES, NamedQuery
from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.skips import OUTAGE_REASONS
from crawlers.audit.status import get_status
from crawlers.items import FinishReason
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.sqlite.database import load_statements
from crawlers.terminal import format_count

_SQL = load_statements(__package__)
_NORMAL_FINISH_REASONS = (FinishReason.COMPLETED, FinishReason.PAGE_LIMIT, FinishReason.TIME_LIMIT)


def find_crawl_defect(crawl: CrawlHandle) -> str | None:
    """Return a sentence if `crawl` is unfinished, failed or empty, and otherwise None.

    A crawl that ended at its `max_pages` or `max_time` is not defective.
    """
    reason = crawl.store.get_info().reason
    if reason is None:
        state = get_status(crawl)["reason"] or "running"
        return f"The crawl {crawl.name} is unfinished ({state})."
    if reason not in _NORMAL_FINISH_REASONS:
        return f"The crawl {crawl.name} did not complete ({reason})."
    if not any(
        200 <= (outcome.status or 0) < 300 and not outcome.error and not outcome.link_status
        for outcome in crawl.store.count_outcomes()
    ):
        return f"The crawl {crawl.name} fetched no page successfully."
    return None


def find_coverage_defect(index: QueryIndex) -> str | None:
    """Return why a lack of findings in this crawl must not pass `--fail-on`, or None."""
    if defect := find_crawl_defect(index.crawl):
        return defect
    uncovered = index.run_query(_SQL["count_uncovered_by_reason"]).rows
    if missed_count := sum(total for reason, total, _ in uncovered if reason in OUTAGE_REASONS):
        missed = format_count(missed_count, "page")
        return f"The crawl {index.crawl.name} missed {missed} because a host was unavailable."
    has_failed_pages = index.read_value("SELECT 1 FROM page_failures JOIN pages USING (url)")
    if has_failed_pages and not index.read_value("SELECT 1 FROM fetched WHERE has_content"):
        return f"No page of the crawl {index.crawl.name} could be analysed."
    return None


def find_checks_not_run(index: QueryIndex, checks: Iterable[NamedQuery]) -> dict[str, str]:
    """Map the name of each check whose required coverage is missing to the reason."""
    options = index.options
    parameters = {"resources": bool(options.resources), "accessibility": options.accessibility}
    coverage = next(index.run_query(_SQL["select_coverage"], parameters).iter_dicts())
    return {
        check.name: COVERAGE_MESSAGES[missing[0]]
        for check in checks
        if (missing := [name for name in check.required_coverage if not coverage[name]])
    }


def describe_uncovered_pages(index: QueryIndex, ignored_reasons: Container[str] = ()) -> list[str]:
    """Return a sentence for each reason for which pages of the site were found and not read."""
    sentences = []
    for reason, page_count, url in index.run_query(_SQL["count_uncovered_by_reason"]).rows:
        if reason not in ignored_reasons:
            verb, separator = ("was", ":") if page_count == 1 else ("were", ", such as")
            pages = format_count(page_count, "page")
            sentences.append(f"{pages} of the site {verb} not read ({reason}){separator} {url}")
    return sentences
