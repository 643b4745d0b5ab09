"""The cost of a page in Redis and MongoDB, and the time to the first request."""

import tempfile
import time
from statistics import median

from pymongo import MongoClient
from redis import Redis

from benchmarks.measure import build_crawler_command, print_header, print_row, time_command
from benchmarks.sites import generate_site, serve_with_nginx
from tests.support.servers import run_mongo_server, run_redis_server
from tests.support.site import StubSite

PAGES = 1500


def run_suite(arguments):
    delay = median(_time_first_request() for _ in range(5))
    print(f"The first request is sent after {delay:.2f} s.\n")
    with (
        tempfile.TemporaryDirectory() as directory,
        run_redis_server() as redis,
        run_mongo_server() as mongo,
    ):
        backend_urls, redis_client = (
            {"REDIS_URL": redis.url, "MONGO_URI": mongo.url},
            Redis.from_url(redis.url),
        )
        baseline_memory = redis_client.info()["used_memory"]
        with serve_with_nginx(generate_site(100_000)) as url:
            time_command(
                build_crawler_command(url, concurrency=32, run_pages=PAGES),
                directory,
                **backend_urls,
            )
        (entries_key,) = redis_client.keys("*:places")
        info, waiting_count = redis_client.info(), redis_client.hlen(entries_key)
        mongo_client = MongoClient(mongo.url)
        mongo_client.admin.command("fsync")
        collection_stats = [
            mongo_client.crawlers.command("collStats", name) for name in ("records", "bodies")
        ]
    print_header("Measure", "Value")
    print_row(
        "Redis, bytes for a waiting URL",
        round((info["used_memory"] - baseline_memory) / waiting_count),
    )
    print_row(
        "Redis, µs for a URL queued",
        round(10**6 * (info["used_cpu_user"] + info["used_cpu_sys"]) / (waiting_count + PAGES)),
    )
    for name, field in (("data", "size"), ("disk", "storageSize"), ("indexes", "totalIndexSize")):
        print_row(
            f"MongoDB, bytes of {name} for a page",
            round(sum(stats[field] for stats in collection_stats) / PAGES),
        )


def _time_first_request():
    site = StubSite({"/": ""})
    with tempfile.TemporaryDirectory() as directory:
        started_at = time.monotonic()
        time_command(build_crawler_command(site.url), directory)
    site.stop()
    return site.log[0].at - started_at
