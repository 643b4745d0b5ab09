from tests.support.site import StubResponse, build_link_page, build_redirect, build_tree_site


def test_every_url_gets_one_record_in_the_feed(project, serve):
    site = serve(
        {
            "/": build_link_page("/ok", "/gone", "/moved", "/a.pdf"),
            "/ok": build_link_page("/", title="OK"),
        }
    )
    site.pages |= {
        "/moved": build_redirect("/ok", 301),
        "/a.pdf": StubResponse(b"%PDF", type="application/pdf"),
    }
    output = project.crawl(site.url, "-O", "out.jsonl")
    rows = {row["url"].removeprefix(site.url): row for row in project.read_json_lines("out.jsonl")}
    assert {path: (row["kind"], row["status"]) for path, row in rows.items()} == {
        "/": ("page", 200),
        "/ok": ("page", 200),
        "/gone": ("page", 404),
        "/moved": ("page", 301),
        "/a.pdf": ("file", 200),
    }
    assert rows["/moved"]["redirect_to"] == f"{site.url}/ok"
    assert (rows["/ok"]["title"], rows["/ok"]["depth"]) == ("OK", 1)
    assert rows["/ok"]["found_on"] == rows["/ok"]["links"][0]["url"] == f"{site.url}/"
    assert rows["/a.pdf"]["size"] == 4
    assert not site.repeated_paths
    assert "completed" in output and len(output.splitlines()) < 15


def test_malformed_links_are_recorded_and_the_rest_followed(project, serve):
    site = serve({"/": build_link_page("http://[oops", "http://", "mailto:a@b.c", "/a"), "/a": ""})
    project.crawl(site.url)
    malformed_urls = [link.url for link in project.read_records(site)["/"].links if link.malformed]
    assert malformed_urls == ["http://[oops", "http://"]
    assert site.requested_paths == ["/", "/a"]
    assert project.get_status()["skipped"] == {"malformed": 2, "not_http": 1}


def test_urls_are_requested_as_written_and_equal_fingerprints_are_one_page(project, serve):
    exact = ["/index.php?/topic/1/", "/p?flag", "/sale-50%25", "/a", "/a/", "/Docs", "/docs"]
    exact += ["/q?b=2&a=1", "/x%2Fy", "//double//slash", "/q?a[]=|"]
    hrefs = [href.replace("//double", "/.//double") for href in exact]
    site = serve(
        {"/": build_link_page(*hrefs, "/?é", "/?%C3%A9", "/q?a=1&b=2", "/a?utm_source=x"), "*": ""}
    )
    site.pages["/"] = StubResponse(site.pages["/"], type="text/html; charset=utf-8")
    project.crawl(site.url)
    assert sorted(site.requested_paths) == sorted(["/", "/?%C3%A9", *exact])


def test_relative_links_follow_base_and_redirects(project, serve):
    site = serve({"/": '<base href="/docs/">' + build_link_page("a", "/old"), "/docs/a": ""})
    site.pages |= {
        "/old": build_redirect("/new/page"),
        "/new/page": build_link_page("next"),
        "/new/next": "",
    }
    project.crawl(site.url)
    assert sorted(site.requested_paths) == sorted(site.pages)


def test_resources_are_fetched_only_when_requested(project, serve):
    page = '<img srcset="/i/w=1,q=2/a.jpg 1x,/b.jpg 2x"><link rel=stylesheet href=/s.css>'
    css = StubResponse("@import 'more.css'; a{background:url(bg.png)}", type="text/css")
    site = serve({"/": page + "<script src=/j.js></script>", "/s.css": css})
    project.crawl(site.url, render="never")
    assert site.requested_paths == ["/"]
    project.crawl(site.url, resources="image,stylesheet")
    assert {path: item.kind for path, item in project.read_records(site).items()} == {
        "/": "page",
        **dict.fromkeys(("/i/w=1,q=2/a.jpg", "/b.jpg", "/bg.png"), "image"),
        **dict.fromkeys(("/s.css", "/more.css"), "stylesheet"),
    }


