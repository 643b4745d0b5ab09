"""Loads the named queries from every SQL file of this package.

A query is a header of `-- field: value` lines, followed by a SELECT with a `url` column:

    name       Comes first, and is unique across the files.
    severity   `error`, `warning` or `notice`. A query without one is a listing, not a check.
    title      The heading in reports.
    rationale  Why a row matters, on one line.
    requires   Optional. The crawl coverage that the check needs: keys of `COVERAGE_MESSAGES`.
    order      Optional. Reports sort by severity and then by this number. The default is last.
    subject    Optional. A `FindingSubject` value. The default is `page`.
"""

import re
import sys
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cache
from importlib.resources import files

from crawlers.storage.sqlite.database import load_statements

SEVERITIES = ("error", "warning", "notice")
"""The severities of checks, highest first."""
NO_SEVERITY = "list"
COVERAGE_MESSAGES = {
    "records": "No URL was fetched.",
    "pages": "No HTML page was fetched and analysed.",
    "indexable_pages": "No page is indexable.",
    "sitemap": "No URL from a sitemap was fetched.",
    "https": "No page is served over https.",
    "rendering": "No page was rendered in a browser: use render=always.",
    "every_link": "Not every page of the site was read, so some links are unknown.",
    "resources": "Images, scripts and styles were not fetched: use resources=all.",
    "accessibility": "Accessibility was not tested: use accessibility=true.",
}
"""By column of the statement `select_coverage`, the reason to report if that column is false."""
_HEADER_FIELD = re.compile(r"^-- (\w+): (.*)\n", re.M)


class FindingSubject(StrEnum):
    """What a finding depends on. `diff` reports it only if both crawls covered that."""

    PAGE = auto()  # The page in `found_on`, or else in `url`
    REDIRECT = auto()  # The redirect chain from `url`, whichever page links to it
    TARGET = auto()  # The page, and the link target in `url`
    PAIR = auto()  # The page, and the one in `similar_to`
    GROUP = auto()  # At least two pages with the same value in the second column
    SITE = auto()  # Every link of the site


@dataclass(frozen=True)
class NamedQuery:
    """A named query. `severity` is `NO_SEVERITY` for a listing."""

    name: str
    severity: str
    title: str
    rationale: str
    sql: str
    required_coverage: tuple[str, ...] = ()
    subject: FindingSubject = FindingSubject.PAGE
    order: int = sys.maxsize


@cache
def load_built_in_queries() -> dict[str, NamedQuery]:
    """Return the queries by name, in report order. Raise ValueError for an invalid header."""
    queries: dict[str, NamedQuery] = {}
    file_names = (path.name for path in files(__package__).iterdir() if path.name.endswith(".sql"))
    for file_name in sorted(file_names):
        for name, source in load_statements(__package__, file_name).items():
            if name in queries:
                raise ValueError(
                    f"The query name {name!r} in {file_name} is not unique. Rename it."
                )
            queries[name] = parse_query(name, source)
    levels = (*SEVERITIES, NO_SEVERITY)
    return dict(
        sorted(queries.items(), key=lambda pair: (levels.index(pair[1].severity), pair[1].order))
    )


def parse_query(name: str, source: str) -> NamedQuery:
    """Parse the text after `-- name: NAME`. Raise ValueError for an invalid header."""
    header = dict(_HEADER_FIELD.findall(source))
    try:
        query = NamedQuery(
            name,
            header.pop("severity", NO_SEVERITY),
            header.pop("title"),
            header.pop("rationale"),
            source.strip(),
            tuple(header.pop("requires", "").split()),
            FindingSubject(header.pop("subject", FindingSubject.PAGE)),
            int(header.pop("order", sys.maxsize)),
        )
        unknown_terms = {query.severity} - {*SEVERITIES, NO_SEVERITY}
        unknown_terms |= header.keys() | (set(query.required_coverage) - COVERAGE_MESSAGES.keys())
        if unknown_terms:
            raise ValueError(f"unknown terms {sorted(unknown_terms)}")
    except (KeyError, ValueError) as error:
        cause = f"missing field {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"Invalid header of query {name!r}: {cause}. See {__name__}.") from None
    return query
