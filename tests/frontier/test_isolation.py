"""An exception or a crash while one URL is handled costs that URL alone, and nothing hangs."""

import pytest

from tests.support.site import build_link_page

INJECTION = """
import functools
import importlib

def patch_function(module_name, qualified_name):
    owner = importlib.import_module(module_name)
    *owner_names, name = qualified_name.split(".")
    for owner_name in owner_names:
        owner = getattr(owner, owner_name)
    original = getattr(owner, name)

    def get_url(value):
        if getattr(value, "has_raised", False):
            return ""
        value = getattr(value, "entry", None) or value
        return str(getattr(getattr(value, "item", value), "url", value))

    @functools.wraps(original)
    def raise_for_bad_url(*arguments, **keywords):
        if any(get_url(argument).endswith("/bad") for argument in arguments[:2]):
            raise KeyError("injected")
        return original(*arguments, **keywords)

    setattr(owner, name, raise_for_bad_url)

class Injector:
    def __init__(self):
        patch_function(*%r.split(":"))
"""


@pytest.fixture
def site(serve, project):
    project.expects_traceback = True
    return serve(
        {
            "/": build_link_page("/bad", "/good"),
            "/bad": build_link_page("/good", "/child"),
            "*": build_link_page("/z"),
        }
    )


def inject_exception(project, target):
    """Make the function `target` raise for the URL /bad. Return the flags that enable this."""
    project.write_file("injection.py", INJECTION % target)
    return "-s", 'EXTENSIONS={"injection.Injector": 0}'


@pytest.mark.parametrize(
    "target",
    [
        "crawlers.downloader.request_factory:RequestFactory.build_request",
        "crawlers.parsing.robots:RobotsRules.find_disallow_rule",
        "crawlers.handlers:_build_url",
        "crawlers.downloader.outages:OutageDetector.record_response",
        "crawlers.downloader.record_builder:read_html",
        "crawlers.downloader.record_builder:build_empty_record",
        "crawlers.frontier.pattern_learner:PatternLearner.learn_from_page",
        "crawlers.frontier.results:ResultCollector._finish_record",
    ],
)
def test_an_exception_is_recorded_for_its_url_and_named(project, site, target):
    output = project.crawl(site.url, *inject_exception(project, target))
    records = project.read_records(site)
    assert records["/bad"].error == "exception" and "injected" in records["/bad"].error_detail
    assert records["/good"].status == records["/z"].status == 200
    assert f"  {site.url}/bad: " in output and "Crawl ended: completed" in output


def test_a_record_that_cannot_be_stored_fails_runs_cleanly_and_then_itself(project, site):
    project.write_file(
        "injection.py",
        "from crawlers.storage.sqlite.store import SqliteStore\n"
        "write = SqliteStore.write\n"
        "def raise_for_bad_url(self, records=(), rows=()):\n"
        "    if any(record.body and b'/child' in record.body for record in records):\n"
        "        raise KeyError('injected')\n"
        "    write(self, records, rows)\n"
        "SqliteStore.write = raise_for_bad_url\n"
        "class Injector: pass\n",
    )
    flags = "-s", 'EXTENSIONS={"injection.Injector": 0}'
    for _ in range(4):
        assert "Error: The commit raised KeyError" in project.crawl(site.url, *flags, code=1)
    project.crawl(site.url, *flags)
    errors = {path: record.error for path, record in project.read_records(site).items()}
    assert errors == {"/": None, "/bad": "exception", "/good": None, "/z": None}


def test_a_page_that_kills_the_process_cannot_kill_every_run(project, serve):
    site = serve({"/": build_link_page(*range(20), "/bad", *range(20, 40)), "*": ""})
    project.write_file(
        "killer.py",
        "import os\n"
        "class Pipeline:\n"
        "    def process_item(self, item):\n"
        "        if item.url.endswith('/bad') and not item.error: os.kill(os.getpid(), 9)\n"
        "        return item\n",
    )
    flags = "-s", 'ITEM_PIPELINES={"killer.Pipeline": 1}'
    for _ in range(4):
        project.crawl(site.url, *flags, code=-9)
    assert "the process died 4 times" in project.crawl(site.url, *flags)
    assert project.get_status()["statuses"] == {"200": 41, "exception": 1}
    project.run("queue", "retry")
    project.crawl(crawl=project.get_status()["name"])
    assert project.get_status()["statuses"] == {"200": 42}


def test_a_request_that_a_middleware_replaces_without_its_meta_does_not_hang(project, site):
    project.write_file(
        "replacer.py",
        "from scrapy import Request\n"
        "class Middleware:\n"
        "    def process_request(self, request):\n"
        "        if request.url.endswith('/bad'): return Request(request.url + '2')\n",
    )
    project.crawl(site.url, "-s", 'DOWNLOADER_MIDDLEWARES={"replacer.Middleware": 10}')
    assert project.read_records(site).keys() == {"/", "/good", "/bad2", "/z"}
    assert project.get_status()["skipped"] == {"middleware": 1}


def test_a_mailto_link_on_a_listing_page(project, serve):
    pages = {
        "/list?page=1": build_link_page("list?page=1&sort=name", "mailto:a@example.test", "/item")
    }
    site = serve(pages | {"*": ""})
    project.crawl(site.url + "/list?page=1")
    assert project.get_status()["statuses"] == {"200": 3}
