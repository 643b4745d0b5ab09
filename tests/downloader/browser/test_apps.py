import pytest

from crawlers.parsing.html import read_html
from tests.support.apps import build_app_site
from tests.support.site import StubResponse, build_link_page, build_script_response, build_tree_site

ROUTE_COUNT = 22


def assert_all_routes_rendered(project, site, prefix=""):
    records, bodies = project.read_records(site), project.read_bodies(site)
    assert len(records) == ROUTE_COUNT
    for number in range(1, ROUTE_COUNT):
        page = records[path := f"{prefix}/item/{number}"]
        assert (page.status, page.title, page.rendered) == (200, f"Item {number}", True)
        assert bodies[path].count(f"of item {number} says") == bodies[path].count("says") == 8


@pytest.mark.parametrize(("framework", "router"), [("react", "history"), ("vue", "hash")])
def test_an_app_needs_no_argument(project, serve, framework, router):
    site = serve(build_app_site(framework, ROUTE_COUNT, router))
    assert f"Rendered {ROUTE_COUNT} pages" in project.crawl(site.url)
    assert_all_routes_rendered(project, site, "/#" * (router == "hash"))
    assert site.requested_paths.count("/app.js") == 1


@pytest.mark.parametrize(
    ("framework", "router"), [("react", "history"), ("vue", "history"), ("react", "hash")]
)
def test_spa_changes_routes_where_the_server_lacks_deep_links(project, serve, framework, router):
    pages = build_app_site(framework, ROUTE_COUNT, router, deep_links=False)
    pages["/api/7.json"].delay = 0.5
    pages["/"].body += "<script>fetch('/boot')</script>"
    site = serve(pages | {"/boot": ""})
    project.crawl(site.url, render="spa", tabs=2, run_pages=10)
    project.crawl(site.url, render="spa", tabs=2)
    assert_all_routes_rendered(project, site, "/#" * (router == "hash"))
    assert site.requested_paths.count("/boot") <= 8


def test_spa_stores_no_stale_content_and_no_missing_route(project, serve):
    pages = build_app_site("react", 6, deep_links=False)
    pages["/api/3.json"] = StubResponse(status=404)
    pages["/"].body += build_link_page("/gone")
    site = serve(pages)
    project.crawl(site.url, render="spa", tabs=1)
    records, bodies = project.read_records(site), project.read_bodies(site)
    assert records["/gone"].status == records["/item/3"].status == 404
    assert "says" not in bodies["/item/3"]
    assert records["/item/4"].title == "Item 4"


def test_spa_loads_the_url_if_the_app_does_not_react(project, serve):
    code = (
        "document.body.innerHTML = `<p>At ${location.pathname}</p><a href=/a>a</a><a href=/b>b</a>`"
    )
    shell = "<body><script src=/app.js></script>"
    site = serve({"/": shell, "/a": shell, "/b": shell, "/app.js": build_script_response(code)})
    project.crawl(site.url, render="spa", tabs=1)
    assert all(f"At {path}<" in body for path, body in project.read_bodies(site).items())
    assert len(project.read_records(site)) == 3


def build_mixed_site(page_count, dynamic_paths):
    """All pages run one script. It adds a link to the pages in `dynamic_paths`."""
    pages = build_tree_site(page_count)
    for path, page in pages.items():
        page.body += f"<div data-more='/more{path}'></div>" * (path in dynamic_paths)
        page.body += f"<script src=/site.js></script><script>window.id = '{path}'</script>"
    code = "for (const element of document.querySelectorAll('[data-more]'))"
    code += "element.innerHTML = `<a href=${element.dataset.more}>more</a>`"
    return (
        pages
        | {"/site.js": build_script_response(code)}
        | {f"/more{path}": "found" for path in dynamic_paths}
    )


def test_auto_renders_the_groups_that_differ_and_their_earlier_pages(backend_project, serve):
    dynamic_paths = {f"/{number}" for number in range(5, 150, 10)}
    site = serve(build_mixed_site(150, dynamic_paths))
    backend_project.crawl(site.url, "-o", "pages.jsonl")
    records = backend_project.read_records(site)
    assert {path for path, page in records.items() if page.rendered} == dynamic_paths
    assert (
        len(records)
        == len(backend_project.read_json_lines("pages.jsonl"))
        == 150 + len(dynamic_paths)
    )


