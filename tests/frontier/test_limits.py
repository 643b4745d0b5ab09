import pytest

from tests.support.site import StubResponse, build_link_page, build_tree_site


@pytest.mark.parametrize("limit", [1, 37])
def test_max_pages_is_exact(project, serve, limit):
    site = serve(build_tree_site(300, width=20))
    output = project.crawl(site.url, max_pages=limit, concurrency=32)
    assert len(site.requested_paths) == len(project.read_records()) == limit
    assert "ended: page_limit" in output
    assert project.get_status()["skipped"]["page_limit"] > 0


def test_a_limit_that_the_site_just_fits_is_not_the_reason(project, serve):
    assert "ended: completed" in project.crawl(serve(build_tree_site(9)).url, max_pages=9)


def test_depth_does_not_depend_on_the_order_of_responses(project, serve):
    site = serve(
        {
            "/": build_link_page("/slow", "/fast"),
            "/fast": build_link_page("/mid"),
            "/mid": build_link_page("/x"),
        }
    )
    site.pages |= {
        "/slow": StubResponse(build_link_page("/x"), delay=2.5),
        "/x": build_link_page("/y"),
        "/y": build_link_page("/z"),
    }
    project.crawl(site.url, depth=3)
    depths = {path: item.depth for path, item in project.read_records(site).items()}
    assert depths == {"/": 0, "/slow": 1, "/fast": 1, "/mid": 2, "/x": 2, "/y": 3}


def test_run_pages_pauses_and_the_feed_holds_the_whole_crawl(project, serve):
    site = serve(build_tree_site(50))
    for total in (20, 40):
        assert "paused: page_limit" in project.crawl(site.url, "-O", "o.jsonl", run_pages=20)
        assert len(site.requested_paths) == len(project.read_json_lines("o.jsonl")) == total
    output = project.crawl(site.url, "-O", "o.jsonl", run_pages=20)
    assert "Resuming" in output and "ended: completed" in output
    assert len(site.requested_paths) == len(project.read_json_lines("o.jsonl")) == 50


def test_max_pages_holds_over_runs(project, serve):
    site = serve(build_tree_site(100))
    project.crawl(site.url, max_pages=25, run_pages=20)
    assert "ended: page_limit" in project.crawl(site.url, max_pages=25, run_pages=20)
    assert len(site.requested_paths) == 25


@pytest.mark.parametrize(("argument", "state"), [("run_time", "paused"), ("max_time", "ended")])
def test_time_limits(project, serve, argument, state):
    site = serve(build_tree_site(2000, delay=0.1))
    project.crawl(site.url, **{argument: "1s"})
    status = project.get_status()
    assert (status["state"], status["reason"]) == (state, "time_limit")
    assert status["pages"] == len(site.requested_paths) < 200


def test_concurrency_is_used_and_not_exceeded(project, serve):
    site = serve(build_tree_site(40, width=39, delay=0.1))
    project.crawl(site.url, concurrency=5)
    assert site.max_in_flight == 5


def test_timeout_and_max_size_are_recorded(project, serve):
    site = serve(
        {"/": build_link_page("/slow", "/big"), "/slow": StubResponse(delay=30), "/big": "x" * 5001}
    )
    project.crawl(site.url, timeout=1, max_size="5KB")
    records = project.read_records(site)
    assert (records["/slow"].status, records["/slow"].error) == (None, "timeout")
    assert (records["/big"].status, records["/big"].error) == (200, "too_large")
