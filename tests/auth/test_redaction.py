"""Redaction changes what is stored and logged, and never what is fetched."""

import base64
import gzip
import hashlib
import html
import itertools
import random
import re
import secrets
from urllib.parse import unquote

import pytest

from crawlers.storage.rows import ROW_TYPES, RequestRow
from crawlers.storage.store import WITH_BODY
from tests.support.escapes import TEXT_ENCODERS, URL_ENCODERS, encode_percent
from tests.support.site import (
    StubResponse,
    build_etag_site,
    build_link_page,
    build_redirect,
    build_sitemap,
    build_text_response,
)

MARKER = "Zq7xK2mW"
"""A part of every secret here, which no encoder changes."""


def list_leaks(project, *outputs):
    """Return the context of MARKER in `outputs`, the store, Redis and the project's files."""
    with project.open() as crawl:
        rows = [row for row_type in ROW_TYPES for row in crawl.store.iter_rows(row_type)]
        contents = [repr([*rows, *crawl.store.iter_records(WITH_BODY)]), *outputs]
    for path in project.directory.rglob("*"):
        if path.is_file() and path.suffix not in (".py", ".pyc"):
            content = path.read_bytes()
            contents += [
                path.name,
                repr(gzip.decompress(content) if path.suffix == ".gz" else content),
            ]
    if url := project.environment.get("REDIS_URL"):
        from redis import Redis

        with Redis.from_url(url) as client:
            client.config_set("rdbcompression", "no")
            contents += [repr((key, client.dump(key))) for key in client.scan_iter()]
    return re.findall(f".{{0,80}}{MARKER}.{{0,20}}", "\n".join(contents))


def build_random_site(generator, credential):
    """Return pages that repeat `credential`, keyed by the URLs that the site writes."""
    templates = [
        "/p{0}",
        "/p{0}?keyword=garden-tools",
        "/2024-01-15/{0}",
        "/p{0}?k={1}",
        "/{1}/p{0}",
    ]
    paths = ["/"] + [
        generator.choice(templates).format(index, generator.choice(URL_ENCODERS)(credential))
        for index in range(40)
    ]
    children = {path: [] for path in paths}
    for index, path in enumerate(paths[1:], 1):
        children[generator.choice(paths[:index])].append(path)
    pages = {}
    for path, encode in zip(paths, itertools.cycle(TEXT_ENCODERS)):
        echo = encode(credential)
        body = build_link_page(
            *children[path], *generator.sample(paths, 2), title="garden-tools 2024-01-15"
        )
        body += f"<a href='/#{encode_percent(credential)}'>{html.escape(echo)}</a><pre>{echo}</pre>"
        headers = {"X-Echo": encode_percent(credential), "Set-Cookie": "keyword=garden-tools"}
        pages[path] = StubResponse(body, headers=headers, type="text/html; charset=utf-8")
    return pages


@pytest.mark.parametrize(("seed", "argument"), [(1, "auth"), (2, "token"), (3, "cookies")])
def test_credentials_change_no_page_of_a_random_site_and_are_not_stored(
    new_project, serve, seed, argument
):
    generator = random.Random(seed)
    credential = "a{}{}{}{}b".format(*generator.sample("&/+=!$", 2), MARKER, generator.choice("&/"))
    site = serve(build_random_site(generator, credential))
    new_project().crawl(site.url)
    expected = sorted(site.requested_paths)
    site.log.clear()
    project = new_project()
    value = {"auth": f"me:{credential}", "token": credential, "cookies": f"sid={credential}"}
    flags = ("-L", "DEBUG", "-s", "LOG_FILE=crawl.log", "-O", "feed.csv")
    arguments = {argument: value[argument], "headers": "X-Api-Version: 2024-01-15"}
    output = project.crawl(site.url, *flags, **arguments)
    assert sorted(site.requested_paths) == expected == sorted(site.pages)
    assert {page.title for page in project.read_records().values()} == {"garden-tools 2024-01-15"}
    project.run("export", "warc", "-o", "crawl.warc.gz")
    assert list_leaks(project, output) == []


