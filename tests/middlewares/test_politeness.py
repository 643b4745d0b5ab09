from itertools import pairwise

import pytest

from tests.support.project import wait_until
from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_rate_limited_site,
    build_redirect,
    build_text_response,
    build_tree_site,
    respond_in_sequence,
)


def build_retry_after(seconds, status=429):
    return StubResponse(status=status, headers={"Retry-After": seconds})


@pytest.mark.parametrize("arguments", [{"delay": 0.2}, {"rate": 300}, {}])
def test_the_time_between_requests_holds_over_workers(project, serve, arguments):
    site = serve(build_tree_site(14, width=20))
    if not arguments:
        site.pages["/robots.txt"] = build_text_response("User-agent: *\nCrawl-delay: 0.2")
    project.crawl(site.url, workers=2, concurrency=1, **arguments)
    times = [request.at for request in site.log if request.path != "/robots.txt"]
    assert len(times) == 15 and times[-1] - times[0] > 13 * 0.2


def test_retry_after_pauses_one_host_for_all_workers(new_project, serve, redis):
    paused, other = serve(build_tree_site(200, delay=0.05)), serve(build_tree_site(400, delay=0.05))
    page = paused.pages["/150"]
    paused.pages["/150"] = respond_in_sequence(build_retry_after(3, 503), page)
    project = new_project(REDIS_URL=redis.url)
    project.crawl(f"{paused.url} {other.url}", workers=2, concurrency=2)
    paused_at = paused.get_request_times("/150")[0]
    assert not [
        sent_at for sent_at in paused.get_request_times() if paused_at + 1 < sent_at < paused_at + 3
    ]
    assert [
        sent_at for sent_at in other.get_request_times() if paused_at + 1 < sent_at < paused_at + 3
    ]
    assert project.get_status()["statuses"] == {"200": 600}


@pytest.mark.parametrize("headers", [{}, {"Retry-After": 1}])
def test_a_rate_limit_fails_no_page(project, serve, headers):
    site = serve(build_rate_limited_site(build_tree_site(150), 40, **headers))
    project.crawl(site.url)
    assert project.get_status()["statuses"] == {"200": 150}
    assert len(site.log) < 150 + 40


def test_a_host_that_asks_for_a_day_pauses_the_run(project, serve):
    site = serve({"/": build_link_page(*range(30)), "*": build_retry_after(86_400)})
    site.pages |= {"/robots.txt": build_text_response(""), "/sitemap.xml": StubResponse(status=404)}
    for _ in range(2):
        assert "asks for a pause of 86," in project.crawl(site.url, concurrency=1, code=1)
        assert len(site.requested_paths) == 2
    status = project.get_status()
    assert (status["reason"], status["failed"], status["skipped"]) == ("host_unavailable", 0, {})
    assert status["waiting"] >= 30


def test_what_is_retried_and_what_is_recorded(project, serve):
    site = serve(
        {
            "/500": StubResponse(status=500),
            "/408": respond_in_sequence(StubResponse(status=408), ""),
        }
    )
    site.pages |= {
        "/cut": respond_in_sequence(RawResponse(), RawResponse(), ""),
        "/slow": StubResponse(delay=9),
    }
    site.pages |= {
        "/limited": respond_in_sequence(*[build_retry_after(0)] * 5, ""),
        "/": build_link_page(*site.pages, "/limited", "/404"),
    }
    project.crawl(site.url, timeout=1, retry_delay=0.2, throttle="fixed")
    records = project.read_records(site)
    assert {
        path: (item.status, item.error, item.tries)
        for path, item in records.items()
        if path != "/cut"
    } == {
        "/": (200, None, 1),
        "/404": (404, None, 1),
        "/500": (500, None, 4),
        "/408": (200, None, 2),
        "/slow": (None, "timeout", 4),
        "/limited": (200, None, 6),
    }
    assert records["/cut"].status == 200
    first, second, _ = (
        after - before for before, after in pairwise(site.get_request_times("/500"))
    )
    assert first >= 0.2 and second >= 0.4


