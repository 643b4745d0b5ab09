"""A project that `scrapy startproject` generated, with the add-on."""

from tests.support.site import build_tree_site

SPIDER = """
from scrapy import Request, Spider
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.threads import deferToThread

class ThreadSpider(Spider):
    name = "thread"

    async def start(self):
        yield Request(self.site)

    async def parse(self, response):
        yield {
            "sum": await maybe_deferred_to_future(deferToThread(sum, [1, 2])),
            "is_start": response.meta.get("is_start_request", False),
            "depth": response.meta["depth"],
        }
        if response.meta.get("is_start_request"):
            yield response.follow("/1", meta={"depth_reset": True})
"""


def test_a_generated_project_runs_and_refuses_an_unsupported_setting(project, serve):
    site = serve(build_tree_site(2))
    del project.environment["SCRAPY_SETTINGS_MODULE"]
    project.run("startproject", "shop", ".")
    settings = (project.directory / "shop/settings.py").read_text()
    project.write_file("shop/settings.py", settings + 'ADDONS = {"crawlers.addon.Addon": 0}\n')
    project.write_file("shop/spiders/thread.py", SPIDER)
    command = ("crawl", "thread", "-a", f"site={site.url}/", "-a", "delay=0", "-L", "WARNING")
    assert "WARNING" not in project.run(*command, "-o", "items.jsonl")
    assert project.read_json_lines("items.jsonl") == [
        {"sum": 3, "is_start": is_start, "depth": 0} for is_start in (True, False)
    ]
    line = project.run_expecting_error(*command, "-s", "JOBDIR=job", code=1)
    assert line.startswith("Error: The setting JOBDIR is not supported.")