def build_session_site(cookie_name, template):
    """Return pages whose links work only with the session id of the request's cookie."""

    def handle_request(request):
        session_id = request.headers.get("Cookie", "").partition("=")[2]
        if request.path == "/":
            session_id = session_id or MARKER + secrets.token_hex(12)
            headers = {"Set-Cookie": f"{cookie_name}={session_id}; HttpOnly"}
            return StubResponse(
                build_link_page(*(template.format(index, session_id) for index in range(30))),
                headers=headers,
            )
        if not session_id or session_id not in request.path:
            return StubResponse(status=404)
        number = int(re.search(r"page(\d+)", request.path)[1])
        return StubResponse(
            build_link_page(template.format(number // 2, session_id), title=number), delay=0.02
        )

    return {"*": handle_request}


def test_session_ids_in_links_work_on_each_worker_and_after_a_resume(backend_project, serve):
    site = serve(build_session_site("PHPSESSID", "/s/{1}/page{0}?s={1}"))
    output = backend_project.crawl(site.url, run_pages=3, crawl="one")
    assert list_leaks(backend_project, output) == []
    output = backend_project.crawl(crawl="one", workers=2, concurrency=2)
    titles = sorted(page.title for page in backend_project.read_records().values())
    assert titles == sorted(["Page", *map(str, range(30))])
    assert list_leaks(backend_project, output) == []


def test_pages_that_differ_only_in_the_value_of_a_cookie_stay_distinct(project, serve):
    paths = ["/", *(f"/item?id={MARKER}{secrets.token_hex(8)}" for _ in range(6))]
    pages = {
        path: StubResponse(
            build_link_page(target), headers={"Set-Cookie": f"next={target[9:]}; HttpOnly; Path=/"}
        )
        for path, target in zip(paths, [*paths[1:], "/"], strict=True)
    }
    site = serve(pages)
    project.crawl(site.url, run_pages=2)
    project.crawl(site.url)
    assert [page.status for page in project.read_records().values()] == [200] * len(paths)
    assert set(site.requested_paths) == set(paths)


def test_a_resumed_run_gets_the_cookies_that_other_pages_set(project, serve):
    def require_cookies(request):
        return StubResponse(
            status=200 if request.headers["Cookie"] == "region=de; adult=yes" else 403
        )

    site = serve(
        {
            "/": StubResponse(build_link_page("/enter"), headers={"Set-Cookie": "region=de"}),
            "/enter": build_redirect("/shop", **{"Set-Cookie": "adult=yes"}),
            "/shop": require_cookies,
        }
    )
    project.crawl(site.url, run_pages=2)
    project.crawl(site.url)
    assert project.read_records(site)["/shop"].status == 200
    assert site.requested_paths == ["/", "/enter", "/", "/enter", "/shop"]


def test_sitemaps_with_a_secret_are_read_on_the_site_and_sent_to_no_other(project, serve):
    token, other_site, site = f"a/{MARKER}", serve({}), serve({"*": ""})
    encoded = encode_percent(token)
    lines = [
        f"{site.url}/map?t={encoded}",
        f"{other_site.url}/map?t={encoded}",
        f"{other_site.url}/{token}",
    ]
    robots = "".join(f"Sitemap: {line}\n" for line in lines)
    site.pages["/robots.txt"] = build_text_response(robots)
    site.pages[f"/map?t={encoded}"] = StubResponse(
        build_sitemap(f"{site.url}/{token}/a"), type="text/xml"
    )
    output = project.crawl(site.url, token=token)
    assert f"/{token}/a" in site.requested_paths
    assert other_site.log and MARKER not in repr(
        [(request.path, str(request.headers)) for request in other_site.log]
    )
    assert list_leaks(project, output) == []


def test_downloaded_text_is_redacted_and_binary_content_is_not_corrupted(project, serve):
    disposition = {"Content-Disposition": f"attachment; filename={MARKER}.csv"}
    archive = gzip.compress(b"content")
    site = serve(
        {
            "/": build_link_page("/keys", "/archive"),
            "/keys": StubResponse(f"key\n{MARKER}\n", type="text/csv", headers=disposition),
            "/archive": StubResponse(archive, type="application/gzip"),
        }
    )
    project.crawl(site.url, token=MARKER, download="text/csv application/gzip")
    for path, expected in {"/keys": b"key\n[secret]\n", "/archive": archive}.items():
        record = project.read_records(site)[path]
        assert (project.directory / record.path).read_bytes() == expected
        assert record.sha256 == hashlib.sha256(expected).hexdigest()
    assert list_leaks(project) == []


SPIDER = """
import os
from scrapy import Request
from scrapy.http import JsonRequest
from crawlers import SiteSpider

class Keys(SiteSpider):
    name = "keys"
    follow = False

    def parse(self, response):
        key, token = os.environ["KEY"], os.environ["TOKEN"]
        for number in range(3):
            url = response.urljoin(f"/api?n={number}&api_key={key}")
            data = {"token": token, "other": key}
            yield JsonRequest(url, self.read_response, data=data, cb_kwargs={"argument": key})

    def read_response(self, response, argument):
        self.logger.error("Got %s", response.text)
        if "n=2" in response.url:
            raise ValueError(argument)
        yield {"text": response.text, "is_restored": argument == os.environ["KEY"]}
"""


def test_a_spiders_keys_are_sent_after_a_resume_and_are_not_stored(new_project, serve):
    key, token = f"key{MARKER}0123456789", f"token{MARKER}0123456789"
    project = new_project(KEY=key, TOKEN=token)
    project.expects_traceback = True
    project.write_file("keys.py", SPIDER)
    site = serve({"/": "Home", "*": lambda request: f"{request.path} {request.body.decode()}"})
    command = ("runspider", "keys.py", "-a", f"url={site.url}", "-o", "stdout::jsonl")
    output = project.run(*command, "-a", "run_pages=1") + project.run(*command)
    requests = {(request.path, request.body.decode()) for request in site.log if request.body}
    body = f'{{"other": "{key}", "token": "{token}"}}'
    assert requests == {(f"/api?n={number}&api_key={key}", body) for number in range(3)}
    assert output.count('"is_restored": true') == 2 and "ValueError: [secret]" in output
    with project.open() as crawl:
        queued_requests = [row.entry["request"] or {} for row in crawl.store.iter_rows(RequestRow)]
    bodies = [
        repr(base64.b64decode(serialized["body"]))
        for serialized in queued_requests
        if "body" in serialized
    ]
    assert bodies and list_leaks(project, output, *bodies) == []


@pytest.mark.parametrize("field", ["password", "p"])
def test_the_password_that_an_action_types_is_redacted(new_project, serve, field):
    password = f"a&{MARKER}<"
    project = new_project(PASSWORD=password)
    project.write_file(
        "actions/login.py",
        "import os\nLOGIN_URL = '/login'\nasync def run(page):\n"
        "    await page.fill('[type=password]', os.environ['PASSWORD'])\n"
        "    await page.click('button')",
    )

    def log_in(request):
        if password in unquote(request.body.decode()):
            return build_redirect("/", **{"Set-Cookie": "member=yes"})
        return f"<form method=post><input name=user><input type=password name={field}><button>Go"

    def handle_request(request):
        is_member = request.headers["Cookie"]
        return (
            build_link_page(title=f"Hi {html.escape(password)}")
            if is_member
            else build_redirect("/login")
        )

    site = serve({"/": handle_request, "/login": log_in})
    output = project.crawl(site.url, scripts="actions")
    assert project.read_records(site)["/"].title == "Hi [secret]"
    assert list_leaks(project, output) == []


def test_a_password_that_is_a_word_is_not_stored_and_changes_no_page(project, serve):
    pages = {
        "/": "<link rel=stylesheet href=/a.css>" + build_link_page("/stylesheet/a"),
        "/a.css": StubResponse(type="text/css"),
        "/stylesheet/a": build_link_page(title="Your password is stylesheet"),
    }
    site = serve(pages)
    project.crawl(site.url, auth="bob:stylesheet", resources="all")
    records = project.read_records(site)
    assert records.keys() == pages.keys()
    assert records["/stylesheet/a"].title == "Your password is [secret]"


def test_a_recrawl_follows_the_links_of_an_unchanged_page_that_was_redacted(project, serve):
    site = serve(build_etag_site({"/": build_link_page(f"/{MARKER}/a"), f"/{MARKER}/a": "Found"}))
    project.crawl(site.url, token=MARKER, crawl="one")
    project.crawl(site.url, token=MARKER, since="one", user_agent="Other/1.0")
    assert site.requested_paths == ["/", f"/{MARKER}/a"] * 2


def test_a_key_in_the_start_url_is_needed_again_to_resume(project, serve):
    query = f"?api_key={MARKER}"
    site = serve({f"/{query}": build_link_page(f"/a{query}"), f"/a{query}": "Found"})
    output = project.crawl(f"{site.url}/{query}", crawl="one", run_pages=1)
    assert "Give url again" in project.run_expecting_error("crawl", "site", "-a", "crawl=one")
    output += project.crawl(f"{site.url}/{query}", workers=2)
    assert site.requested_paths == [*site.pages]
    assert list_leaks(project, output) == []


def test_robots_rules_apply_to_the_url_with_its_secret(project, serve):
    rules = f"Allow: /$\nAllow: /{MARKER}/\nDisallow: /{MARKER}/private\nDisallow: /"
    pages = {"/": build_link_page(f"/{MARKER}/a", f"/{MARKER}/private"), "*": ""}
    site = serve(pages | {"/robots.txt": build_text_response(f"User-agent: *\n{rules}")})
    output = project.crawl(site.url, token=MARKER)
    assert site.requested_paths == ["/", f"/{MARKER}/a"]
    assert list_leaks(project, output) == []


def test_a_session_id_parameter_does_not_make_a_second_page(project, serve):
    session_id = MARKER + "0123456789abcdef"
    home = StubResponse(
        build_link_page("/a", f"/a?sid={session_id}"), headers={"Set-Cookie": f"sid={session_id}"}
    )
    site = serve({"/": home, "*": ""})
    project.crawl(site.url)
    assert site.requested_paths == ["/", "/a"]


def test_the_error_that_ends_a_run_is_redacted(project, serve):
    project.expects_traceback = True
    project.write_file(
        "failing.py",
        "from crawlers import SiteSpider\nclass Failing(SiteSpider):\n    name = 'failing'\n"
        "    def should_crawl(self, url):\n        raise ValueError(self.options.token)",
    )
    site = serve({"/": build_link_page("/a")})
    arguments = ("-a", f"url={site.url}", "-a", f"token={MARKER}")
    output = project.run("runspider", "failing.py", *arguments, code=1)
    assert "ValueError('[secret]')" in output and list_leaks(project, output) == []


RELAYING_SPIDER = """
import os
from scrapy import Request
from crawlers import SiteSpider

class Relay(SiteSpider):
    name = "relay"
    follow, scope = False, "all"

    def parse(self, response):
        headers = {"X-Api-Key": os.environ["KEY"]}
        yield response.follow("/account", self.read_account, headers=headers)

    def read_account(self, response):
        yield from response.follow_all(css="a", callback=self.ignore_response)
        yield Request(f"{os.environ['API']}/{os.environ['KEY']}/orders", self.ignore_response)

    def ignore_response(self, response):
        pass
"""


def test_a_spider_sends_its_key_to_another_host_but_a_link_does_not(new_project, serve):
    api, other_site = serve({"*": ""}), serve({"*": ""})
    site = serve(
        {"/": "", "/account": build_link_page(f"{other_site.url}/{MARKER}?api_key={MARKER}")}
    )
    project = new_project(KEY=MARKER, API=api.url)
    project.write_file("relay.py", RELAYING_SPIDER)
    command = ("runspider", "relay.py", "-a", f"url={site.url}")
    output = project.run(*command, "-a", "run_pages=2") + project.run(*command)
    assert api.requested_paths == [f"/{MARKER}/orders"]
    assert other_site.requested_paths and MARKER not in repr(other_site.requested_paths)
    assert list_leaks(project, output) == []
