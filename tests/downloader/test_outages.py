"""A failing host costs no page, and a failing page does not stall the crawl."""

import time

import pytest

from tests.support.project import wait_until
from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_script_response,
    build_sitemap,
    build_text_response,
    build_tree_site,
    respond_in_sequence,
)


class OutageSimulator:
    """Serves `pages`, or `failure` while it is active. Static paths are always served."""

    def __init__(self, pages, failure=None, static_paths=("/robots.txt",)):
        self.pages, self.static_paths = pages, static_paths
        self.failure = StubResponse(status=502) if failure is None else failure
        self.ends_at = 0

    def start(self, duration):
        self.ends_at = time.monotonic() + duration

    def start_at(self, path, duration):
        """Start when `path` is requested for the first time."""
        page = self.pages[path]

        def handle_request(request):
            self.pages[path] = page
            self.start(duration)
            return self.failure

        self.pages[path] = handle_request

    def __call__(self, request):
        if request.at < self.ends_at and request.path not in self.static_paths:
            return self.failure
        page = self.pages.get(request.path, StubResponse(status=404))
        return page(request) if callable(page) else page


@pytest.mark.parametrize(
    ("failure", "arguments"),
    [
        (StubResponse(status=502), {}),
        (StubResponse(status=500), {"retries": 0}),
        (StubResponse(status=503, headers={"Retry-After": 0}), {"retry_delay": 0.05}),
        (RawResponse(), {"workers": 2}),
    ],
    ids=["502", "no retries", "retry-after", "dropped connections"],
)
def test_an_outage_costs_no_page(project, serve, failure, arguments):
    outage = OutageSimulator(build_tree_site(200), failure)
    outage.start_at("/14", duration=4)
    site = serve({"*": outage})
    output = project.crawl(site.url, max_delay=0.2, **arguments)
    assert "Crawl ended: completed" in output
    assert project.get_status()["statuses"] == {"200": 200}


def test_few_requests_are_sent_during_an_outage(project, serve):
    outage = OutageSimulator(
        {"/": build_link_page(*range(300))} | {f"/{index}": "" for index in range(300)}
    )
    outage.start_at("/5", duration=4)
    site = serve({"*": outage})
    assert "is unavailable (status 502)" in project.crawl(site.url)
    assert len(project.read_records()) == 301 and len(site.requested_paths) < 301 + 60


def test_refused_connections_while_one_url_waits(project, serve):
    pages = {
        "/": StubResponse(build_link_page("/1"), headers={"Connection": "close"}),
        "/1": build_link_page("/2"),
        "/2": "",
    }
    site = serve(pages)
    process = project.start_crawl(site.url, sitemaps="off", delay=1)
    wait_until(lambda: site.requested_paths)
    site.stop()
    time.sleep(5)
    serve(pages, port=site.server_port)
    project.wait_for_exit(process)
    records = project.read_records(site)
    assert {path: record.status for path, record in records.items()} == dict.fromkeys(pages, 200)
    assert records["/1"].tries == 1


@pytest.mark.parametrize("backend_project", ["files", "redis"], indirect=True)
def test_past_the_limit_the_run_pauses_and_other_hosts_finish(backend_project, serve):
    outage = OutageSimulator(build_tree_site(60))
    outage.start_at("/14", duration=999)
    site, other = serve({"*": outage}), serve(build_tree_site(60, delay=0.01))
    arguments = {"url": f"{site.url} {other.url}", "max_delay": 1, "workers": 2}
    output = backend_project.crawl(**arguments, code=1)
    assert "Crawl paused: host_unavailable" in output and "status 502" in output
    status = backend_project.get_status()
    assert (status["state"], status["reason"], status["failed"]) == (
        "paused",
        "host_unavailable",
        0,
    )
    assert sorted(other.requested_paths) == sorted(other.pages)
    outage.start(duration=4)
    backend_project.crawl(**arguments)
    assert backend_project.get_status()["statuses"] == {"200": 120}


def test_a_list_of_urls_is_resumed_during_an_outage(project, serve):
    outage = OutageSimulator({f"/{index}": "" for index in range(20)}, static_paths=())
    site = serve({"*": outage})
    project.crawl(site.url + "/{0..19}", run_pages=2, robots="false")
    outage.start(duration=5)
    project.crawl(site.url + "/{0..19}", robots="false")
    assert project.get_status()["statuses"] == {"200": 20}


