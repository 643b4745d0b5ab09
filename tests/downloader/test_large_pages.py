import resource

from tests.support.project import build_crawl_command
from tests.support.site import StubResponse, build_link_page, build_redirect

MEMORY_LIMIT = 1_500_000_000


def test_huge_pages_are_parsed_or_rejected_within_a_memory_limit(project, serve):
    long_path = "/" + "a" * 1_000_000
    pages = {
        "/links": "".join(f"<a href=/{index}></a>" for index in range(1_000_000)),
        "/same-links": "<a href=/>" * 250_000,
        "/clones": "".join(f"<p><font id={index}>x</p>" for index in range(3000)),
        "/utf-16": StubResponse(
            "".join(f"<p><b id={index}>x</p>" for index in range(3000)).encode("utf-16")
        ),
        "/long-base": f"<base href=/{'a' * 7900}/>" + build_link_page(*range(60_000)),
        "/siblings": "<svg>" + "<line/>" * 10_100 + "</svg>" + build_link_page("/after-svg"),
        "/json": f"<script type=application/json>{r'<div><\/div>' * 10_100}</script>"
        + build_link_page("/after-json"),
        "/nested": "<div>" * 100_000 + "</div>" * 100_000,
        "/unclosed": "<b><span>" * 50_000,
        "/many-attributes": f"<p {' '.join(f'a{index}=1' for index in range(100_000))}>",
        "/deep-enough": "<div>" * 3000 + build_link_page("/found"),
        "/many-items": "<ul>" + "<li>Item<br>" * 30_000,
        "/long": build_link_page(long_path),
        "/redirect": build_redirect(long_path),
    }
    site = serve(pages | {"/": build_link_page(*pages), "*": ""})

    def limit_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))

    assert "too_long" in project.run(*build_crawl_command(site.url), preexec_fn=limit_memory)
    errors = {path: item.error for path, item in project.read_records(site).items() if item.error}
    rejected_paths = ("/links", "/same-links", "/nested", "/unclosed", "/many-attributes")
    rejected_paths += ("/clones", "/utf-16", "/long-base")
    assert errors == dict.fromkeys(rejected_paths, "too_large") | {"/redirect": "protocol"}
    assert {"/found", "/after-svg", "/after-json"} <= set(site.requested_paths)
