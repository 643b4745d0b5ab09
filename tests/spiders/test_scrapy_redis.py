"""A project that follows scrapy-redis's instructions, against a real Redis."""

import json
import re
import threading
from importlib.resources import files
from urllib.parse import urlsplit

import pytest
from redis import Redis
from scrapy.settings import Settings

from crawlers.compat import redis_settings
from crawlers.compat.settings_check import check_settings
from crawlers.errors import UsageError
from tests.support.project import wait_until
from tests.support.site import build_link_page, build_tree_site

SETTINGS = """
ADDONS = {"crawlers.addon.Addon": 0}
COMMANDS_MODULE = "crawlers.commands"
SPIDER_MODULES = ["own"]
LOG_LEVEL = "ERROR"
SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
STATS_CLASS = "scrapy_redis.stats.RedisStatsCollector"
ITEM_PIPELINES = {"scrapy_redis.pipelines.RedisPipeline": 300}
REDIS_HOST = "127.0.0.1"
REDIS_DB = 3
"""
SPIDERS = """
from scrapy import Spider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import Rule
from scrapy_redis.spiders import RedisCrawlSpider, RedisSpider

class Inbox(RedisSpider):
    name = "inbox"
    redis_key = "%(name)s:jobs"

    def parse(self, response):
        yield {"url": response.url, "job": response.meta.get("job")}

class Tree(RedisCrawlSpider):
    name = "tree"
    rules = [Rule(LinkExtractor(deny="/$"), "parse_page", follow=True)]

    def parse_page(self, response):
        yield {"url": response.url}

class Plain(Spider):
    name = "plain"

    async def start(self):
        self.start_urls = [self.root]
        async for request in super().start():
            yield request

    def parse(self, response):
        yield from response.follow_all(css="a")
"""
IDLE_FLAGS = ("-s", "MAX_IDLE_TIME_BEFORE_CLOSE=1")


@pytest.fixture
def client(redis):
    with Redis.from_url(redis.url, db=3) as client:
        yield client


@pytest.fixture
def project(new_project, redis):
    project = new_project()
    project.environment["SCRAPY_SETTINGS_MODULE"] = "own_settings"
    project.write_file("own_settings.py", f"{SETTINGS}REDIS_PORT = {urlsplit(redis.url).port}")
    project.write_file("own.py", SPIDERS)
    return project


def read_items(client, spider):
    return [json.loads(text) for text in client.lrange(f"{spider}:items", 0, -1)]


def test_every_start_url_format_reaches_the_pipeline_and_the_stats(project, client, serve):
    site = serve({"*": ""})
    form = {"url": f"{site.url}/form", "method": "post", "meta": {"job": 7}, "size": "XL"}
    plain_url = f"{site.url}/plain"
    client.rpush("inbox:jobs", plain_url, "no URL", json.dumps(form), "{}", plain_url)
    assert project.run("fetch", plain_url, "--spider", "inbox") == "\n"
    assert project.run("shell", plain_url, "--spider", "inbox", "-c", "response.status") == "200\n"
    assert client.keys() == [b"inbox:jobs"] and client.llen("inbox:jobs") == 5
    flags = ("-s", 'REDIS_PARAMS={"decode_responses": true}', "-s", "SCHEDULER_PERSIST=1")
    project.crawl(None, *IDLE_FLAGS, *flags, spider="inbox", redis_batch_size=2)
    assert sorted((item["url"], item["job"]) for item in read_items(client, "inbox")) == [
        (form["url"], 7),
        (plain_url, None),
        (plain_url, None),
    ]
    assert [request.body for request in site.log if request.path == "/form"] == [b"size=XL"]
    assert not client.exists("inbox:jobs")
    stats = client.hgetall("inbox:stats")
    assert (stats[b"item_scraped_count"], stats[b"finish_reason"]) == (b"3", b"finished")


@pytest.mark.parametrize("setting", ["REDIS_START_URLS_AS_SET", "REDIS_START_URLS_AS_ZSET"])
def test_sets_and_sorted_sets(project, client, serve, setting):
    site, paths = serve({"*": ""}), ["/c", "/a", "/d", "/b"]
    scores = {site.url + path: -index for index, path in enumerate(paths)}
    if is_sorted := setting.endswith("ZSET"):
        client.zadd("inbox:jobs", scores)
    else:
        client.sadd("inbox:jobs", *scores)
    flags = (*IDLE_FLAGS, "-s", f"{setting}=1")
    project.crawl(None, *flags, spider="inbox", redis_batch_size=1, concurrency=1)
    assert sorted(site.requested_paths) == sorted(paths)
    assert site.requested_paths == paths or not is_sorted
    assert not client.exists("inbox:jobs", "inbox:stats")


def test_a_replay_takes_the_stored_urls_and_leaves_the_pushed_ones(project, client, serve):
    site = serve({"*": "<p>Page"})
    client.rpush("inbox:jobs", json.dumps({"url": f"{site.url}/old", "meta": {"job": 7}}))
    project.crawl(None, *IDLE_FLAGS, spider="inbox")
    client.rpush("inbox:jobs", f"{site.url}/new")
    project.crawl(spider="inbox", replay="last")
    assert read_items(client, "inbox") == [{"url": f"{site.url}/old", "job": 7}] * 2
    assert client.llen("inbox:jobs") == 1 and site.requested_paths == ["/old"]