def test_auto_keeps_a_depth_limit_exact(project, serve):
    site = serve(build_mixed_site(30, {"/1", "/2", "/3", "/4", "/9"}))
    project.crawl(site.url, depth=2)
    found = {path for path in project.read_records(site) if "more" in path}
    assert (found, site.repeated_paths) == ({f"/more/{number}" for number in (1, 2, 3, 4)}, [])


def test_auto_does_not_mistake_a_redacted_link_for_a_new_one(project, serve):
    token = "Token-12345678"
    pages = build_mixed_site(6, ())
    for path in build_tree_site(6):
        pages[path].body += f"<a href=/account?key={token}>Account</a>"
    site = serve(pages | {f"/account?key={token}": "Account"})
    project.crawl(site.url, token=token)
    assert {"/site.js", f"/account?key={token}"} <= set(site.requested_paths)
    assert [path for path, page in project.read_records(site).items() if page.rendered] == []


def test_pages_without_scripts_start_no_browser(project, serve):
    project.write_file("browser", "#!/bin/sh\ntouch started\n")
    (project.directory / "browser").chmod(0o755)
    data = '<script type="application/ld+json">{}</script>'
    project.crawl(
        serve(build_tree_site(5) | {"/4": data}).url, browser=project.directory / "browser"
    )
    assert not (project.directory / "started").exists()


def test_without_a_browser_the_crawl_finishes_and_reports_unrendered_pages(
    new_project, serve, tmp_path
):
    project = new_project(PATH=str(tmp_path), PLAYWRIGHT_BROWSERS_PATH=str(tmp_path))
    site = serve(
        build_mixed_site(6, ()) | {"/5": "<div id=app></div><script src=/app.js></script>"}
    )
    output = project.crawl(site.url)
    assert "1 page needed a browser" in output
    assert "playwright install" in output
    assert len(project.read_records(site)) == 6
    assert "playwright install" in project.crawl(site.url, render="always", code=1)


def test_snapshots_mirror_the_urls(project, serve):
    unusual_paths = [
        "/a",
        "/A",
        "/a/",
        "/a?x=../1",
        "/b.html",
        "/b.html/c",
        "/%2E%2E%2Fx",
        "/" + "n" * 400,
    ]
    pages = build_app_site("react", 3) | {
        path: f"<title>é {n}</title>" for n, path in enumerate(unusual_paths)
    }
    pages["/"].body += build_link_page(*unusual_paths)
    pages["/a"] = StubResponse("<meta charset=cp1252><title>é 0</title>".encode("cp1252"))
    project.crawl(serve(pages).url)
    assert "Wrote 11 pages" in project.run("export", "html", "-o", "out/site")
    files = [path for path in (project.directory / "out").rglob("*") if path.is_file()]
    assert len({str(path).lower() for path in files}) == 11
    assert all(path.is_relative_to(project.directory / "out/site") for path in files)
    assert sum("<title>é" in path.read_text("utf-8") for path in files) == 8
    snapshot = (project.directory / "out/site/item/2/index.html").read_text()
    assert snapshot.startswith('<!DOCTYPE html><html><head><meta charset="utf-8">')
    assert "of item 2 says" in snapshot


def test_an_empty_placeholder_or_a_load_handler_changes_the_script_group():
    def get_group(html):
        scripts = read_html(html, "http://a/", scripts=True).scripts
        return scripts and scripts.group

    script = "<script src=/a.js></script>"
    assert get_group(script + "<span class=price></span>") != get_group(
        script + "<span class=price>1</span>"
    )
    assert get_group(script + "<span class=icon></span><span id=top></span>") == get_group(script)
    assert get_group("<img onload='more()'>") and not get_group("<link onload='this.media=0'>")


def test_spa_drops_short_stale_text_and_keeps_an_article_about_404(project, serve):
    code = """const show = () => { const path = location.pathname;
        document.querySelector('h1').innerText = path == '/3' ? 'How to fix a 404' : `At ${path}`;
        if (path == '/1') document.querySelector('aside').innerText = 'Sold out' };
        show(); onpopstate = show"""
    shell = build_link_page("/1", "/2", "/3") + f"<h1></h1><aside></aside><script>{code}</script>"
    site = serve({"/": shell})
    project.crawl(site.url, render="spa", tabs=1)
    assert [path for path, body in project.read_bodies(site).items() if ">Sold out" in body] == [
        "/1"
    ]
    assert [record.status for record in project.read_records(site).values()] == [200] * 4