def test_a_machine_that_joins_during_an_outage_waits_for_robots_txt(new_project, serve, redis):
    outage = OutageSimulator(
        build_tree_site(20) | {"/robots.txt": build_text_response("User-agent: *\nDisallow: /19")},
        None,
        (),
    )
    site = serve({"*": outage})
    first, second = (new_project(REDIS_URL=redis.url) for _ in range(2))
    first.crawl(site.url, crawl="shared", run_pages=2)
    outage.start(duration=5)
    second.crawl(crawl="shared")
    assert len(first.read_records() | second.read_records()) == 19
    assert second.get_status()["skipped"] == {"robots": 1}


def test_failing_pages_do_not_stall_the_crawl_and_get_a_last_try(project, serve):
    pages = build_tree_site(40, delay=0.1) | {
        f"/broken{index}": StubResponse(status=500) for index in range(12)
    }
    pages["/recovers"] = respond_in_sequence(
        *[StubResponse(status=502)] * 3, build_link_page("/hidden")
    )
    site = serve(pages | {"/": build_link_page(*pages), "/hidden": ""})
    output = project.crawl(site.url, retry_delay=0.01)
    assert "is unavailable" not in output and "12 URLs failed on every try" in output
    records = project.read_records(site)
    assert records["/hidden"].status == 200
    assert records["/broken0"].tries == records["/recovers"].tries == 4
    first_requests = [site.get_request_times(path)[0] for path in pages]
    assert site.get_request_times("/recovers")[-1] > max(first_requests)


def test_an_outage_behind_a_cache_that_serves_earlier_pages_costs_no_page(project, serve):
    outage = OutageSimulator(build_tree_site(100))
    outage.start_at("/9", duration=6)
    cached_paths = set()

    def respond_with_cache(request):
        response = outage.pages[request.path] if request.path in cached_paths else outage(request)
        if response.status == 200:
            cached_paths.add(request.path)
        return response

    site = serve({"*": respond_with_cache})
    assert "partial outage" in project.crawl(site.url, retry_delay=0.1)
    assert project.get_status()["statuses"] == {"200": 100}


def test_a_section_that_always_gives_502_delays_the_end_only_once(project, serve):
    pages = {f"/api/{index}": StubResponse(status=502) for index in range(12)}
    site = serve(pages | {"/": build_link_page(*pages)})
    output = project.crawl(site.url, max_delay=1, retry_delay=0.01)
    assert output.count("partial outage") == 1 and "Crawl ended: completed" in output
    assert project.get_status()["statuses"] == {"200": 1, "502": 12}


def test_one_of_two_sites_is_down_at_the_start(project, serve):
    outage = OutageSimulator(build_tree_site(10), static_paths=())
    site, other = serve({"*": outage}), serve(build_tree_site(10))
    outage.start(duration=7)
    project.crawl(f"{site.url} {other.url}", retry_delay=0.1)
    assert project.get_status()["statuses"] == {"200": 20}


def test_a_page_that_takes_its_host_down_is_given_up(project, serve):
    outage = OutageSimulator({"/": build_link_page("/crash", "/other"), "/other": ""})
    outage.pages["/crash"] = lambda _: outage.start(duration=0.3) or outage.failure
    site = serve({"*": outage})
    project.crawl(site.url, retries=0)
    assert project.get_status()["statuses"] == {"200": 2, "502": 1}


def test_a_page_is_not_rendered_without_its_data_during_an_outage(project, serve):
    app = "fetch('/data').then(r => r.text()).then(html => document.body.innerHTML = html)"
    outage = OutageSimulator({"/": "<h1>Home</h1>" + build_link_page("/app"), "/found": ""})
    outage.pages |= {"/app": "<script src=/app.js></script>", "/app.js": build_script_response(app)}
    outage.pages["/data"] = build_link_page("/found")
    outage.start_at("/data", duration=5)
    site = serve({"*": outage})
    project.crawl(site.url)
    assert "/found" in project.read_records(site)


def test_a_failing_sitemap_is_named(project, serve):
    site = serve({"/": "", "/sitemap.xml": StubResponse(status=502)})
    output = project.crawl(site.url, retry_delay=0.01)
    assert f"The sitemap {site.url}/sitemap.xml could not be read: status 502" in output
    site.pages["/sitemap.xml"] = respond_in_sequence(
        *[StubResponse(status=502)] * 3, build_sitemap(site.url + "/listed")
    )
    project.crawl(site.url, retry_delay=0.01)
    assert "/listed" in site.requested_paths
