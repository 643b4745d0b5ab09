"""Servers that other programs use too, or that are configured for other uses."""

import pytest
from gridfs import GridFSBucket
from pymongo import MongoClient
from redis import Redis

from tests.fixtures.format1.archive import FIXTURE_DIRECTORY, restore_fixture
from tests.fixtures.format1.site import CRAWL_NAME, ORIGIN, build_pages, build_proxy_routes
from tests.support.project import build_crawl_command, wait_until
from tests.support.servers import run_redis_server
from tests.support.site import build_link_page, build_tree_site

COLLECTIONS = ("items", "Product", "records", "crawls", "format", "log", "notes", "runs", "skips")
SHORT_TIMEOUT_SPIDER = """
from crawlers import SiteSpider
from crawlers.frontier import batch_writer

batch_writer._BACKEND_TIMEOUT = 1

class ShortTimeoutSpider(SiteSpider):
    name = "short_timeout"
"""


@pytest.fixture
def database(mongo_uri):
    with MongoClient(mongo_uri) as client:
        yield client.get_default_database()


def run_shop_spider(project, serve, code=0):
    site = serve(build_proxy_routes(build_pages()))
    command = build_crawl_command(ORIGIN, crawl=CRAWL_NAME, proxy=site.url, allow_private="true")
    return project.run("runspider", str(FIXTURE_DIRECTORY / "spider.py"), *command[2:], code=code)


def insert_foreign_documents(database):
    documents = [{"sku": 1}, {"key": "same"}, {"crawl": "other"}, {"status": [1], "kind": [2]}]
    for name in COLLECTIONS:
        database[name].insert_many([document | {"foreign": True} for document in documents * 2])
    return 2 * len(documents)


def test_foreign_documents_and_their_writers_are_unaffected(
    new_project, serve, mongo_uri, database
):
    project = new_project(MONGO_URI=mongo_uri)
    foreign_count = insert_foreign_documents(database)
    for name in COLLECTIONS:
        database[name].create_index("sku", name="order")
    database.records.create_index("url")
    GridFSBucket(database).upload_from_stream(f"{CRAWL_NAME}/logo.png", b"foreign")

    assert "completed" in run_shop_spider(project, serve)
    foreign_count += insert_foreign_documents(database)
    project.run("export", "items", "-o", "items.jsonl")
    items = project.read_json_lines("items.jsonl")
    assert len(items) == 8 and not any("foreign" in item for item in items)

    project.run("delete", "--crawl", CRAWL_NAME, "--yes")
    for name in COLLECTIONS:
        assert database[name].count_documents({"_id": {"$ne": "crawlers"}}) == foreign_count
    assert database.fs.files.count_documents({}) == 1


def test_the_item_index_of_version_0_1_is_replaced(new_project, serve, mongo_uri, database, redis):
    project = new_project(MONGO_URI=mongo_uri, REDIS_URL=redis.url)
    restore_fixture("mongo-paused", project.directory, project.environment)
    site = serve(build_proxy_routes(build_pages()))
    arguments = ("-a", f"crawl={CRAWL_NAME}", "-a", f"proxy={site.url}")
    project.run("runspider", str(FIXTURE_DIRECTORY / "spider.py"), *arguments)
    database["items"].insert_many([{"sku": 1}, {"sku": 2}])
    indexes = database["items"].list_indexes()
    assert [index["name"] for index in indexes if index.get("unique")] == ["crawlers_key"]


def test_a_foreign_unique_index_stops_the_run(new_project, serve, mongo_uri, database):
    project = new_project(MONGO_URI=mongo_uri)
    database["items"].create_index("email", unique=True)
    error = run_shop_spider(project, serve, code=1).splitlines()[-1]
    assert f"{database.name}.items" in error and "email" in error and "MONGO_URI" in error
    database["items"].drop_index("email_1")
    assert "Stored 8 items" in run_shop_spider(project, serve)


@pytest.mark.parametrize(
    ("policy", "disabled_command"), [("allkeys-lru", "CONFIG"), ("volatile-ttl", "INFO")]
)
def test_an_evicting_redis_is_rejected(new_project, serve, policy, disabled_command):
    site = serve(build_tree_site(2))
    options = ("--maxmemory-policy", policy, "--rename-command", disabled_command, "")
    with run_redis_server(*options) as redis:
        project = new_project(REDIS_URL=redis.url)
        assert f"maxmemory-policy {policy}" in project.run_expecting_error(
            *build_crawl_command(site.url), code=1
        )
        assert not site.log and not Redis.from_url(redis.url).keys()


def test_redis_out_of_memory_prints_one_error_line_and_the_crawl_resumes(new_project, serve, redis):
    site = serve({"/": build_link_page(*range(40)), "*": ""})
    project, client = new_project(REDIS_URL=redis.url), Redis.from_url(redis.url)
    with site.hold_responses(after=10):
        process = project.start_crawl(site.url)
        wait_until(lambda: len(site.log) > 10)
        client.config_set("maxmemory", 1)
    (error,) = [
        line for line in project.wait_for_exit(process, code=1).splitlines() if "Redis" in line
    ]
    assert "out of memory" in error and "maxmemory" in error
    assert "out of memory" in project.run_expecting_error(*build_crawl_command(site.url), code=1)
    client.config_set("maxmemory", 0)
    assert "completed" in project.crawl(site.url)
    assert len(project.read_records()) == 41


def test_the_wait_for_a_server_has_a_timeout(new_project, serve, redis):
    site, project = serve(build_tree_site(40)), new_project(REDIS_URL=redis.url)
    project.write_file("spider.py", SHORT_TIMEOUT_SPIDER)
    with site.hold_responses(after=10):
        process = project.start("runspider", "spider.py", f"-aurl={site.url}")
        wait_until(lambda: len(site.log) > 10)
        redis.stop()
    assert "Error: Cannot reach Redis" in project.wait_for_exit(process, code=1)
