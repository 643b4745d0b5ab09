import re
import sqlite3

import pytest

from crawlers.audit.checks import load_built_in_queries
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.skip_reasons import SkipReason
from tests.support.project import ROOT
from tools import options_page

DOC_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_options_page_is_current():
    assert options_page.PAGE.read_text() == options_page.render_page(), "run `make docs`"


@pytest.mark.parametrize("page", DOC_PAGES, ids=lambda page: page.name)
def test_links_and_arguments_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = target.partition("#")
        target_path = page.parent / path if path else page
        assert target_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", target_path.read_text().lower(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
            ]
    assert set(re.findall(r"-a ([a-z_]+)=", text)) <= CrawlOptions.model_fields.keys()


def test_every_skip_reason_is_explained():
    text = (ROOT / "docs/crawling.md").read_text()
    assert [reason for reason in SkipReason if f"`{reason}`" not in text] == []


def test_every_query_and_every_column_of_a_view_is_named():
    text = (ROOT / "docs/reports.md").read_text()
    assert [name for name in load_built_in_queries() if f"`{name}`" not in text] == []
    database = sqlite3.connect(":memory:")
    database.executescript((ROOT / "crawlers/audit/index/schema.sql").read_text())
    views = re.findall(r"^\| `(\w+)` \| (`.*`) \|$", text, re.M)
    assert len(views) == 9
    for view, columns in views:
        description = database.execute(f"SELECT * FROM {view}").description
        assert re.findall(r"\w+", columns) == [column[0] for column in description]
