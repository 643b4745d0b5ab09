"""Credentials, certificates and private addresses, in whole crawls."""

from base64 import b64encode

from crawlers.storage.store import WITH_BODY
from tests.support.project import build_crawl_command
from tests.support.site import StubResponse, build_link_page, build_redirect

SECRETS = {
    "auth": "me:pass-SECRET1",
    "headers": "X-Key: key-SECRET2",
    "cookies": "given=cookie-SECRET3",
    "query": "key=query-SECRET4",
}


def test_credentials_are_sent_only_to_the_site_and_are_never_stored(project, serve):
    other_site = serve({"*": ""})

    def echo_headers(request):
        path = request.path.partition("?")[0]
        if path == "/away":
            return build_redirect(f"{other_site.url}/landed?key=query-SECRET4")
        page = build_link_page(
            "/a?key=query-SECRET4", "/away", "/logout", f"{other_site.url}/linked"
        )
        page += f"<img src={other_site.url}/i.png><a href=/bye>Sign out</a><pre>{request.headers}"
        return StubResponse(page, headers={"Set-Cookie": "sid=site-SECRET5"})

    site = serve({"*": echo_headers})
    flags = ("-L", "DEBUG", "-O", "out.jsonl")
    output = project.crawl(site.url, *flags, external="check", resources="all", **SECRETS)
    basic = b64encode(SECRETS["auth"].encode()).decode()
    for request in site.log:
        assert request.path.count("key=query-SECRET4") == 1
        assert (request.headers["Authorization"], request.headers["X-Key"]) == (
            f"Basic {basic}",
            "key-SECRET2",
        )
    assert site.log[-1].headers["Cookie"] == "given=cookie-SECRET3; sid=site-SECRET5"
    assert sorted(other_site.requested_paths) == ["/i.png", "/landed", "/linked"]
    assert project.get_status()["skipped"] == {"logout": 2}
    with project.open() as crawl:
        stored = repr(list(crawl.store.iter_records(WITH_BODY)))
    files = [path.read_text("latin-1") for path in project.directory.rglob("*") if path.is_file()]
    for text in (output, stored, *files, *(str(request.headers) for request in other_site.log)):
        assert "SECRET" not in text and basic not in text


def test_a_password_in_the_start_url_is_needed_again_to_resume(project, serve):
    site = serve({"/": build_link_page("/a", "/b"), "*": ""})
    url = site.url.replace("//", "//me:p%40SECRET@")
    output = project.crawl(url, crawl="one", run_pages=1)
    assert "started with auth" in project.run_expecting_error(*build_crawl_command(crawl="one"))
    project.environment["CRAWLERS_AUTH"] = "me:p@SECRET"
    output += project.crawl(crawl="one") + project.run("status", "--json")
    assert {request.headers["Authorization"] for request in site.log} == {"Basic bWU6cEBTRUNSRVQ="}
    assert len(site.requested_paths) == 3 and "SECRET" not in output


def test_credentials_do_not_follow_the_start_url_to_another_site(project, serve, certificate):
    target_site = serve({"/": build_link_page("/a"), "/a": ""})
    site = serve({"/": build_redirect(target_site.url)}, certificate=certificate)
    project.crawl(site.url, token="abc", verify_tls="false")
    assert site.log[-1].headers["Authorization"] == "Bearer abc"
    assert target_site.requested_paths == ["/", "/a"]
    assert not any(request.headers["Authorization"] for request in target_site.log)


def test_a_bad_certificate_is_recorded_with_the_option_that_skips_the_check(
    project, serve, certificate
):
    site = serve({"/": ""}, certificate=certificate)
    assert "verify_tls=false" in project.crawl(site.url, code=1)
    assert project.read_records(site)["/"].error == "tls" and not site.log


def test_a_public_site_cannot_lead_to_a_private_address(project, serve):
    """The proxy serves the public site, and records any request that is not blocked."""
    port = serve({}).server_port
    private = [f"http://{host}:{port}/" for host in ("127.0.0.1", "0x7f.2", "[::1]", "localhost")]
    site = "http://public.test"
    proxy = serve({f"{site}/": build_link_page("/moved", "file:///etc/hostname", *private[:2])})
    proxy.pages[f"{site}/moved"] = build_redirect(private[2])
    proxy.pages[f"{site}/sitemap.xml"] = private[3]
    project.crawl(site, scope="all", proxy=proxy.url.replace("//", "//me:pass@"))
    assert all(request.path.startswith(site) for request in proxy.log)
    assert proxy.log[0].headers["Proxy-Authorization"] == "Basic bWU6cGFzcw=="
    assert project.get_status()["skipped"] == {"private_address": 4, "not_http": 1}


def test_allow_private_false_skips_even_the_start_url(project, serve):
    site = serve({"/": ""})
    assert "allow_private=true" in project.crawl(site.url, allow_private="false", code=1)
    assert not site.log
