import pytest

from crawlers.audit.checks import load_built_in_queries
from crawlers.audit.checks.catalog import parse_query

SOURCE = "-- severity: notice\n-- requires: pages\n-- title: T\n-- rationale: R\nSELECT url"


def test_checks_from_all_files_sort_by_severity_and_order():
    names = list(load_built_in_queries())
    expected = ["broken_links", "malformed_links", "js_errors", "missing_titles", "broken_anchors"]
    expected += ["large_pages", "links_to_redirects", "deep_pages", "pages", "analysis_errors"]
    assert sorted(expected, key=names.index) == expected


@pytest.mark.parametrize(
    ("valid", "invalid", "message"),
    [
        ("notice", "fatal", "fatal"),
        ("pages", "pages videos", "videos"),
        ("requires", "needs", "needs"),
        ("-- title: T\n", "", "title"),
        ("SELECT", "-- order: first\nSELECT", "first"),
        ("SELECT", "-- subject: host\nSELECT", "host"),
    ],
)
def test_invalid_header_names_the_query_and_the_value(valid, invalid, message):
    assert parse_query("example", SOURCE).required_coverage == ("pages",)
    with pytest.raises(ValueError, match=f"'example'.*{message}"):
        parse_query("example", SOURCE.replace(valid, invalid))
