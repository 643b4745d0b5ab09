"""Writes the report as XLSX, JSON or JUnit XML."""

import io
import json
import re
from collections.abc import Collection
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

from crawlers.audit.checks import load_queries
from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.overview import ReportOverview, count_listings, count_rows
from crawlers.storage.export.rows import map_rows, open_atomic, write_table

_REQUIRED_SHEETS = ("pages", "downloads", "errors")
_MAX_JUNIT_ROWS = 1000
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")


def write_xlsx(index: QueryIndex, overview: ReportOverview, path: Path) -> None:
    from crawlers.storage.export.xlsx import open_workbook

    totals = {name: overview.status[name] for name in ("name", "started_at", "reason")}
    totals = {"site": overview.site} | totals | overview.facts
    rows: list[tuple[object, ...]] = [
        *((_format_label(name), value, None, None) for name, value in totals.items()),
        *(
            (check.title, "not run", check.severity, reason)
            if (reason := overview.checks_not_run.get(check.name))
            else (check.title, row_count, check.severity, check.rationale)
            for check, row_count in overview.findings
        ),
        *(("Not covered", None, None, gap) for gap in overview.gaps),
    ]
    queries = load_queries(index.options)
    sheets = {name: queries[name] for name in _REQUIRED_SHEETS}
    counts = [*overview.findings, *count_listings(index)]
    sheets |= {query.name: query for query, row_count in counts if row_count}
    with open_workbook(path) as workbook:
        workbook.add_table("Overview", ("What", "Value", "Level", "Why it matters"), rows)
        for name, query in sheets.items():
            result = index.run_query(query.sql)
            workbook.add_table(_format_label(name), result.columns, result.rows)


def write_json(index: QueryIndex, overview: ReportOverview, path: Path) -> None:
    header = {
        "site": overview.site,
        "crawl": {
            name: overview.status[name] for name in ("name", "started_at", "ended_at", "reason")
        },
        "facts": overview.facts,
        "not_covered": overview.gaps,
        "checks_not_run": overview.checks_not_run,
        "charts": {title: dict(bars) for title, bars in overview.charts.items()},
    }
    with open_atomic(path) as binary_file, io.TextIOWrapper(binary_file, "utf-8") as file:
        # The rows are streamed, so the enclosing objects are left open.
        file.write(json.dumps(header).removesuffix("}") + ', "findings": {')
        for check_index, (check, row_count) in enumerate(overview.findings):
            fields = {"title": check.title, "level": check.severity, "why": check.rationale}
            prefix = json.dumps(fields | {"count": row_count}).removesuffix("}")
            file.write(
                f'{"," if check_index else ""}\n{json.dumps(check.name)}: {prefix}, "rows": '
            )
            for _ in write_table(index.run_query(check.sql), "json", file):
                pass
            file.write("}")
        file.write("}}\n")


def write_junit(
    index: QueryIndex, overview: ReportOverview, path: Path, failing_checks: Collection[str]
) -> None:
    """Write a test case for each check. Those in `failing_checks` fail if they have rows.

    A check that did not run is skipped, and a defective crawl adds the failing test `crawl`.
    """
    queries = load_queries(index.options)
    counts = {entry.query.name: entry for entry in overview.findings}
    counts |= {
        name: count_rows(index, queries[name]) for name in failing_checks if name not in counts
    }
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name=overview.site, errors="0")
    if overview.defect:
        case = SubElement(suite, "testcase", classname="crawlers.error", name="crawl")
        SubElement(case, "failure", message=overview.defect)
    for name, (check, row_count) in counts.items():
        case = SubElement(suite, "testcase", classname=f"crawlers.{check.severity}", name=name)
        if reason := overview.checks_not_run.get(name):
            SubElement(case, "skipped", message=reason)
        elif row_count:
            result = index.run_query(check.sql)
            lines = [
                *islice(map_rows(partial(_format_row, result.columns), result), _MAX_JUNIT_ROWS)
            ]
            if row_count > _MAX_JUNIT_ROWS:
                lines.append(f"and {row_count - _MAX_JUNIT_ROWS:,} more")
            output = SubElement(case, "failure" if name in failing_checks else "system-out")
            output.text = _INVALID_XML_CHARACTER.sub("\ufffd", "\n".join(lines))
            if name in failing_checks:
                output.set("message", f"{check.title}: {row_count:,}. {check.rationale}")
    xpaths = {"tests": "testcase", "failures": "*/failure", "skipped": "*/skipped"}
    for attribute, xpath in xpaths.items():
        suite.set(attribute, str(len(suite.findall(xpath))))
    with open_atomic(path) as file:
        ElementTree(suites).write(file, "utf-8", xml_declaration=True)


def _format_label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _format_row(columns: list[str], row: tuple[Any, ...]) -> str:
    cells = zip(columns, row, strict=True)
    return ", ".join(f"{name}: {value}" for name, value in cells if value is not None)
