"""False positives and false negatives in the detection of secrets, redirects and traps."""

import uuid

from tests.support.project import build_crawl_command
from tests.support.site import StubResponse, build_link_page, build_redirect, build_text_response


def test_ids_in_cookies_and_names_in_headers_lose_no_pages(project, serve):
    paths = [f"/item?id={uuid.UUID(int=7**45 + index)}" for index in range(4)] + [
        "/list?org=acme-corp"
    ]
    pages = {
        path: StubResponse(
            build_link_page(target, title="acme-corp"), headers={"Set-Cookie": f"next={target[9:]}"}
        )
        for path, target in zip(["/", *paths], [*paths, "/"], strict=True)
    }
    site = serve(pages)
    project.crawl(site.url, headers="X-Tenant: acme-corp")
    assert {
        path: record.title for path, record in project.read_records(site).items()
    } == dict.fromkeys(pages, "acme-corp")


def test_a_secret_in_a_path_does_not_reach_another_site(project, serve):
    other_site = serve({})
    site = serve({"*": build_link_page(f"{other_site.url}/share/QueryKey991")})
    project.crawl(site.url, "-O", "out.json", query="key=QueryKey991", external="check")
    assert other_site.requested_paths and "QueryKey991" not in str(other_site.requested_paths)
    assert "QueryKey991" not in (project.directory / "out.json").read_text()


def test_a_resumed_crawl_does_not_drop_its_proxy_silently(project, serve):
    site = serve({"/1": "Direct"})
    proxy = serve({site.url + "/": build_link_page("/1")})
    project.crawl(site.url, proxy=proxy.url, run_pages=1)
    assert "proxy" in project.run_expecting_error(*build_crawl_command(site.url))
    assert site.log == []
    project.crawl(site.url, proxy="none")
    assert site.requested_paths == ["/1"]


def test_a_timeout_is_no_redirect_and_a_refresh_header_is(project, serve):
    other_site = serve({})
    site = serve(
        {
            "/": f'<meta http-equiv=refresh content="1800;url={other_site.url}">',
            "/out": build_redirect("/logout"),
            "/header": StubResponse(headers={"Refresh": "0; url=/target"}),
        }
    )
    project.crawl(" ".join(site.url + path for path in site.pages), token="Token-12345678")
    # With credentials, a redirect's target is also requested once to look for a login form.
    expected = ["/", "/header", "/out", "/target", "/target"]
    assert (sorted(site.requested_paths), other_site.log) == (expected, [])


def test_daily_pages_of_small_numbers_are_no_calendar(project, serve):
    days = [f"/draw?d=2020-{month:02}-{day:02}" for month in range(1, 11) for day in range(1, 29)]
    pages = {
        path: f"<p>Winning numbers: {index % 20 + 30} {index // 20 + 32}</p>"
        + build_link_page(target)
        for index, (path, target) in enumerate(zip(days, [*days[1:], days[0]], strict=True))
    }
    site = serve(pages)
    project.crawl(site.url + days[0])
    assert len(project.read_records(site)) == len(days)


def test_an_endless_crawl_delay_ends_the_crawl(project, serve):
    site = serve({"/robots.txt": build_text_response("User-agent: *\nCrawl-delay: 86400")})
    assert "Crawl-delay: 86400" in project.crawl(site.url, code=1)


def test_an_appended_feed_has_each_row_once_and_one_header_row(project, serve):
    site = serve({"/": build_link_page("/1"), "/1": "One"})
    project.crawl(site.url, "-o", "out.csv", run_pages=1)
    project.crawl(site.url, "-o", "out.csv")
    rows = (project.directory / "out.csv").read_text().splitlines()
    assert [row.partition(",")[0] for row in rows] == ["url", site.url + "/", site.url + "/1"]
    assert "not a URL" in project.run_expecting_error("why", "http://[x")
