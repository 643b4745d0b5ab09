"""One page that raises an exception is named, and every other page is written."""

import errno
import json
import pkgutil
import shutil
from base64 import b64decode
from pathlib import PurePosixPath
from zlib import decompress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from parsel import Selector
from warcio import ArchiveIterator

from crawlers.archive.paths import OutputPaths
from crawlers.errors import BackendUnavailableError, CrawlError, translate_os_errors
from crawlers.storage.export.isolation import map_pages
from crawlers.storage.rows import LogLine
from tests.audit.test_findings import read_findings, run_query
from tests.support.faulty import build_anchor, build_valid_page
from tests.support.project import ScrapyProject
from tests.support.site import StubSite, build_redirect

INJECTION = """
import os, pkgutil, re
owner = pkgutil.resolve_name({owner!r})
original = getattr(owner, {name!r})

def inject_fault(*arguments, **keywords):
    result = original(*arguments, **keywords)
    if re.search({pattern!r}, repr(arguments)):
        {fault}
    return result

inject_fault.__module__, inject_fault.__qualname__ = original.__module__, original.__qualname__
setattr(owner, {name!r}, inject_fault)
"""
RAISE = "raise RuntimeError('injected')"
BAD_PAGE = r"(?<!Link\(url=')http://[\d.:]+/bad\b"


def inject_fault(project, target, fault=RAISE, pattern=BAD_PAGE):
    """Make the function `target` fail in later commands if its arguments match `pattern`."""
    # Python ignores an error in sitecustomize, so a renamed `target` must fail here.
    pkgutil.resolve_name(f"crawlers.{target}")
    owner, _, name = f"crawlers.{target}".rpartition(".")
    source = INJECTION.format(owner=owner, name=name, fault=fault, pattern=pattern)
    project.write_file("sitecustomize.py", source)


@pytest.fixture(scope="module")
def stored_crawls(tmp_path_factory):
    """Two crawls, between which the title and text of `/bad` and `/last` changed."""
    project = ScrapyProject(tmp_path_factory.mktemp("isolation"))
    site = StubSite(
        {
            "/": build_valid_page(
                "home", build_anchor("/bad") + build_anchor("/last") + build_anchor("/moved")
            ),
            "/moved": build_redirect("/"),
        }
    )
    try:
        for name in ("old", "new"):
            site.pages["/bad"] = build_valid_page(f"bad {name}", build_anchor("/"))
            site.pages["/last"] = build_valid_page(f"last {name}", build_anchor("/gone"))
            project.crawl(site.url, crawl=name, concurrency=1)
    finally:
        site.stop()
    return project.directory / "crawls", site


@pytest.fixture
def site(project, stored_crawls):
    shutil.copytree(stored_crawls[0], project.directory / "crawls")
    return stored_crawls[1]


def read_output(path):
    if path.is_dir():
        return " ".join(str(file.relative_to(path.parent)) for file in path.rglob("*.*"))
    if path.suffix == ".xlsx":
        return str([[*sheet.values] for sheet in openpyxl.load_workbook(path)])
    if path.suffix == ".gz":
        with path.open("rb") as file:
            records = ArchiveIterator(file, check_digests="raise")
            return str([record.rec_headers["WARC-Target-URI"] for record in records])
    if path.name == "pages.json":
        # The links of the other pages still contain the URL of a page that failed.
        return str([row["url"] for row in json.loads(path.read_text())])
    if path.name == "report.html":
        blocks = Selector(path.read_text()).css("#data-query-pages::text").getall()
        return str([json.loads(decompress(b64decode(block))) for block in blocks])
    return str(json.loads(path.read_text())) if path.suffix == ".json" else path.read_text()