def test_text_is_decoded_as_a_browser_does(project, serve):
    bom = b"\xef\xbb\xbf" + "<title>Привет</title><a href=/>Ссылка</a>".encode()
    sjis = "<meta charset=Shift_JIS><title>日本語</title><a href=/>リンク</a>".encode("shift_jis")
    site = serve({"/": build_link_page("/bom", "/sjis"), "/sjis": sjis})
    site.pages["/bom"] = StubResponse(bom, type="text/html; charset=cp1251")
    project.crawl(site.url)
    records = project.read_records(site)
    texts = [(records[path].title, records[path].links[0].text) for path in ("/bom", "/sjis")]
    assert texts == [("Привет", "Ссылка"), ("日本語", "リンク")]


def test_unusual_host_names_are_fetched_as_one_site(project, serve):
    site = serve({"*": ""})
    port = site.server_port
    start = [f"http://{name}.localhost:{port}/" for name in ("a_b", "bücher")]
    site.pages["/"] = build_link_page(
        f"http://xn--bcher-kva.localhost:{port}/", f"{start[1]}x"
    ).encode()
    project.crawl(" ".join(start))
    assert {url: item.status for url, item in project.read_records().items()} == {
        start[0]: 200,
        f"http://xn--bcher-kva.localhost:{port}/": 200,
        f"http://xn--bcher-kva.localhost:{port}/x": 200,
    }


def test_the_crawl_is_breadth_first(project, serve):
    site = serve(build_tree_site(120, width=3))
    project.crawl(site.url, concurrency=1)
    assert site.requested_paths == list(site.pages)


def test_first_and_last_change_the_order(project, serve):
    site = serve({"/": build_link_page("/z-last", "/a", "/b", "/m-first"), "*": ""})
    project.crawl(site.url, concurrency=1, first="first", last="last")
    assert site.requested_paths == ["/", "/m-first", "/a", "/b", "/z-last"]


def test_scope_and_patterns(project, serve):
    other = serve({"*": build_link_page("/deeper")})
    hrefs = ["/docs/a", "/docs/b.zip", "/docs/private/x", "/docs/private/ok", "/blog", other.url]
    site = serve({"/docs/": build_link_page(*hrefs), "*": ""})
    project.write_file("not.txt", "# comment\n`also\n*.zip\n")
    patterns = {"exclude": "private", "exclude_file": "not.txt", "always": "re:/ok$"}
    project.crawl(f"{site.url}/docs/", scope="path", **patterns)
    assert sorted(site.requested_paths) == ["/docs/", "/docs/a", "/docs/private/ok"]
    assert project.get_status()["skipped"] == {"excluded": 2, "outside_path": 1, "off_site": 1}
    assert not other.log


def test_external_links_are_checked_once_and_not_followed(project, serve):
    other = serve({"/": build_link_page("/deeper")})
    site = serve(
        {
            "/": build_link_page("/a", other.url),
            "/a": build_link_page(other.url, f"{other.url}/gone"),
        }
    )
    project.crawl(site.url, external="check")
    assert sorted(other.requested_paths) == ["/", "/gone"]
    assert project.read_records(other)["/gone"].external


def test_a_list_of_paths_is_fetched_in_its_order(project, serve):
    site = serve({"*": build_link_page("/other"), "/b": build_redirect("/moved")})
    project.write_file("paths.txt", "/c\n# not this\n/a\n/b\n")
    project.crawl(site.url, url_file="paths.txt", follow="false", concurrency=1)
    assert site.requested_paths == ["/", "/c", "/a", "/b", "/moved"]


def test_rewrite_and_identity_options(project, serve):
    guid = "/u/0f8fad5b-d9cb-469f-a165-70867728950"
    hrefs = ["/old/a", "/A", "/a", "/p?sort=1", "/p?sort=2", f"{guid}e", f"{guid}f"]
    site = serve({"/": build_link_page(*hrefs), "*": ""})
    identity = {"drop_params": "sort", "ignore_case": "true", "collapse_ids": "true"}
    project.crawl(site.url, rewrite='[["/old/(.*)", "/new/\\\\1"]]', **identity)
    assert sorted(site.requested_paths) == ["/", "/A", "/new/a", "/p?sort=1", f"{guid}e"]
