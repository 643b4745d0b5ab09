import json
import shutil

import pytest

from crawlers.downloader.browser.executables import find_system_chromium
from tests.support.members import LOGIN_FORM, PASSWORD, LoginSite
from tests.support.project import ROOT
from tests.support.site import StubResponse, build_link_page, build_redirect, build_tree_site

EXAMPLES = ROOT / "examples/actions"


@pytest.fixture
def login_project(new_project):
    """A project that has the example login action."""
    project = new_project(SITE_USER="ann", SITE_PASSWORD=PASSWORD)
    project.write_file("actions/login.py", (EXAMPLES / "1-log-in.py").read_text())
    return project


def assert_logged_in(project, site, members):
    titles = {path: record.title for path, record in project.read_records(site).items()}
    assert titles == {path: f"Page {path[1:] or 0}" for path in members.content}
    stored = b"".join(path.read_bytes() for path in project.directory.glob("crawls/*.sqlite*"))
    assert not any(secret.encode() in stored for secret in (PASSWORD, *members.remaining_requests))


def test_actions_run_in_order_and_failures_are_recorded(project, serve):
    shutil.copytree(EXAMPLES, project.directory / "actions", ignore=shutil.ignore_patterns("1-*"))
    project.write_file(
        "actions/4.js", "// urls: /news, /more\ndocument.title = document.links.length"
    )
    project.write_file("actions/5.js", "// urls: /other\nthrow new Error('action failed')")
    news = (
        "<div id=banner><button onclick=banner.remove()>Got it</button></div>"
        "<script>let n = 0</script>"
        "<button onclick=\"fetch('/').then(() => { this.insertAdjacentHTML('beforebegin',"
        '`<a href=/n${++n}>n</a>`); n == 4 && this.remove() })">Load more</button>'
    )
    site = serve({"/": build_link_page("/news", "/other"), "/news": news, "*": "Hello"})
    project.crawl(site.url, scripts="actions")
    records = project.read_records(site)
    assert (records["/news"].title, records["/news"].action_errors) == ("4", [])
    assert "/n4" in records and "Got it" not in project.read_bodies(site)["/news"]
    (failure,) = records["/other"].action_errors
    assert failure["action"] == "5.js" and "action failed" in failure["error"]


@pytest.mark.parametrize("in_place", [False, True])
def test_an_action_logs_in_again_when_the_login_expires(login_project, serve, in_place):
    site = serve((members := LoginSite(60, request_limit=25, in_place=in_place)).pages)
    login_project.crawl(
        site.url, scripts="actions", concurrency=2, render="never" if in_place else "auto"
    )
    assert_logged_in(login_project, site, members)
    assert 3 <= members.login_count <= 6


def test_a_login_applies_to_every_worker_and_after_a_resume(login_project, serve):
    site = serve((members := LoginSite(300)).pages)
    login_project.crawl(site.url, scripts="actions", run_pages=10, crawl="c")
    assert "scripts" in login_project.run_expecting_error("crawl", "site", "-a", "crawl=c")
    login_project.crawl(scripts="actions", crawl="c", workers=2)
    assert_logged_in(login_project, site, members)


def test_any_action_that_submits_the_login_form_is_a_login(project, serve):
    fill_script = f"document.querySelector('[type=password]').value = '{PASSWORD}'"
    project.write_file(
        "actions/a.js", f"// urls: /login\n{fill_script}; document.forms[0].submit()"
    )
    site = serve((members := LoginSite(20)).pages)
    project.crawl(site.url, scripts="actions", run_pages=5)
    project.crawl(site.url, scripts="actions")
    assert_logged_in(project, site, members)


def test_a_wrong_password_is_tried_once(login_project, serve):
    login_project.environment["SITE_PASSWORD"] = "wrong-password-1"
    site = serve(LoginSite(20).pages)
    output = login_project.crawl(f"{site.url}/ {site.url}/1", scripts="actions", timeout=6, code=1)
    assert "The login at" in output and "wrong-password-1" not in output
    assert (sum(bool(request.body) for request in site.log), login_project.read_records()) == (
        1,
        {},
    )


def test_an_expired_saved_login_pauses_the_crawl(project, serve):
    members = LoginSite(60, request_limit=45)
    members.pages["/enter"] = lambda _: build_redirect(
        "/", **{"Set-Cookie": f"session={members.create_login_token()}; HttpOnly"}
    )
    site = serve(members.pages)

    def log_in():
        launch_options = {"headless": True, "executable_path": find_system_chromium()}
        setting = f"PLAYWRIGHT_LAUNCH_OPTIONS={json.dumps(launch_options)}"
        project.run("login", site.url + "/enter", "-o", "me.json", "-s", setting, stdin_text="\n")

    log_in()
    assert (project.directory / "me.json").stat().st_mode & 0o077 == 0
    assert "The login has expired" in project.crawl(site.url, login="me.json", code=1)
    assert project.get_status()["state"] == "paused"
    log_in()
    project.crawl(site.url, login="me.json")
    assert_logged_in(project, site, members)


def test_forbidden_pages_do_not_pause_a_crawl_with_a_valid_login(project, serve):
    admin = {f"/admin/{number}": build_redirect("/login") for number in range(12)}
    members = LoginSite(
        0, content=build_tree_site(3) | admin | {"/2": StubResponse(build_link_page(*admin))}
    )
    cookie = {"name": "session", "value": members.create_login_token(), "domain": "127.0.0.1"}
    project.write_file("me.json", json.dumps({"cookies": [cookie]}))
    site = serve(members.pages)
    project.crawl(site.url, login="me.json")
    assert project.get_status()["statuses"] == {"200": 3, "login_required": 12}


def test_a_saved_login_reaches_the_browser(project, serve):
    code = "fetch('/me').then(response => response.text())"
    code += ".then(text => document.title = localStorage.who + text)"
    members = LoginSite(0, content={"/": f"<script>{code}</script>", "/me": "!"})
    site = serve(members.pages)
    cookie = {"name": "session", "value": members.create_login_token(), "domain": "localhost"}
    url = site.url.replace("127.0.0.1", "localhost")
    origin = {"origin": url, "localStorage": [{"name": "who", "value": "Ann"}]}
    project.write_file("me.json", json.dumps({"cookies": [cookie], "origins": [origin]}))
    project.crawl(url, login="me.json")
    assert project.read_records()[url + "/"].title == "Ann!"


@pytest.mark.parametrize(
    "form", [LOGIN_FORM, "<title>Sign in</title><form><input type=email></form>"]
)
def test_login_expiry_is_detected_with_any_form_and_url(project, serve, form):
    members = LoginSite(40, request_limit=20)
    protected_handler = members.pages["*"]

    def handle_request(request):
        response = form if request.path.startswith("/anmelden") else protected_handler(request)
        return (
            build_redirect(f"/anmelden?weiter={request.path}")
            if response == build_redirect("/login")
            else response
        )

    site = serve(members.pages | {"*": handle_request})
    for exit_code in (1, 0):
        cookie = {"name": "session", "value": members.create_login_token(), "domain": "127.0.0.1"}
        members.remaining_requests[cookie["value"]] += 99 * (exit_code == 0)
        project.write_file("me.json", json.dumps({"cookies": [cookie], "origins": []}))
        project.crawl(site.url, login="me.json", code=exit_code)
    assert sorted(record.title for record in project.read_records(site).values()) == sorted(
        f"Page {n}" for n in range(40)
    )
