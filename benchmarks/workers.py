"""Two processes compared with one, on the generated site."""

from functools import partial

from benchmarks.measure import measure_crawler, measure_medians, print_header, print_row
from benchmarks.sites import generate_site, serve_with_nginx
from tests.support.servers import run_redis_server


def run_suite(arguments):
    print_header("Queue", "One worker, s", "Two workers, s", "Faster by")
    with serve_with_nginx(generate_site(10_000)) as url, run_redis_server() as redis:
        for queue, environment in (("SQLite", {}), ("Redis", {"REDIS_URL": redis.url})):
            crawl = partial(measure_crawler, url, environment, concurrency=32)
            runs = {number: partial(crawl, workers=number) for number in (1, 2)}
            one_worker, two_workers = (
                run.seconds for run in measure_medians(runs, arguments.repeat).values()
            )
            print_row(queue, one_worker, two_workers, f"{one_worker / two_workers:.2f}×")
