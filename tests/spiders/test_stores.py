"""A spider's requests and items, on each queue and store."""

from redis import Redis

from tests.support.site import build_link_page

SPIDER = """
import os, time
from crawlers import SiteSpider

class ChainSpider(SiteSpider):
    name = "chain"
    follow = False

    def parse(self, response, trail=()):
        yield {"trail": [*trail], "at": time.time(), "$odd.key": {"_id": 2**70}}
        if len(trail) == 2 and os.path.exists("broken"):
            yield {"trail": "half"}
            raise KeyError("price")
        for href in response.css("a::attr(href)").getall():
            yield response.follow(href, cb_kwargs={"trail": [*trail, href]})
"""
PAGES = {
    "/": build_link_page("/1"),
    "/1": build_link_page("/2"),
    "/2": build_link_page("/3"),
    "/3": "",
}
TRAILS = [[], ["/1"], ["/1", "/2"], ["/1", "/2", "/3"]]


def run_spider(project, *flags, **arguments):
    pairs = (part for name, value in arguments.items() for part in ("-a", f"{name}={value}"))
    project.write_file("chain.py", SPIDER)
    return project.run("runspider", "chain.py", "-a", "crawl=chain", *pairs, *flags)


def read_trails(project, name="items.jsonl"):
    assert all(item["$odd.key"] == {"_id": 2**70} for item in project.read_json_lines(name))
    return sorted(item["trail"] for item in project.read_json_lines(name))


def test_a_failed_callback_is_retried_with_its_data_and_items_are_not_duplicated(
    backend_project, serve
):
    site, backend_project.expects_traceback = serve(PAGES), True
    backend_project.write_file("broken", "")
    assert "queue retry" in run_spider(backend_project, "-O", "items.jsonl", url=site.url)
    assert read_trails(backend_project) == TRAILS[:2]
    assert 'raise KeyError("price")' in backend_project.read_records(site)["/2"].error_detail
    (backend_project.directory / "broken").unlink()
    backend_project.run("queue", "retry")
    backend_project.run("queue", "add", site.url)
    run_spider(backend_project)
    backend_project.run("export", "items", "-o", "items.jsonl")
    assert read_trails(backend_project) == TRAILS
    assert site.requested_paths.count("/") == 2


def test_waiting_requests_outlive_their_queue(new_project, serve, redis):
    site, project = serve(PAGES), new_project(REDIS_URL=redis.url)
    run_spider(project, url=site.url, run_pages=2)
    Redis.from_url(redis.url).flushall()
    run_spider(project, "-O", "items.jsonl")
    assert (read_trails(project), site.repeated_paths) == (TRAILS, [])
