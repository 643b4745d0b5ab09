from tests.support.site import StubResponse, build_link_page, build_redirect


def test_the_site_that_a_start_url_redirects_to_is_crawled(project, serve):
    target_site = serve({"/": build_link_page("/a"), "/a": ""})
    output = project.crawl(serve({"/": build_redirect(target_site.url, 301)}).url)
    assert target_site.requested_paths == ["/", "/a"]
    assert f"redirects to {target_site.url}/, so that site was crawled" in output


def test_a_page_that_redirects_to_another_site_is_only_recorded(project, serve):
    other = serve({})
    site = serve({"/": build_link_page("/out"), "/out": build_redirect(other.url)})
    project.crawl(site.url)
    assert project.read_records(site)["/out"].redirect_to == f"{other.url}/"
    assert not other.log


def test_a_redirect_to_itself_that_sets_a_cookie_is_followed(project, serve):
    def require_cookie(request):
        if request.headers["Cookie"] == "pass=1":
            return build_link_page("/inside")
        return build_redirect("/a", **{"Set-Cookie": "pass=1"})

    site = serve({"/": build_link_page("/a"), "/a": require_cookie, "/inside": ""})
    project.crawl(site.url)
    assert [item.status for item in project.read_records().values()] == [200, 200, 200]


def test_a_loop_is_one_error_that_names_it(project, serve):
    site = serve(
        {"/": build_link_page("/a", "/b"), "/a": build_redirect("/b"), "/b": build_redirect("/a")}
    )
    project.crawl(site.url)
    (failed_item,) = [item for item in project.read_records().values() if item.error]
    assert failed_item.error == "redirect_loop"
    assert failed_item.error_detail.replace(site.url, "") == "/a -> /b -> /a"
    assert not site.repeated_paths


def test_an_endless_chain_ends_at_the_hop_limit(project, serve):
    site = serve(
        {
            "/": build_link_page("/0"),
            "*": lambda request: build_redirect(f"/{int(request.path[1:]) + 1}"),
        }
    )
    site.pages |= dict.fromkeys(("/robots.txt", "/sitemap.xml"), StubResponse(status=404))
    project.crawl(site.url)
    assert project.read_records(site)["/20"].error == "too_many_redirects"
    assert len(site.requested_paths) == 22


def test_a_redirect_to_a_url_with_the_same_fingerprint_is_followed(project, serve):
    site = serve({"/": build_link_page("/a?utm_source=x"), "/a?utm_source=x": build_redirect("/a")})
    site.pages |= {"/a": build_link_page("/b"), "/b": ""}
    project.crawl(site.url)
    assert [item.status for item in project.read_records().values()] == [200, 302, 200, 200]


def test_meta_refresh_is_a_redirect_unless_in_noscript(project, serve):
    refresh = '<meta http-equiv=refresh content="0; url={}">'.format
    site = serve({"/": build_link_page("/r", "/n"), "/r": refresh("/to"), "/to": ""})
    site.pages["/n"] = f"<noscript>{refresh('/no-js')}</noscript>"
    project.crawl(site.url)
    records = project.read_records(site)
    assert (records["/r"].redirect_to, records["/to"].depth) == (f"{site.url}/to", 1)
    assert records["/n"].redirect_to is None
    assert "/no-js" not in site.requested_paths