def test_a_waiting_retry_holds_no_slot_and_survives_a_kill(project, serve):
    site = serve(
        {"/": build_link_page("/bad", "/next"), "/bad": StubResponse(status=500), "/next": ""}
    )
    arguments = {"concurrency": 1, "retry_delay": 3, "retries": 1}
    process = project.start_crawl(site.url, **arguments)
    wait_until(lambda: "/next" in site.requested_paths and "/next" in project.read_records(site))
    process.kill()
    project.crawl(site.url, **arguments)
    assert site.requested_paths[:4] == ["/", "/bad", "/next", "/bad"]
    assert project.read_records(site)["/bad"].tries == site.requested_paths.count("/bad") == 3


def test_robots_txt_and_why(project, serve):
    site = serve(
        {
            "/": build_link_page("/private/a", "/open"),
            "/open": "",
            "/robots.txt": build_redirect("/rules"),
        }
    )
    site.pages["/rules"] = build_text_response("User-agent: crawlers\nDisallow: /private")
    assert "1  robots" in project.crawl(site.url, max_pages=2)
    assert site.requested_paths == ["/rules", "/", "/open"]
    project.crawl(site.url)
    assert "(Disallow: /private)" in project.run("why", "/private/a")
    project.crawl(site.url, robots="false")
    assert "/private/a" in site.requested_paths


@pytest.mark.parametrize("response", [StubResponse(status=503), RawResponse()])
def test_an_unreadable_robots_txt_forbids_all_until_retried(project, serve, response):
    site = serve({"/robots.txt": response, "/": ""})
    output = project.crawl(site.url, crawl="one", retry_delay=0.01, code=1)
    assert "robots.txt could not be read" in output
    assert len(site.log) >= 3 and not site.requested_paths
    del site.pages["/robots.txt"]
    project.run("queue", "retry")
    project.crawl(crawl="one")
    assert site.requested_paths == ["/"]


def test_a_resumed_crawl_keeps_the_rules_when_robots_txt_fails(project, serve):
    site = serve(
        build_tree_site(10) | {"/robots.txt": build_text_response("User-agent: *\nDisallow: /9")}
    )
    project.crawl(site.url, run_pages=2)
    site.pages["/robots.txt"] = StubResponse(status=500)
    project.crawl(site.url, retry_delay=0.01)
    assert project.get_status()["skipped"] == {"robots": 1} and len(set(site.requested_paths)) == 9


def test_noindex_and_nofollow(project, serve):
    site = serve({"*": ""})
    site.pages |= {
        "/noindex": "<meta name=ROBOTS content=noindex>" + build_link_page("/a", "/both"),
        "/nofollow": "<meta name=crawlers content=nofollow>" + build_link_page("/no1"),
        "/header": StubResponse(build_link_page("/no2"), headers={"X-Robots-Tag": "none"}),
        "/other": "<meta name=otherbot content=none>" + build_link_page("/b"),
    }
    site.pages["/"] = "<a rel='ugc nofollow' href=/no3>x</a><a rel=nofollow href=/both>x</a>"
    site.pages["/"] += build_link_page("/noindex", "/nofollow", "/header", "/other")
    project.crawl(site.url)
    records = project.read_records(site)
    assert {path for path, item in records.items() if item.noindex} == {"/noindex", "/header"}
    assert {"/a", "/b", "/both"} < records.keys() and len(site.requested_paths) == 8
    assert project.get_status()["skipped"] == {"nofollow": 3}
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /b"
    project.crawl(site.url, follow_nofollow="true")
    assert {"/no1", "/no2", "/no3"} < project.read_records(site).keys()
    assert project.get_status()["skipped"] == {"robots": 2}


def test_external_checks_tell_broken_from_unchecked(project, serve):
    statuses = (200, 404, 410, 401, 403, 500)
    other = serve(
        {f"/{status}": StubResponse(status=status, delay=0.05) for status in statuses}
        | {"/slow": StubResponse(delay=9)}
    )
    site = serve({"/": build_link_page(*(other.url + path for path in other.pages))})
    output = project.crawl(site.url, external="check", timeout=1)
    assert "External links: 1 ok, 2 broken, 4 could not be checked" in output
    assert project.read_records(other)["/410"].link_status == "broken"
    assert not other.repeated_paths and other.max_in_flight == 2


def test_user_agents_rotate(project, serve):
    site = serve(build_tree_site(4))
    project.crawl(site.url, user_agent='["One Bot/1", "Two/2"]')
    assert {request.headers["User-Agent"] for request in site.log} == {"One Bot/1", "Two/2"}
