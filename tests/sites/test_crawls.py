"""Crawls each real site once with default settings, and checks the result. `make test-sites`."""

import json
import re
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from urllib.request import Request, urlopen

import pytest
from parsel import Selector

from tests.sites.base import RealSite
from tests.sites.catalog import SITES
from tests.sites.chromium import read_visible_texts
from tests.sites.findings import is_true_finding
from tests.support.project import ScrapyProject

CHROMIUM_SAMPLE_SIZE = 5
EXCESS_PAGE_COUNT, MAX_TIME = 50, "180s"
"""A crawl that does not end is stopped this many pages after its limit, or at this duration."""


@dataclass
class SiteCrawl:
    site: RealSite
    project: ScrapyProject
    real_paths: list[str]
    cookies: str
    output: str
    changed_rows: set

    def run_query(self, sql):
        self.project.run("query", sql, "-o", "rows.jsonl")
        return self.project.read_json_lines("rows.jsonl")

    @cached_property
    def main_texts(self):
        """The main text of each page that was fetched with status 200, by path."""
        rows = self.run_query("SELECT url, main_text(url) AS text FROM pages WHERE status = 200")
        return {row["url"].removeprefix(self.site.origin): row["text"] or "" for row in rows}


def get_page_limit(site, real_paths):
    return 2 * len(real_paths) + 100 + site.known_excess_page_count


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SITES],
)
def crawl(request, tmp_path_factory):
    project = ScrapyProject(tmp_path_factory.mktemp(request.param))
    project.expects_traceback = True  # A test reports it, so that the other tests still run.
    with SITES[request.param]().serve() as site, closing(project):
        real_paths, arguments = site.list_pages(), site.get_crawl_arguments()
        rows = site.dump_data()
        assert rows and len(real_paths) >= 20, "the site was not seeded"
        max_pages = get_page_limit(site, real_paths) + EXCESS_PAGE_COUNT
        output = project.crawl(site.url, max_pages=max_pages, max_time=MAX_TIME, **arguments)
        project.expects_traceback = False
        cookies = arguments.get("cookies", "")
        yield SiteCrawl(site, project, real_paths, cookies, output, rows ^ site.dump_data())


def find_missing_words(crawl, expected_texts):
    """Return, by path, the words of `expected_texts` that the crawl's main text lacks."""
    missing_words = {}
    for path, text in expected_texts.items():
        # Substrings are compared, because only the layout separates adjacent inline elements.
        main_text = crawl.main_texts.get(path, "").lower()
        if words := [word for word in re.findall(r"\w+", text.lower()) if word not in main_text]:
            missing_words[path] = " ".join(words)
    return missing_words


def test_every_real_page_is_found(crawl):
    assert [path for path in crawl.real_paths if path not in crawl.main_texts] == []


def test_the_text_that_chromium_shows_is_found(crawl):
    paths = crawl.real_paths
    if crawl.site.has_complete_html:
        paths = paths[:: len(paths) // CHROMIUM_SAMPLE_SIZE]
    texts = read_visible_texts(crawl.site, paths, crawl.cookies)
    assert all(map(str.strip, texts.values())), "content_selector matches an empty element"
    assert find_missing_words(crawl, texts) == {}


def test_the_text_that_the_server_sent_is_found(crawl):
    """This includes text that scripts remove or hide, such as the annotations of MkDocs."""
    texts = {}
    for path in crawl.real_paths:
        with urlopen(Request(crawl.site.origin + path, headers={"Cookie": crawl.cookies})) as page:
            content = Selector(page.read().decode()).css(crawl.site.content_selector)
        texts[path] = " ".join(content.xpath(".//p//text()").getall())
    assert find_missing_words(crawl, texts) == {}


def test_the_crawl_ends_by_itself(crawl):
    assert crawl.project.get_status()["reason"] == "completed", crawl.output


def test_few_pages_are_fetched_besides_the_real_ones(crawl):
    (row,) = crawl.run_query("SELECT count(*) AS page_count FROM pages")
    assert row["page_count"] <= get_page_limit(crawl.site, crawl.real_paths), crawl.output


def test_the_data_is_unchanged(crawl):
    assert crawl.changed_rows == set()


def test_the_report_has_no_false_errors_or_warnings(crawl):
    crawl.project.run("report", "-o", "report.json")
    findings = json.loads((crawl.project.directory / "report.json").read_text())["findings"]
    false_findings = [
        (check, row)
        for check, finding in findings.items()
        if finding["level"] in ("error", "warning")
        for row in finding["rows"]
        if not is_true_finding(crawl.site, check, row)
    ]
    assert false_findings == []


def test_no_traceback_is_printed(crawl):
    assert "Traceback" not in crawl.output
