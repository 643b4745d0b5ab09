"""Redis and MongoDB compared with SQLite and stock scrapy-redis, on the generated site."""

import tempfile
import time
from contextlib import closing
from functools import partial
from itertools import count
from sys import executable

from redis import Redis

from benchmarks.measure import (
    PEERS,
    build_crawler_command,
    measure_crawler,
    measure_medians,
    print_header,
    print_row,
    start_process,
    time_command,
)
from benchmarks.sites import generate_site, serve_with_nginx
from crawlers.storage.mongo.server import MongoServer
from tests.support.servers import run_mongo_server, run_redis_server

PAGES = 10_000
KILLED_PAGES = 2000


def run_suite(arguments):
    with run_redis_server() as redis, run_mongo_server() as mongo:
        client, databases = Redis.from_url(redis.url), count()

        def reset_backends():
            client.flushall()
            return {"REDIS_URL": redis.url, "MONGO_URI": f"{mongo.url}/bench{next(databases)}"}

        with serve_with_nginx(generate_site(PAGES)) as url:
            _compare_cpu(url, reset_backends, arguments)
            _measure_redis_costs(url, client, reset_backends()["REDIS_URL"])
        with serve_with_nginx(generate_site(KILLED_PAGES)) as url:
            _compare_lost_pages(url, reset_backends, arguments)


def _build_stock_command(url):
    return [executable, PEERS / "stock_scrapy_redis.py", url]


def _count_stored_pages(environment):
    with (
        closing(MongoServer(environment["MONGO_URI"])) as server,
        server.use_database() as database,
    ):
        return len(database.records.distinct("url"))


def _compare_cpu(url, reset_backends, arguments):
    crawl = partial(measure_crawler, url, concurrency=32)
    runs = {"Embedded": crawl, "Redis and MongoDB": lambda: crawl(reset_backends())}
    cpu = {name: run.cpu for name, run in measure_medians(runs, arguments.repeat).items()}
    if not arguments.no_peers:
        with tempfile.TemporaryDirectory() as directory:
            command, environment = _build_stock_command(url), reset_backends()
            _, cpu["Stock scrapy-redis"], _ = time_command(command, directory, **environment)
        assert _count_stored_pages(environment) == PAGES
    print_header("Crawler", "Crawler's CPU a page, ms", "Against Redis and MongoDB")
    for name, seconds in cpu.items():
        print_row(name, 1000 * seconds / PAGES, f"{seconds / cpu['Redis and MongoDB']:.2f}×")


def _measure_redis_costs(url, client, redis_url):
    """The crawl pauses before its last page, because one that ends frees its memory."""
    before = client.info()["total_writes_processed"]
    measure_crawler(url, {"REDIS_URL": redis_url}, concurrency=32, run_pages=PAGES - 1)
    response_count = client.info()["total_writes_processed"] - before
    size = sum(client.memory_usage(key, samples=0) for key in client.scan_iter())
    print()
    print_header("Redis round trips a page", "Redis bytes a finished URL")
    print_row(f"{response_count / PAGES:.3f}", round(size / PAGES))


def _compare_lost_pages(url, reset_backends, arguments):
    commands = {"crawlers": build_crawler_command(url, concurrency=32)}
    if not arguments.no_peers:
        commands["Stock scrapy-redis"] = _build_stock_command(url)
    print()
    print_header("Crawler", f"Pages lost of {KILLED_PAGES:,}, after kill -9 and a second run")
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as directory:
            process = start_process(command, directory, **(environment := reset_backends()))
            while _count_stored_pages(environment) < KILLED_PAGES / 4:
                time.sleep(0.05)
            process.kill()
            assert process.wait() == -9, "the crawl ended before it could be killed"
            time_command(command, directory, **environment)
        print_row(name, KILLED_PAGES - _count_stored_pages(environment))