def test_a_kill_loses_no_pushed_url(project, client, serve):
    released = threading.Event()
    site = serve({"/robots.txt": "", "*": lambda _: released.wait(60) and ""})
    urls = {f"{site.url}/{number}" for number in range(40)}
    client.rpush("inbox:jobs", *urls)
    process = project.start_crawl(None, *IDLE_FLAGS, spider="inbox")
    wait_until(lambda: site.requested_paths)
    process.kill()
    project.wait_for_exit(process, code=-9)
    released.set()
    # Expire the dead worker's heartbeat and lock, which would take 15 seconds.
    (workers_key,) = client.keys("crawlers:*:workers")
    client.zadd(workers_key, dict.fromkeys(client.zrange(workers_key, 0, -1), 0))
    client.delete("inbox:jobs:reader")
    project.crawl(None, *IDLE_FLAGS, spider="inbox")
    assert sorted(item["url"] for item in read_items(client, "inbox")) == sorted(urls)


def test_two_processes_share_a_crawl_spiders_queue(project, client, serve):
    site = serve(build_tree_site(60))
    processes = [project.start_crawl(spider="tree") for _ in range(2)]
    wait_until(lambda: [*map(client.zcard, client.keys("crawlers:*:workers"))] == [2])
    client.lpush("tree:start_urls", json.dumps({"url": site.url}))
    wait_until(lambda: client.llen("tree:items") == 59)
    for process in processes:
        assert process.poll() is None
        process.terminate()
        project.wait_for_exit(process)
    assert len(site.requested_paths) == 60 and not site.repeated_paths


def test_workers_share_the_pushed_urls_and_end_together(project, client, serve):
    site = serve({"*": ""})
    urls = [f"{site.url}/{number}" for number in range(40)]
    client.rpush("inbox:jobs", *urls)
    assert "Crawl ended: completed" in project.crawl(None, *IDLE_FLAGS, spider="inbox", workers=2)
    assert sorted(item["url"] for item in read_items(client, "inbox")) == sorted(urls)


def test_persist_keeps_the_seen_requests_and_flush_forgets_them(project, serve):
    pages = {"/": lambda _: build_link_page(*links), "*": ""}
    site, links = serve(pages), ["/old"]
    flags = ("-s", "SCHEDULER_PERSIST=1")
    project.crawl(None, *flags, spider="plain", root=site.url)
    links.append("/new")
    project.crawl(None, *flags, spider="plain", root=site.url)
    assert site.requested_paths == ["/", "/old", "/", "/new"]
    project.crawl(None, *flags, "-s", "SCHEDULER_FLUSH_ON_START=1", spider="plain", root=site.url)
    assert sorted(site.requested_paths[4:]) == ["/", "/new", "/old"]


def test_the_site_spider_sends_a_pushed_form(new_project, redis, serve):
    project, site = new_project(REDIS_URL=redis.url), serve({"*": build_link_page("/next")})
    value = json.dumps({"url": f"{site.url}/form", "method": "POST", "q": "é"}, ensure_ascii=False)
    pipelines = 'ITEM_PIPELINES={"scrapy_redis.pipelines.RedisPipeline": 300}'
    with Redis.from_url(redis.url) as client:
        client.sadd("site:start_urls", value.encode("latin-1"))
        flags = ("-s", "REDIS_ENCODING=latin-1", "-s", pipelines)
        process = project.start_crawl(None, *flags, keep_alive="true")
        wait_until(lambda: client.llen("site:items") == 2 or process.poll() is not None)
    process.terminate()
    project.wait_for_exit(process)
    assert [request.body for request in site.log if request.path == "/form"] == [b"q=%C3%A9"]


def test_every_setting_that_scrapy_redis_reads_has_a_treatment():
    paths = [path for path in files("scrapy_redis").iterdir() if path.name.endswith(".py")]
    names = {name for path in paths for name in re.findall(r'"([A-Z]+_[A-Z_]+)"', path.read_text())}
    assert "SCHEDULER_PERSIST" in names
    assert names - {*Settings()} <= redis_settings.SETTINGS.keys()


def test_other_queue_classes_and_keys_are_refused_and_the_rest_is_reported(caplog):
    for name in ("SCHEDULER_QUEUE_CLASS", "SCHEDULER_QUEUE_KEY", "SCHEDULER_DUPEFILTER_KEY"):
        with pytest.raises(UsageError, match=f"{name} is not supported"):
            check_settings(Settings({name: "scrapy_redis.queue.LifoQueue"}))
    accepted = {"SCHEDULER_QUEUE_CLASS": "scrapy_redis.queue.PriorityQueue"}
    check_settings(Settings(accepted | {"SCHEDULER_SERIALIZER": "json"}))
    assert "SCHEDULER_SERIALIZER has no effect" in caplog.text
