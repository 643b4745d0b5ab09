import shutil
from urllib.parse import parse_qsl

import pytest
from parsel import Selector

from crawlers.parsing.login_submission import fill_login_form, find_login_form
from tests.support.members import LOGIN_FORM, PASSWORD, LoginSite
from tests.support.site import StubResponse, build_redirect

FORM_AUTH = f"ann:{PASSWORD}"
FIELDS = "<input name=u><input type=password name=p>"


def submit_form(html):
    form = find_login_form(Selector(html, base_url="https://example.com/a/login?next=1"))
    submission = form is not None and fill_login_form(form, "ann", "pw")
    if not submission:
        return None
    return f"{submission.url.removeprefix('https://example.com')} {submission.body.decode()}"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            f"<form method=post><input type=hidden name=csrf value='t+\\'>{FIELDS}"
            "<input type=checkbox name=remember><button type=button name=show></button>"
            "<button name=go value=1></button><input type=submit name=cancel></form>",
            "/a/login?next=1 csrf=t%2B%5C&p=pw&u=ann&go=1",
        ),
        (
            "<form action=/search><input name=q></form>"
            f"<form method=post action=/join>{FIELDS}<button>Sign up</button></form>"
            f"<form method=post action=/edit>{FIELDS}<input type=password name=again></form>"
            f"<form method=POST action=enter enctype=multipart/form-data>{FIELDS}</form>",
            "/a/enter p=pw&u=ann",
        ),
        (
            "<form method=post action=/login><input type=email name=email>"
            "<input name=tenant value=1><input name=username style='display: none' value=''>"
            "<input type=PASSWORD name=p></form>",
            "/login tenant=1&username=&p=pw&email=ann",
        ),
        ("<form method=post action=/x><input type=password name=p></form>", "/x p=pw"),
        (f"<form method=post action=/register>{FIELDS}</form>", None),
        (f"<form action=/login>{FIELDS}</form>", None),
        (f"<form method=dialog>{FIELDS}</form>", None),
        ("<form method=post><input type=password></form>", None),
    ],
    ids=range(8),
)
def test_the_login_form_is_chosen_and_filled_in(html, expected):
    assert submit_form(html) == expected


def assert_all_pages_stored(project, site, members):
    records = project.read_records(site)
    assert [records[path].status for path in members.content] == [200] * len(members.content)
    stored = b"".join(path.read_bytes() for path in project.directory.glob("crawls/*.sqlite*"))
    assert PASSWORD.encode() not in stored


@pytest.mark.parametrize("render", ["never", "auto"])
def test_a_plain_form_needs_no_browser_and_is_submitted_again_on_expiry(project, serve, render):
    members = LoginSite(40, request_limit=25)
    accept_password = members.pages["/login"]

    def handle_login(request):
        if (
            dict(parse_qsl(request.body.decode())).get("csrf") == "c1"
            and "test_cookie=1" in request.headers["Cookie"]
            and request.headers["Referer"] == f"{request.headers['Origin']}/login"
        ):
            return accept_password(request)
        form = LOGIN_FORM.replace("<button>", "<input type=hidden name=csrf value=c1><button>")
        return StubResponse(form, headers={"Set-Cookie": "test_cookie=1"})

    site = serve(members.pages | {"/login": handle_login})
    project.crawl(site.url, form_auth=FORM_AUTH, render=render, browser=shutil.which("false"))
    assert_all_pages_stored(project, site, members)
    assert members.login_count >= 2


def test_a_form_that_a_script_builds_is_filled_in_by_the_browser(project, serve):
    members = LoginSite(3)
    app = f"<body><script>document.body.innerHTML = '{LOGIN_FORM}'</script>"
    site = serve(members.pages | {"/app": app})
    project.crawl(site.url, form_auth=FORM_AUTH, form_url="/app")
    assert_all_pages_stored(project, site, members)
    assert [request.body for request in site.log if request.body] == [
        f"username=ann&password={PASSWORD}".encode()
    ]


def test_a_wrong_password_is_submitted_once_to_the_linked_form(project, serve):
    site = serve(LoginSite(3).pages | {"/": "<a href=/login> Log in </a>"})
    output = project.crawl(site.url, form_auth="ann:wrong-password-1", code=1)
    assert "the form is still shown" in output and "wrong-password-1" not in output
    assert sum(bool(request.body) for request in site.log) == 1


@pytest.mark.parametrize("route", ["action", "redirect"])
def test_the_password_is_not_sent_to_another_origin(project, serve, route):
    other = serve({"*": "Welcome"})
    form = LOGIN_FORM.replace("/login", other.url) if route == "action" else LOGIN_FORM
    site = serve({"/": form, "/login": build_redirect(other.url, 307)})
    assert "The login at" in project.crawl(site.url, form_auth=FORM_AUTH, code=1)
    assert other.log == []
