"""Writes a report in the format of its file extension."""

from collections.abc import Collection
from pathlib import Path

from crawlers.audit.checks import expand_check_names, load_built_in_queries
from crawlers.audit.index.query_index import QueryIndex
from crawlers.audit.overview import ReportOverview
from crawlers.audit.writers import write_json, write_junit, write_xlsx
from crawlers.storage.export.rows import get_output_format

_FORMATS = ("html", "xlsx", "json", "xml")


def validate_report_path(path: Path) -> Path:
    """Return `path`, or raise UsageError if its extension is not a report format."""
    get_output_format(path, *_FORMATS)
    return path


def save_report(
    index: QueryIndex, overview: ReportOverview, path: Path, failing_checks: Collection[str] = ()
) -> None:
    """Write the report to `path`.

    `failing_checks` fail in JUnit if they have rows. The default is all errors and warnings.
    """
    from crawlers.audit.html import write_html

    output_format = get_output_format(path, *_FORMATS)
    if output_format == "xml":
        failing_checks = failing_checks or expand_check_names("warning", load_built_in_queries())
        write_junit(index, overview, path, failing_checks)
    else:
        writers = {"html": write_html, "xlsx": write_xlsx, "json": write_json}
        writers[output_format](index, overview, path)
