import signal
import subprocess

import pytest
from redis import Redis

from tests.support.project import build_crawl_command, wait_until
from tests.support.site import StubResponse, build_link_page, build_tree_site


def test_workers_that_start_together_share_one_crawl(backend_project, serve):
    site = serve(build_tree_site(400, delay=0.1))
    with site.hold_responses(after=60):
        workers = [backend_project.start_crawl(site.url, max_pages=301) for _ in range(3)]
        wait_until(lambda: site.max_in_flight > 16)
    outputs = [backend_project.wait_for_exit(worker) for worker in workers]
    assert sum("Starting" in output for output in outputs) == 1
    assert all("ended: page_limit" in output for output in outputs)
    assert len(site.requested_paths) == len(backend_project.read_records()) == 301
    assert sum(run["fetched"] > 0 for run in backend_project.get_status()["runs"]) > 1


def test_a_worker_joins_by_name_and_one_with_another_scope_is_rejected(new_project, serve, redis):
    site = serve(build_tree_site(300, delay=0.1))
    first, second, third = (new_project(REDIS_URL=redis.url) for _ in range(3))
    with site.hold_responses(after=60):
        first_process = first.start_crawl(site.url, crawl="shared", exclude="/299")
        wait_until(lambda: site.requested_paths)
        second_process = second.start_crawl(crawl="shared")
        assert "has depth" in third.run_expecting_error(
            *build_crawl_command(crawl="shared", depth=1)
        )
        assert "running" in third.run("status") and not list(third.directory.glob("crawls/*"))
        wait_until(lambda: site.max_in_flight > 8)
    assert "Joining" in second.wait_for_exit(second_process)
    first.wait_for_exit(first_process)
    assert (
        len(first.read_records()) + len(second.read_records()) == len(site.requested_paths) == 299
    )
    assert second.read_records()

    files = [str(project.directory / "crawls/shared.sqlite") for project in (first, second)]
    third.run("copy", "--from", *files, "--to", "crawls/shared.sqlite")
    assert (third.get_status()["pages"], third.get_status()["reason"]) == (299, "completed")
    assert Redis.from_url(redis.url).keys() == [b"crawlers:shared:ended"]
    assert "already ended" in new_project(REDIS_URL=redis.url).crawl(
        site.url, crawl="shared", exclude="/299"
    )


def test_workers_gives_one_display_one_interrupt_and_one_feed(backend_project, serve):
    site = serve(build_tree_site(600, delay=0.05))
    command = build_crawl_command(site.url, "-O", "all.jsonl", workers=2)
    with site.hold_responses(after=60):
        process = backend_project.start(*command)
        wait_until(lambda: site.max_in_flight > 8)
    process.send_signal(signal.SIGINT)
    assert backend_project.wait_for_exit(process).count("paused: interrupted") == 1
    assert len(backend_project.read_json_lines("all.jsonl")) == len(site.requested_paths) < 600
    assert backend_project.run(*command).count("completed") == 1
    assert len(backend_project.read_json_lines("all.jsonl")) == len(site.requested_paths) == 600


def test_run_pages_and_an_appended_feed_cover_all_processes(project, serve):
    site = serve(build_tree_site(100))
    for run_count in (1, 2):
        project.crawl(site.url, "-o", "runs.jsonl", workers=3, run_pages=20)
        assert (
            len(project.read_json_lines("runs.jsonl"))
            == len(site.requested_paths)
            == 20 * run_count
        )


def test_workers_stop_when_the_first_process_is_killed(project, serve):
    site = serve(build_tree_site(5000, delay=0.05))
    process = project.start_crawl(site.url, workers=2)
    wait_until(lambda: site.max_in_flight > 8)
    process.kill()
    project.wait_for_exit(process, code=-9)
    assert project.get_status()["state"] == "paused"


def test_keep_alive_waits_for_pushed_and_added_urls(new_project, serve, redis):
    project, client = new_project(REDIS_URL=redis.url), Redis.from_url(redis.url)
    first_site, second_site = serve({"/": build_link_page("/a"), "*": ""}), serve({"*": ""})
    client.lpush("site:start_urls", first_site.url, "not a url", b"\xff")
    process = project.start_crawl(keep_alive="true")
    wait_until(lambda: first_site.requested_paths == ["/", "/a"])
    client.lpush("site:start_urls", f'{{"url": "{second_site.url}/json"}}', f"{first_site.url}/a")
    project.run("queue", "add", f"{second_site.url}/added")
    wait_until(lambda: len(first_site.requested_paths) + len(second_site.requested_paths) == 5)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    process.terminate()
    assert project.wait_for_exit(process).count("is not a URL") == 2
    assert (first_site.repeated_paths, sorted(second_site.requested_paths)) == (
        ["/a"],
        ["/added", "/json"],
    )
    assert not client.exists("site:start_urls")


@pytest.mark.parametrize("backend_project", ["files", "redis", "mongo"], indirect=True)
def test_the_queue_command_lists_clears_retries_and_adds_urls(backend_project, serve):
    site = serve({"/": build_link_page("/gone", "/lost", "/denied", "/x1", "/x2", "/y"), "/y": ""})
    site.pages["/denied"] = StubResponse(status=403)
    backend_project.crawl(site.url, crawl="one", run_pages=4)
    listing = backend_project.run("queue", "list")
    assert "Waiting: 3" in listing and "Failed: 3" in listing and "/denied  403" in listing
    assert "Cleared 2 URLs" in backend_project.run("queue", "clear", "/x", stdin_text="y\n")
    assert "queue clear" in backend_project.run("why", "/x1")
    assert "completed" in backend_project.crawl(crawl="one")

    site.log.clear()
    site.pages |= {"*": build_link_page("/", "/x1", "/new"), "/denied": ""}
    assert "Queued 1 failed" in backend_project.run("queue", "retry", "--error", "403")
    assert "Queued 1 failed" in backend_project.run("queue", "retry", "gone", "--error", "4xx")
    backend_project.run("queue", "add", "/added")
    assert "completed" in backend_project.crawl(crawl="one")
    assert sorted(site.requested_paths) == ["/added", "/denied", "/gone", "/new"]
    assert [url for url, item in backend_project.read_records(site).items() if item.failed] == [
        "/lost"
    ]

    backend_project.run("delete", "--crawl", "one", "--yes")
    assert "No crawls" in backend_project.run("status")


def test_retrying_a_crawl_that_reached_its_limit_fetches_no_new_page(project, serve):
    site = serve({"/": build_link_page("/gone", "/a", "/b")})
    project.crawl(site.url, crawl="one", max_pages=2)
    project.run("queue", "retry")
    assert "ended: page_limit" in project.crawl(crawl="one")
    assert site.requested_paths == ["/", "/gone", "/gone"]
