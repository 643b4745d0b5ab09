"""Credentials that expire pause the crawl, and new ones continue it."""

from base64 import b64encode

import pytest

from tests.support.members import LOGIN_FORM, PASSWORD, LoginSite
from tests.support.project import ROOT
from tests.support.site import StubResponse, build_link_page, build_redirect, build_tree_site

OLD, NEW = "Old-secret-1234", "New-secret-5678"
TEMPLATES = {"cookies": "session={}", "token": "{}", "auth": "ann:{}", "headers": "X-Api-Key: {}"}
DENIALS = {
    "redirect": build_redirect("/login"),
    "401": StubResponse(status=401),
    "chain": build_redirect("/renew"),
    "403": StubResponse(status=403),
    "meta refresh": '<meta http-equiv=refresh content="0;url=/login">',
    "refresh header": StubResponse(headers={"Refresh": "0; url=/renew"}),
}


def build_protected_site(pages, denial, request_limit, public=()):
    """`OLD` is accepted for `request_limit` requests, and `NEW` always."""
    remaining = {OLD: request_limit, NEW: 10**6}

    def handle_request(request):
        header_text = str(request.headers)
        for secret, count in remaining.items():
            if count > 0 and (
                secret in header_text or b64encode(f"ann:{secret}".encode()).decode() in header_text
            ):
                remaining[secret] -= 1
                return pages.get(request.path, StubResponse(status=404))
        return pages[request.path] if request.path in public else denial

    open_pages = {
        "/login": LOGIN_FORM,
        "/renew": build_redirect("/login"),
        "/robots.txt": StubResponse(status=404),
    }
    return {"*": handle_request, **open_pages}


def crawl_with_secret(project, site, name, secret, **arguments):
    return project.crawl(site.url, **{name: TEMPLATES[name].format(secret)}, **arguments)


def assert_complete(project, site, pages):
    statuses = {
        path: (item.status, item.error) for path, item in project.read_records(site).items()
    }
    assert statuses == dict.fromkeys(pages, (200, None))


@pytest.mark.parametrize(
    ("name", "denial", "request_limit"),
    [
        ("cookies", "redirect", 18),
        ("cookies", "chain", 18),
        ("cookies", "meta refresh", 18),
        ("cookies", "refresh header", 18),
        ("cookies", "403", 18),
        ("token", "401", 18),
        ("headers", "401", 58),
        ("auth", "401", 0),
        ("cookies", "redirect", 0),
    ],
)
def test_expired_credentials_pause_the_crawl(project, serve, name, denial, request_limit):
    site = serve(build_protected_site(pages := build_tree_site(60), DENIALS[denial], request_limit))
    for _ in range(2):
        output = crawl_with_secret(project, site, name, OLD, code=1)
        (line,) = (line for line in output.splitlines() if "The login has expired" in line)
        assert name in line and project.get_status()["state"] == "paused"
    crawl_with_secret(project, site, name, NEW)
    assert_complete(project, site, pages)


def test_expired_cookies_are_detected_behind_a_public_home_page(project, serve):
    site = serve(
        build_protected_site(pages := build_tree_site(20), DENIALS["redirect"], 0, public=["/"])
    )
    assert "The login has expired" in crawl_with_secret(project, site, "cookies", OLD, code=1)
    crawl_with_secret(project, site, "cookies", NEW)
    assert_complete(project, site, pages)


def test_resources_that_are_denied_after_the_expiry_are_fetched_again(project, serve):
    images = {f"/{index}.png": StubResponse(b"x", type="image/png") for index in range(9)}
    pages = {"/": "".join(f"<img src={path}>" for path in images)} | images
    site = serve(build_protected_site(pages, DENIALS["401"], 4))
    crawl_with_secret(project, site, "token", OLD, resources="all", code=1)
    crawl_with_secret(project, site, "token", NEW, resources="all")
    assert_complete(project, site, pages)


@pytest.mark.parametrize("is_public", [False, True])
def test_pages_that_need_a_further_login_do_not_pause_the_crawl(project, serve, is_public):
    admin = {f"/admin/{index}": build_redirect("/login") for index in range(12)}
    pages = (
        build_tree_site(20 if is_public else 3)
        | admin
        | {"/": build_link_page(*admin, "/1", "/2", "/3", "/4")}
    )
    site = serve(
        build_protected_site(pages, DENIALS["redirect"], 0, public=pages if is_public else ())
    )
    crawl_with_secret(project, site, "cookies", NEW)
    assert admin.keys() <= project.read_records(site).keys()


@pytest.mark.parametrize("is_public", [False, True])
def test_forbidden_pages_do_not_pause_the_crawl(project, serve, is_public):
    forbidden = {f"/admin/{index}": DENIALS["403"] for index in range(12)}
    pages = forbidden | {"/": build_link_page(*forbidden)}
    site = serve(build_protected_site(pages, DENIALS["403"], 0, public=pages if is_public else ()))
    crawl_with_secret(project, site, "cookies", NEW)
    assert project.get_status()["statuses"] == {"200": 1, "403": 12}
    assert site.requested_paths.count("/") <= 2 + len(forbidden)


def test_a_spider_logs_in_again_when_every_page_is_forbidden(new_project, serve):
    members = LoginSite(40, request_limit=25)
    handle_request = members.pages["*"]

    def forbid_instead_of_redirecting(request):
        response = handle_request(request)
        return DENIALS["403"] if getattr(response, "status", 200) == 302 else response

    site = serve(members.pages | {"*": forbid_instead_of_redirecting})
    project = new_project(SITE_USER="me", SITE_PASSWORD=PASSWORD)
    project.run("runspider", str(ROOT / "examples/spiders/members.py"), "-a", f"url={site.url}")
    assert project.get_status()["statuses"] == {"200": 40} and members.login_count == 2


def test_a_login_form_behind_basic_authentication_is_a_page(project, serve):
    site = serve(
        build_protected_site(
            {"/": LOGIN_FORM + build_link_page("/about"), "/about": "Hello"}, DENIALS["401"], 0
        )
    )
    crawl_with_secret(project, site, "auth", NEW)
    assert_complete(project, site, ["/", "/about"])


def test_a_header_without_a_secret_is_not_a_login(project, serve):
    site = serve(build_protected_site(build_tree_site(20), DENIALS["redirect"], 0, public=["/"]))
    project.crawl(site.url, headers="X-Api-Version: 2024-01-15")
    assert project.get_status()["statuses"] == {"200": 2, "302": 4}
