import gzip

import pytest
from redis import Redis

from tests.support.site import StubResponse, build_link_page, build_sitemap, build_text_response


@pytest.fixture
def site(serve):
    site = serve({"/": build_link_page("/a"), "/a": build_link_page("/deep"), "*": ""})
    url = site.url
    parts = ("/index", "/zipped", "/list", "/empty", "/gone")
    index = "".join(f"<sitemap><loc>{url}{part}</loc></sitemap>" for part in parts)
    site.pages |= {
        "/robots.txt": build_text_response(f"Sitemap: {url}/index"),
        "/index": StubResponse(f"<sitemapindex>{index}</sitemapindex>", type="text/xml"),
        "/zipped": StubResponse(
            gzip.compress(build_sitemap(f"{url}/z").encode()), type="application/gzip"
        ),
        "/list": build_text_response(f"{url}/listed\nhttp://elsewhere.localhost/\n"),
        "/gone": StubResponse(status=404),
        "/sitemap.xml": "\n<?xml version='1.0'?>" + build_sitemap(f"{url}/deep"),
    }
    return site


def test_sitemaps_are_found_and_read_once(backend_project, site):
    output = backend_project.crawl(site.url, "-O", "out.jsonl")
    rows = {
        row["url"].removeprefix(site.url): row
        for row in backend_project.read_json_lines("out.jsonl")
    }
    assert {path: (row["depth"], row["in_sitemap"]) for path, row in rows.items()} == {
        "/": (0, False),
        "/a": (1, False),
        "/deep": (2, True),
        "/z": (1, True),
        "/listed": (1, True),
    }
    assert rows["/z"]["lastmod"] == "2026-01-02" and not site.repeated_paths
    assert "/gone could not be read: status 404" in output
    assert backend_project.get_status()["skipped"] == {"off_site": 1}


@pytest.mark.parametrize(
    ("start", "arguments", "pages"),
    [
        ("/", {"sitemaps": "off"}, "/ /a /deep"),
        ("/", {"depth": 1}, "/ /a"),
        ("/", {"sitemaps": "only"}, "/ /deep /listed /z"),
        ("/index", {"depth": 0}, "/index /listed /z"),
        ("/zipped", {"follow": "false"}, "/z /zipped"),
        ("/sitemap.xml", {}, "/deep /sitemap.xml"),
    ],
)
def test_modes_and_a_sitemap_as_the_start(project, site, start, arguments, pages):
    project.crawl(site.url + start, **arguments)
    assert sorted(project.read_records(site)) == pages.split() and not site.repeated_paths


def test_a_missing_sitemap_is_not_a_failure(project, serve):
    site = serve({"/": build_link_page("/a"), "/a": ""})
    assert "sitemap" not in project.crawl(site.url).partition("Data:")[0]
    assert len(site.get_request_times("/sitemap.xml")) == 1 and project.get_status()["failed"] == 0


def test_listed_pages_are_requeued_when_the_queue_is_lost(new_project, serve, redis):
    site, project = serve({"*": ""}), new_project(REDIS_URL=redis.url)
    site.pages["/sitemap.xml"] = build_sitemap(*(f"{site.url}/{index}" for index in range(5000)))
    project.crawl(site.url, run_pages=5)
    Redis.from_url(redis.url).flushall()
    project.crawl(site.url, run_pages=5)
    assert (
        project.get_status()["waiting"] == 5001 - 10
        and len(site.get_request_times("/sitemap.xml")) == 1
    )


def test_a_malformed_sitemap_is_read_and_named_in_the_summary(project, serve):
    site = serve({"*": ""})
    body = build_sitemap(f"{site.url}/a&nbsp;", f"{site.url}/b?a=1&amp;b=2")
    site.pages["/sitemap.xml"] = StubResponse(body, type="text/xml")
    output = project.crawl(site.url)
    assert sorted(site.requested_paths) == ["/", "/a", "/b?a=1&b=2"]
    assert any("/sitemap.xml" in line and "nbsp" in line for line in output.splitlines())
