from tests.support.site import build_link_page

REQUEST_TARGETS = {
    "/a/\\@b": "/a//@b",
    "/go?to=http://me@b.test/": "/go?to=http://me@b.test/",
    "/archive/https://me@b.test/": "/archive/https://me@b.test/",
    "/empty?": "/empty?",
    "/twice??": "/twice??",
    "/%7e/%zz/[x]?a='b'|{}": "/%7e/%zz/[x]?a=%27b%27|{}",
}


def test_a_link_is_stored_and_requested_as_a_browser_serializes_it(project, serve):
    site = serve({"/": build_link_page(*REQUEST_TARGETS), "*": ""})
    project.crawl(site.url)
    expected = list(REQUEST_TARGETS.values())
    assert [link.url for link in project.read_records(site)["/"].links] == [
        site.url + target for target in expected
    ]
    assert sorted(site.requested_paths) == sorted(["/", *expected])
