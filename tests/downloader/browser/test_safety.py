import os
import signal
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.project import wait_until
from tests.support.site import (
    StubResponse,
    build_link_page,
    build_redirect,
    build_script_response,
    build_text_response,
    build_tree_site,
)


def list_processes(project):
    """Return, by pid, the command line of each process that runs in the project's directory."""
    commands = {}
    for proc_directory in Path("/proc").glob("[0-9]*"):
        try:
            if (proc_directory / "cwd").resolve() == project.directory:
                commands[int(proc_directory.name)] = (proc_directory / "cmdline").read_text()
        except OSError:
            continue
    return commands


@pytest.mark.parametrize("devtools", [True, False])
def test_url_rules_and_credential_scope_apply_to_subrequests(project, serve, devtools):
    other = serve(
        {
            "/lib.js": build_script_response("document.title = 'Library'"),
            "*": build_text_response(""),
        }
    )
    fetched_paths = ["/secret", "/to-secret", "/logout", "/private/x", "/to-other", "/allowed"]
    page = (
        f"<iframe src={other.url}/frame></iframe><iframe src=/to-frame></iframe>"
        f"<link rel=preconnect href={other.url}><script src={other.url}/lib.js></script>"
        "<script>document.cookie = 'made=here';"
        f"{fetched_paths}.forEach(url => fetch(url))</script>"
    )
    site = serve(
        {
            "/robots.txt": build_text_response("User-agent: *\nDisallow: /secret"),
            "/": StubResponse(page, headers={"Set-Cookie": "given=by-site"}),
            "/to-secret": build_redirect("/secret"),
            "/to-other": build_redirect(other.url + "/data"),
            "/to-frame": build_redirect(other.url + "/frame"),
            "/allowed": build_text_response(""),
        }
    )
    secrets = {"token": "Token-12345678", "cookies": "mine=Cookie-12345678"}
    flags = "-s", f"RENDER_DEVTOOLS={devtools}"
    project.crawl(site.url, *flags, render="always", exclude="/private/", **secrets)
    record = project.read_records(site)["/"]
    assert record.title == "Library"
    assert {"robots", "logout", "excluded"} <= {
        failure["error"] for failure in record.failed_requests
    }
    assert not {"/secret", "/logout", "/private/x"} & set(site.requested_paths)
    assert sorted(other.requested_paths) == ["/data", "/lib.js"]
    assert not any({"Authorization", "Cookie"} & set(request.headers) for request in other.log)
    (sent_headers,) = (request.headers for request in site.log if request.path == "/allowed")
    assert sent_headers["Authorization"] == "Bearer Token-12345678"
    assert set(sent_headers["Cookie"].split("; ")) == {
        "mine=Cookie-12345678",
        "given=by-site",
        "made=here",
    }


def test_the_proxy_and_the_address_check_apply_to_subrequests(project, serve):
    private = serve({})
    code = f"fetch('/data'); fetch('{private.url}/a'); new WebSocket('ws{private.url[4:]}/b');"
    code += f"new SharedWorker(URL.createObjectURL(new Blob([`fetch('{private.url}/c')`])))"
    proxy = serve({"http://site.test/": f"<script>{code}</script>"})
    project.crawl("http://site.test/", proxy=proxy.url, render="always")
    assert "http://site.test/data" in proxy.requested_paths
    assert (private.log, [url for url in proxy.requested_paths if "127." in url]) == ([], [])


def test_throttling_does_not_count_towards_the_timeout(project, serve):
    scripts = {f"/{n}.js": build_script_response(f"document.title = {n}") for n in range(12)}
    site = serve(scripts | {"/": "".join(f"<script src={path}></script>" for path in scripts)})
    project.crawl(site.url, delay=0.6, timeout=6)
    assert project.read_records(site)["/"].title == "11"
    times = site.get_request_times()[1:]
    assert (times[-1] - times[0]) / len([*pairwise(times)]) > 0.55


def test_a_page_that_hangs_does_not_block_other_pages(project, serve):
    hanging_page = build_link_page("/after") + "<script>while (true) {}</script>"
    site = serve({"/": hanging_page, "/after": "<script>document.title = 'Fine'</script>"})
    project.crawl(site.url, render="always", timeout=8, tabs=1)
    records = project.read_records(site)
    assert (records["/"].status, records["/"].error) == (200, "timeout")
    assert (records["/after"].title, list_processes(project)) == ("Fine", {})


def build_scripted_site(page_count):
    pages = build_tree_site(page_count)
    for page in pages.values():
        page.body += "<script>fetch('/data').then(() => document.title = 'Done')</script>"
    return pages | {"/data": StubResponse(delay=0.05)}


def test_a_dead_tab_browser_or_driver_is_replaced(project, serve):
    site = serve(build_scripted_site(60))
    crawl = project.start_crawl(site.url, render="always")
    for number, marker in enumerate(
        ("--type=renderer", "--remote-debugging-pipe", "run-driver"), 1
    ):
        wait_until(lambda: site.requested_paths.count("/data") > 14 * number)  # noqa: B023
        pids = [pid for pid, command in list_processes(project).items() if marker in command]
        assert pids
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
    project.wait_for_exit(crawl)
    assert [(page.title, page.error) for page in project.read_records().values()] == [
        ("Done", None)
    ] * 60


@pytest.mark.parametrize("stop", ["Ctrl+C", "kill", "kill the group"])
def test_no_browser_outlives_the_crawl(project, serve, stop):
    site = serve(build_scripted_site(30))
    crawl = project.start_crawl(site.url, render="always")
    wait_until(lambda: site.requested_paths.count("/data") > 8)
    assert len(list_processes(project)) > 3
    send_signal = os.kill if stop == "kill" else os.killpg
    send_signal(crawl.pid, signal.SIGINT if stop == "Ctrl+C" else signal.SIGKILL)
    project.wait_for_exit(crawl, 0 if stop == "Ctrl+C" else -9)
    wait_until(lambda: not list_processes(project), 20)
    project.crawl(site.url, render="always")
    assert [page.title for page in project.read_records().values()] == ["Done"] * 30
