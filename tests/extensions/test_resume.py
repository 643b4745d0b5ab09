import os
import random
import resource
import signal
import time

import pytest

from tests.support.project import build_crawl_command, wait_until
from tests.support.site import StubResponse, build_link_page, build_redirect, build_tree_site


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_lets_requests_finish_and_nothing_is_fetched_twice(project, serve, signal_number):
    site = serve(build_tree_site(150, delay=0.05))
    process = project.start_crawl(site.url)
    wait_until(lambda: len(site.requested_paths) > 30)
    process.send_signal(signal_number)
    assert "paused: interrupted" in project.wait_for_exit(process)
    assert len(project.read_records()) == len(site.requested_paths) < 150
    assert "Resuming" in project.crawl(site.url)
    assert sorted(site.requested_paths) == sorted(site.pages)


def test_twenty_kills_at_random_times_change_no_record(new_project, serve):
    site = serve(build_tree_site(2500, delay=0.005))
    site.pages |= {
        f"/{number}": build_redirect(f"/moved{number}") for number in range(700, 2500, 50)
    }
    uninterrupted, killed = new_project(), new_project()
    uninterrupted.crawl(site.url)
    generator = random.Random(7)
    for kill_index in range(20):
        process = killed.start_crawl(site.url)
        if kill_index < 3:
            # The first kills occur while the crawl's file is being created.
            wait_until(lambda: any(killed.directory.glob("crawls/*.sqlite")))
            time.sleep(generator.uniform(0, 0.02))
        else:
            # A run must get past its first page: one that is alone in two kills is given up.
            request_count = len(site.log) + generator.randint(20, 110)
            wait_until(lambda: len(site.log) >= request_count)  # noqa: B023
        process.kill()
        killed.wait_for_exit(process, code=-9)
    stored_count = len(killed.read_records())
    assert 0 < stored_count < 2500
    site.log.clear()
    killed.crawl(site.url)
    assert killed.read_contents() == uninterrupted.read_contents()
    assert len(site.requested_paths) == len(uninterrupted.read_records()) - stored_count


def test_a_full_disk_stops_the_crawl_and_it_can_be_resumed(project, serve):
    site = serve({"/": build_link_page(*range(60)), "*": lambda request: os.urandom(50_000).hex()})

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    output = project.run(*build_crawl_command(site.url), code=1, preexec_fn=limit_file_size)
    assert "Error: Cannot write to crawls/" in output and "the same command continues" in output
    assert "Resuming" in project.crawl(site.url)
    assert len(project.read_records()) == 61


def test_a_store_that_cannot_be_created_is_a_one_line_error(project, serve):
    site = serve({})
    project.write_file("file", "")
    line = project.run_expecting_error(
        *build_crawl_command(site.url, "-s", "CRAWLS_DIR=file/x"), code=1
    )
    assert "Cannot write to file/x" in line
    assert not site.log


def test_fresh_starts_another_crawl_and_a_name_resumes_one(project, serve):
    site = serve(build_tree_site(20))
    project.crawl(site.url, crawl="one", run_pages=5, exclude="/19", metadata="first try")
    assert "Starting" in project.crawl(site.url, exclude="/19", fresh="true")
    assert "never overwritten" in project.run_expecting_error(
        *build_crawl_command(site.url, crawl="one", fresh=1)
    )
    assert "has exclude" in project.run_expecting_error(*build_crawl_command(site.url, crawl="one"))
    project.crawl(crawl="one")
    status = project.get_status("one")
    assert (status["pages"], status["metadata"], len(status["runs"])) == (19, "first try", 2)
    site.log.clear()
    assert "already ended" in project.crawl(None, "-O", "o.jsonl", crawl="one")
    assert len(project.read_json_lines("o.jsonl")) == 19 and not site.log


def test_an_exception_in_a_pipeline_fails_only_its_page(project, serve):
    site = serve(
        {"/": build_link_page("/bad", "/dropped"), "*": StubResponse(build_link_page("/further"))}
    )
    project.write_file(
        "custom.py",
        "from scrapy.exceptions import DropItem\n"
        "class Pipeline:\n"
        "    def process_item(self, item):\n"
        "        if item.url.endswith('dropped'): raise DropItem('no')\n"
        "        return 1 / 0 if item.url.endswith('bad') else item\n",
    )
    project.expects_traceback = True
    project.crawl(site.url, "-s", 'ITEM_PIPELINES={"custom.Pipeline": 1}')
    errors = {path: item.error for path, item in project.read_records(site).items()}
    assert errors == {"/": None, "/bad": "exception", "/further": None}
