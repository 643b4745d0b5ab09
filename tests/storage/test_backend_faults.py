"""Redis and MongoDB servers that are unreachable, restart or lose data."""

import signal
import socket
import time

import pytest
from redis import Redis

from tests.support.project import build_crawl_command, wait_until
from tests.support.servers import find_free_port, run_mongo_server, run_redis_server
from tests.support.site import build_tree_site


@pytest.mark.parametrize("is_listening", [False, True])
@pytest.mark.parametrize(("name", "scheme"), [("REDIS_URL", "redis"), ("MONGO_URI", "mongodb")])
def test_an_unreachable_server_prints_one_error_line_without_the_password(
    new_project, name, scheme, is_listening
):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if is_listening else find_free_port()
        project = new_project(**{name: f"{scheme}://me:hunter2@127.0.0.1:{port}"})
        line = project.run_expecting_error(*build_crawl_command("127.0.0.1:1"), code=1)
    assert "Cannot reach" in line and str(port) in line and "hunter2" not in line


@pytest.mark.parametrize(("name", "scheme"), [("REDIS_URL", "redis"), ("MONGO_URI", "mongodb")])
def test_an_invalid_url_error_omits_the_password(new_project, name, scheme):
    line = new_project(**{name: f"{scheme}://me:hunter/2@127.0.0.1:1"}).run_expecting_error(
        "status"
    )
    assert "not valid" in line and "hunter" not in line


def test_a_wrong_password_is_reported_as_a_login_failure(new_project, mongo):
    with run_redis_server("--requirepass", "right") as redis:
        for name, url in (("REDIS_URL", redis.url), ("MONGO_URI", mongo.url)):
            project = new_project(**{name: url.replace("//", "//default:hunter2@")})
            assert "refused the login" in project.run_expecting_error("status", code=1)


@pytest.mark.parametrize("loss", ["all data", "the last writes"])
def test_nodes_lose_no_page_when_redis_loses_data(new_project, serve, loss):
    site = serve(build_tree_site(1200, delay=0.03))
    with run_redis_server("--appendonly", "no") as redis:
        nodes = [new_project(REDIS_URL=redis.url) for _ in range(2)]
        workers = [node.start_crawl(site.url, crawl="one") for node in nodes]
        wait_until(lambda: site.max_in_flight > 8 and len(site.log) > 100)
        if loss != "all data":
            Redis.from_url(redis.url).save()
        request_count = len(site.log) + 200
        wait_until(lambda: len(site.log) > request_count)
        redis.stop(signal.SIGKILL)
        time.sleep(1)
        redis.start()
        for node, worker in zip(nodes, workers, strict=True):
            output = node.wait_for_exit(worker)
            assert "Waiting for it" in output and "completed" in output
        assert (
            nodes[0].read_records(site).keys() | nodes[1].read_records(site).keys()
            == site.pages.keys()
        )


def test_a_paused_crawl_resumes_with_an_empty_redis_or_without_redis(new_project, serve, redis):
    site, project = serve(build_tree_site(100)), new_project(REDIS_URL=redis.url)
    project.crawl(site.url, run_pages=20)
    Redis.from_url(redis.url).flushall()
    project.crawl(site.url, run_pages=20)
    for url in ("", redis.url, ""):
        project.environment["REDIS_URL"] = url
        output = project.crawl(site.url, run_pages=20)
    assert "completed" in output and sorted(site.requested_paths) == sorted(site.pages)


def test_a_signal_ends_the_wait_for_a_server(new_project, serve, redis):
    site, project = serve(build_tree_site(300, delay=0.05)), new_project(REDIS_URL=redis.url)
    worker = project.start_crawl(site.url)
    wait_until(lambda: len(site.log) > 20)
    redis.stop()
    worker.terminate()
    assert "Error: Cannot reach Redis" in project.wait_for_exit(worker, code=1)


def test_a_crawl_completes_after_a_worker_kill_and_restarts_of_both_servers(
    new_project, serve, redis
):
    site, baseline = serve(build_tree_site(10_000)), new_project()
    baseline.crawl(site.url)
    site.log.clear()
    with run_mongo_server() as mongo:
        project = new_project(REDIS_URL=redis.url, MONGO_URI=mongo.url)
        workers = [project.start_crawl(site.url) for _ in range(3)]
        wait_until(lambda: len(site.log) > 1500, 120)
        workers.pop().kill()
        for server, request_count in ((redis, 4000), (mongo, 7000)):
            wait_until(lambda: len(site.log) > request_count, 120)  # noqa: B023
            server.stop(signal.SIGKILL)
            server.start()
        assert all("completed" in project.wait_for_exit(worker) for worker in workers)
        is_equal = project.read_contents() == baseline.read_contents()
    assert is_equal