@pytest.mark.parametrize(
    ("target", "command", "fault"),
    [
        ("storage.export.encoders.ItemEncoder.to_json", "export pages -o pages.json", RAISE),
        ("storage.export.encoders.ItemEncoder.to_cells", "export pages -o out.csv", RAISE),
        ("archive.paths.OutputPaths.allocate_path", "export html -o out", RAISE),
        ("archive.paths.OutputPaths.allocate_path", "export markdown -o out", RAISE),
        ("archive.markdown._build_document", "export markdown -o out", RAISE),
        ("archive.markdown._build_document", "export markdown -o out", "os._exit(1)"),
        ("archive.warc._write_record", "export warc -o out.warc.gz", RAISE),
        ("archive.sitemap._format_entry", "export sitemap -o out.xml", RAISE),
        ("storage.export.xlsx._convert_row", "report -o out.xlsx", RAISE),
        ("audit.html._serialize_row", "report -o report.html", RAISE),
        ("audit.tree._split_page", "tree -o out.md", RAISE),
        ("audit.diff.comparison._compare_page", "diff -o out.json", RAISE),
    ],
)
def test_a_failing_page_is_named_logged_and_omitted(project, site, target, command, fault):
    inject_fault(project, target, fault)
    assert f"{site.url}/bad could not be processed" in project.run(*command.split())
    content = read_output(project.directory / command.split()[-1])
    assert "/last" in content and "/bad" not in content
    with project.open() as crawl:
        assert any(f"{site.url}/bad could" in line.text for line in crawl.store.iter_rows(LogLine))


@pytest.mark.parametrize(
    ("target", "command", "pattern", "expected_text"),
    [
        ("storage.export.encoders.escape_formula", "export links -o out.csv", "/gone", "/bad"),
        ("audit.diff.text_diff._diff_words", "diff -o out.html", r"\['last'", "<ins>new"),
    ],
)
def test_a_failing_row_is_named_by_its_page(project, site, target, command, pattern, expected_text):
    inject_fault(project, target, pattern=pattern)
    assert f"{site.url}/last could not be processed" in project.run(*command.split())
    assert expected_text in read_output(project.directory / command.split()[-1])


@pytest.mark.parametrize(
    ("target", "fault", "stage"),
    [
        ("analysis.analysers.metadata.analyse", RAISE, "metadata"),
        ("analysis.runner._analyse_record", RAISE, "all"),
        ("analysis.runner._analyse_record", "os._exit(1)", "all"),
        ("audit.index.record_loader.RecordLoader._build_row", RAISE, "index"),
        (
            "audit.index.record_loader.RecordLoader._build_row",
            "result['size'] = 2**64",
            "index",
        ),
    ],
)
def test_a_failure_of_analysis_or_indexing_is_recorded(project, site, target, fault, stage):
    inject_fault(project, target, fault)
    output = project.run("report", "-o", "report.json")
    assert f"{site.url}/bad could not be processed ({stage})" in output
    (project.directory / "sitecustomize.py").unlink()
    report = json.loads((project.directory / "report.json").read_text())
    assert (report["facts"]["pages"], report["facts"]["indexable"]) == (5, 2)
    check_names = {name for name, finding in report["findings"].items() if finding["rows"]}
    assert check_names - {"slow_pages"} == {"broken_links", "links_to_redirects"}
    (row,) = run_query(project, "analysis_errors")
    assert (row["url"], row["analyser"]) == (f"{site.url}/bad", stage)


def test_a_failing_finding_is_omitted_from_junit(project, site):
    inject_fault(project, "audit.writers._format_row", pattern="/gone")
    assert f"{site.url}/gone could not be processed" in project.run("report", "-o", "out.xml")
    assert f"{site.url}/moved" in read_output(project.directory / "out.xml")


def test_an_unindexed_page_is_not_a_change(project, site):
    project.run("analyze", "--crawl", "old")
    inject_fault(project, "audit.index.record_loader.RecordLoader._build_row")
    project.run("diff", "-o", "changes.jsonl")
    assert [row["url"] for row in project.read_json_lines("changes.jsonl")] == [f"{site.url}/last"]


def test_a_gate_fails_if_no_page_could_be_analysed(project, site):
    inject_fault(project, "analysis.runner._analyse_record", pattern="http")
    assert "Failed: No page" in project.run("report", "--fail-on", "missing_titles", code=1)


def test_a_failing_redirect_is_recorded(project, site):
    inject_fault(project, "audit.index.url_registry.UrlRegistry.find_id", pattern="http")
    (row,) = run_query(project, "analysis_errors")
    assert (row["url"], row["analyser"]) == (f"{site.url}/moved", "redirect")


