"""Plain Scrapy spiders in a project that only lists the add-on."""

import shutil
from base64 import b64encode

import pytest

from tests.spiders import plain
from tests.support.members import PASSWORD, LoginSite
from tests.support.project import wait_until
from tests.support.site import StubResponse, build_link_page, build_tree_site


@pytest.fixture
def user_project(new_project):
    """A user's own project, with Scrapy's default settings and the add-on."""
    project = new_project(SITE_PASSWORD=PASSWORD)
    project.environment["SCRAPY_SETTINGS_MODULE"] = "own_settings"
    settings = 'SPIDER_MODULES = ["own"]; ADDONS = {"crawlers.addon.Addon": 0}; LOG_LEVEL = "ERROR"'
    project.write_file("own_settings.py", settings)
    shutil.copy(plain.__file__, project.directory / "own.py")
    return project


def read_titles(project):
    return sorted(item["title"] for item in project.read_json_lines("all.jsonl"))


def test_a_crawl_spider_is_stored_and_survives_a_kill(user_project, serve):
    site = serve(build_tree_site(300, delay=0.02))
    site.pages["/1"].body += build_link_page("http://elsewhere.invalid/")
    command = {"spider": "rules", "site": site.url + "/", "query": "!", "concurrency": 4}
    process = user_project.start_crawl(**command)
    wait_until(lambda: len(site.log) > 100)
    process.kill()
    user_project.wait_for_exit(process, code=-9)
    assert "Starting" in user_project.crawl(**command | {"query": "?", "max_pages": 1})
    site.log.clear()
    assert "Resuming" in user_project.crawl(None, "-O", "all.jsonl", **command)
    unreachable = {3, *range(13, 17), *range(53, 69), *range(213, 277)}
    assert read_titles(user_project) == sorted(
        f"Page {number}!" for number in range(300) if number not in unreachable
    )
    assert len(site.requested_paths) < 170 and site.max_in_flight <= 8
    assert all(request.headers["Referer"] for request in site.log if request.path[1:].isdigit())


ARGUMENTS_SPIDER = """
from scrapy import Request, Spider

class ArgumentsSpider(Spider):
    name = "arguments"
    depth = None

    def __init__(self, token=None, **kwargs):
        super().__init__(**kwargs)
        self.own_token = token

    async def start(self):
        yield Request(self.site)

    def parse(self, response):
        yield {"values": [self.depth, self.own_token, self.user_agent]}
"""


def test_an_option_name_is_the_spiders_only_if_it_declares_it(user_project, serve):
    site = serve({"/": ""})
    user_project.write_file("own.py", ARGUMENTS_SPIDER)
    arguments = {"site": site.url, "depth": "deep", "token": "word", "user_agent": "Probe/1"}
    user_project.crawl(None, "-O", "all.jsonl", spider="arguments", **arguments)
    assert user_project.read_json_lines("all.jsonl") == [{"values": ["deep", "word", "Probe/1"]}]
    headers = site.log[-1].headers
    assert (headers["User-Agent"], headers["Authorization"]) == ("Probe/1", None)


def test_a_posted_password_is_never_stored_and_each_run_logs_in(user_project, serve):
    site = serve((members := LoginSite(40)).pages)
    user_project.crawl(spider="members", site=site.url, run_pages=8)
    posted = next(request.body for request in site.log if request.body)
    assert not user_project.find_stored_secrets(PASSWORD, b64encode(posted).decode())
    user_project.crawl(None, "-O", "all.jsonl", spider="members", site=site.url)
    assert set(read_titles(user_project)) == {f"Page {number}" for number in range(40)}
    assert members.login_count == 2


def test_a_token_in_a_header_is_never_stored_and_is_refetched(user_project, serve):
    token = "a1b2c3d4e5f6a7b8c9"
    site = serve(
        {
            "/token": StubResponse(headers={"X-Give": token[::-1]}),
            "*": lambda request: str(request.headers["Authorization"] == f"Bearer {token}"),
        }
    )
    user_project.crawl(spider="tokens", site=site.url, run_pages=5)
    assert not user_project.find_stored_secrets(token)
    user_project.crawl(None, "-O", "all.jsonl", spider="tokens", site=site.url)
    assert user_project.read_json_lines("all.jsonl") == [{"text": "True"}] * 20
    assert site.repeated_paths == ["/token"]
