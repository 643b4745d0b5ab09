"""The totals, charts and check results that all report formats share."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from crawlers.audit.checks import SEVERITIES, NamedQuery, load_queries
from crawlers.audit.checks.catalog import NO_SEVERITY
from crawlers.audit.coverage import (
    describe_uncovered_pages,
    find_checks_not_run,
    find_coverage_defect,
)
from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.status import get_status
from crawlers.items import FinishReason
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.sqlite.database import load_statements

SQL = load_statements(__package__)
_MAX_NAMED_FAILURES = 3
_CHART_STATEMENTS = {
    "Status": "count_by_status",
    "Clicks from the start": "count_by_click_depth",
    "Response time": "count_by_response_time",
}
_REDUNDANT_LISTINGS = ("click_depth", "inlinks")
"""Reports omit these, as they are columns of the `pages` listing."""


class QueryCount(NamedTuple):
    query: NamedQuery
    row_count: int


@dataclass
class ReportOverview:
    """The summary of a crawl. `facts` has the columns of the statement `select_totals`."""

    site: str
    status: dict[str, Any]
    facts: dict[str, Any]
    findings: list[QueryCount]
    """Every check in report order, including those with no rows."""
    gaps: list[str]
    """Sentences on what the crawl did not cover."""
    charts: dict[str, list[tuple[str, int]]]
    checks_not_run: dict[str, str]
    """The reason, by the name of each check that lacked its input."""
    defect: str | None
    """Why the crawl cannot pass `--fail-on`, whatever its findings."""

    @property
    def nonempty_checks(self) -> list[QueryCount]:
        """The checks that have rows."""
        return [entry for entry in self.findings if entry.row_count]

    @property
    def passed_checks(self) -> list[NamedQuery]:
        """The checks that ran and found nothing."""
        empty_checks = (entry.query for entry in self.findings if not entry.row_count)
        return [check for check in empty_checks if check.name not in self.checks_not_run]

    def group_checks_not_run(self) -> dict[str, list[NamedQuery]]:
        """Return the checks that did not run, by reason."""
        groups: dict[str, list[NamedQuery]] = {}
        for entry in self.findings:
            if reason := self.checks_not_run.get(entry.query.name):
                groups.setdefault(reason, []).append(entry.query)
        return groups


def count_rows(index: QueryIndex, query: NamedQuery) -> QueryCount:
    return QueryCount(query, index.read_value(f"SELECT count(*) FROM (\n{query.sql}\n)"))


def count_listings(index: QueryIndex) -> list[QueryCount]:
    """Return the listings that reports may include, each with its row count."""
    return [
        count_rows(index, query)
        for query in load_queries(index.options).values()
        if query.severity == NO_SEVERITY and query.name not in _REDUNDANT_LISTINGS
    ]


def build_overview(index: QueryIndex) -> ReportOverview:
    """Run every check on `index`, and compute the totals and charts."""
    status, queries = get_status(index.crawl), load_queries(index.options).values()
    findings = [count_rows(index, query) for query in queries if query.severity in SEVERITIES]
    site = index.read_value("SELECT host FROM fetched WHERE NOT external ORDER BY depth, id")
    charts = {
        title: [(str(label), page_count) for label, page_count in index.run_query(SQL[name]).rows]
        for title, name in _CHART_STATEMENTS.items()
    }
    totals = next(index.run_query(SQL["select_totals"]).iter_dicts())
    not_run = find_checks_not_run(index, (check for check, row_count in findings if not row_count))
    defect = find_coverage_defect(index)
    gaps = _describe_coverage_gaps(index, status, defect)
    return ReportOverview(
        site or status["name"], status, totals, findings, gaps, charts, not_run, defect
    )


def _describe_coverage_gaps(
    index: QueryIndex, status: dict[str, Any], defect: str | None
) -> list[str]:
    skip_counts, gaps = status["skipped"], [defect] if defect else []
    if not defect and status["reason"] != FinishReason.COMPLETED:
        gaps.append(f"The crawl did not reach every page: {status['reason']}.")
    gaps += describe_uncovered_pages(index)
    if url_count := skip_counts.get(SkipReason.OFF_SITE):
        gaps.append(f"URLs on other sites were not checked ({url_count:,}): use external=check.")
    if url_count := skip_counts.get(SkipReason.RESOURCE):
        gaps.append(
            f"Images, scripts and styles were not checked ({url_count:,}): use resources=all."
        )
    if failed_count := index.read_value("SELECT count(DISTINCT url) FROM page_failures"):
        gaps.append(
            f"Some pages or files could not be analysed ({failed_count:,}): see analysis_errors."
        )
        gaps += map(str, islice(index.read_failures(), _MAX_NAMED_FAILURES))
    return gaps