def test_an_export_in_which_every_page_fails_keeps_the_previous_file(project, site):
    project.write_file("out.jsonl", "previous")
    inject_fault(project, "storage.export.encoders.ItemEncoder.to_json", pattern="http")
    assert "left unchanged" in project.run("export", "pages", "-o", "out.jsonl", code=1)
    assert (project.directory / "out.jsonl").read_text() == "previous"


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "full"), BackendUnavailableError(), ModuleNotFoundError()]
)
def test_a_failure_of_the_environment_is_not_attributed_to_a_page(error):
    def write_page(url):
        with translate_os_errors("write"):
            raise error

    with pytest.raises((CrawlError, ModuleNotFoundError)):
        list(map_pages(write_page, ["http://a/"], str, "export"))


@pytest.mark.parametrize("backend_project", ["files", "mongo"], indirect=True)
def test_unusual_pages_are_processed_without_a_failure(backend_project, serve):
    def build_json_ld(text):
        return f"<script type=application/ld+json>{text}</script>"

    icon = '<svg><use xlink:href="#a"/><image xlink:href="a.png"/><a xlink:href=/>x</a></svg>'
    pages = {
        "/icon": build_valid_page("icon", icon + "<img data-src alt><a href>empty</a>"),
        "/surrogate": build_valid_page(
            "surrogate", head=build_json_ld('{"a": "\\ud800", "b": 1e999}')
        ),
    }
    for depth in (150, 600, 1500, 20_000):
        nested = '{"@type": "Thing", "a": ' + "[" * depth + "]" * depth + "}"
        pages[f"/deep{depth}"] = build_valid_page(f"deep{depth}", head=build_json_ld(nested))
    clashing_paths = "/llms.txt /llms.txt/a /LLMS.TXT/b /index.md/a /a.md/b /a.html /a.html/b /a"
    pages |= {path: build_valid_page(path) for path in [*clashing_paths.split(), "/" + "x" * 300]}
    site = serve(pages | {"/": build_valid_page("home", "".join(map(build_anchor, pages)))})
    backend_project.crawl(site.url, render="never")
    assert not read_findings(backend_project, site, "-o", "r.html", "-o", "r.xlsx")[
        "bad_structured_data"
    ]
    assert run_query(backend_project, "analysis_errors") == []
    sql = "SELECT analysis ->> '$.metadata.json_ld[0].@type' AS type FROM pages WHERE type NOTNULL"
    assert run_query(backend_project, sql) == [{"type": "Thing"}] * 4
    for kind, extension in (("markdown", "md"), ("html", "html")):
        assert "Warning" not in backend_project.run("export", kind, "-o", kind)
        files = [
            path
            for path in (backend_project.directory / kind).rglob(f"*.{extension}")
            if path.is_file()
        ]
        assert len(files) == len(site.pages)
    listing = (backend_project.directory / "markdown/llms.txt").read_text()
    assert listing.count("\n- [") == len(site.pages)


SEGMENTS = st.sampled_from(
    ["a", "A", "a.md", "a.html", "a_", "index.md", "index.html", "llms.txt", "%2e%2e", "%2F", ""]
)
URL_PATHS = st.lists(st.lists(SEGMENTS, max_size=3).map("/".join), max_size=8, unique=True)


@given(exports=st.lists(URL_PATHS, min_size=1, max_size=2))
def test_every_url_gets_a_unique_writable_path(tmp_path_factory, exports):
    output_directory = tmp_path_factory.mktemp("paths")
    for url_paths in exports:
        paths = OutputPaths(
            output_directory, ".md", include_host=False, reserved_files=["llms.txt"]
        )
        files = [PurePosixPath("llms.txt")]
        files += [paths.allocate_path(f"http://a.test/{url_path}") for url_path in url_paths]
        assert len({str(file).lower() for file in files}) == len(files)
        for file in files:
            assert ".." not in file.parts
            (output_directory / file).parent.mkdir(parents=True, exist_ok=True)
            (output_directory / file).write_text("")
