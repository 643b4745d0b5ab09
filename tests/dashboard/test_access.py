import re
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

from crawlers.dashboard.app import DashboardApp
from crawlers.dashboard.starting import ALLOWED_ARGUMENTS
from crawlers.options import CrawlOptions
from crawlers.options.model import SECRET, get_option_names
from tests.support.dashboard import PASSWORD, DashboardClient
from tests.support.project import ROOT, wait_until
from tests.support.site import StubResponse, build_link_page, build_tree_site

ROLES = ("viewer", "operator", "admin")
ROUTES = [
    (route.method, route.path) for route in DashboardApp(Mock(), Mock(), Mock()).build_routes()
]


def start_dashboard_with_users(project, *flags):
    for role in ROLES:
        project.run("dashboard", "--add-user", role, "--role", role, stdin_text=PASSWORD + "\n")
    return DashboardClient(project, *flags)


def test_each_route_requires_its_role(project, serve):
    assert "only once it has users" in project.run_expecting_error("dashboard", "--host", "0.0.0.0")
    project.crawl(serve({"/": build_link_page("/a")}).url, crawl="one", allow_private=False, code=1)
    dashboard = start_dashboard_with_users(project)
    assert PASSWORD not in (project.directory / "crawls/users.json").read_text()
    for method, template in ROUTES:
        path = re.sub(r"\{\w+\}", "none", template.replace("{crawl}", "one"))
        payload = {"pattern": "nothing"} if method == "POST" else None
        required_rank = 1 if method == "POST" or path == "/start" else 0
        for request_path in (path, "/api" + path):
            assert dashboard.send_request(request_path, payload).status == 401
            for rank, role in enumerate(ROLES):
                response = dashboard.send_request(request_path, payload, role)
                assert response.status < 500, (request_path, role)
                assert (response.status == 403) == (rank < required_rank), (request_path, role)
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            for cross_site_headers in (
                {"Origin": "http://127.0.0.1:1"},
                {"Sec-Fetch-Site": "same-site"},
            ):
                response = dashboard.send_request(
                    request_path, payload, "admin", **cross_site_headers
                )
                assert (response.status == 403) == bool(payload)
            assert (
                dashboard.send_request(request_path, payload, "admin", Host="rebound.test").status
                == 403
            )
    assert dashboard.send_request("/", None, "admin", "wrong").status == 401
    assert dashboard.send_request("/", None, "x").status == 401
    project.run("dashboard", "--remove-user", "admin")
    assert dashboard.send_request("/", None, "admin").status == 401


def test_every_route_is_documented_and_no_argument_of_the_form_is_a_file_or_a_secret():
    text = (ROOT / "docs/dashboard.md").read_text()
    documented = {
        re.sub("[A-Z]{3,}$|NAME", "{}", route)
        for route in re.findall(r"`((?:GET|POST) /api\S+)`", text)
    }
    served = {f"{method} /api" + re.sub(r"\{\w+\}", "{}", path) for method, path in ROUTES}
    assert served - documented == {"GET /api/", "GET /api/metrics", "GET /api/static/{}"}
    path_options = {
        name for name, field in CrawlOptions.model_fields.items() if "Path" in str(field.annotation)
    }
    assert len(path_options) > 4
    assert (
        CrawlOptions.model_fields.keys() - path_options - get_option_names(SECRET)
        >= ALLOWED_ARGUMENTS
    )


def test_only_an_admin_reaches_private_addresses_and_no_secret_leaks(new_project, serve):
    token, site = "Token-0123456789", serve({"/": "<script>alert(1)</script>Hi", "/a": ""})
    project = new_project(CRAWLERS_TOKEN=token)
    dashboard = start_dashboard_with_users(project)

    def start_crawl(role, **payload):
        return dashboard.send_request(
            "/api/crawls", {"url": site.url, "render": "never", **payload}, role
        )

    for name in ("config", "scripts", "url_file", "browser", "proxy", "_job", "setting"):
        assert start_crawl("admin", **{name: "/tmp"}).status == 400
        assert start_crawl("admin", more=f"{name}=x").status == 400
    assert start_crawl("operator").status == 403
    assert start_crawl("operator", url="a.test", allow_private=True).status == 403
    assert site.log == []
    name = start_crawl("admin").data["crawl"]
    dashboard.wait_for_state(name, "ended", user="viewer")
    assert site.requested_paths == ["/"]
    assert not any(request.headers["Authorization"] for request in site.log)
    body = dashboard.send_request(f"/crawls/{name}/body?url={site.url}", None, "viewer")
    assert (body.headers.get_content_type(), body.text) == ("text/plain", site.pages["/"])
    for action in ("retry", "add", "resume"):
        path = f"/api/crawls/{name}/{action}"
        assert dashboard.send_request(path, {"urls": "/a"}, "operator").status == 403
        assert dashboard.send_request(path, {"urls": "/a"}, "admin").status == 200
    assert dashboard.wait_for_state(name, "ended", user="viewer")["pages"] == 2


def test_a_saved_job_starts_once_and_can_be_stopped_and_resumed(project, serve):
    token, site = "Token-0123456789", serve(build_tree_site(100, delay=0.25))
    site.pages["/99"] = StubResponse(status=404)
    project.write_file(
        "jobs.toml", f'retries = 0\n[jobs.daily]\nurl = "{site.url}"\ntoken = "{token}"'
    )
    dashboard = DashboardClient(project, "--config", "jobs.toml")
    with ThreadPoolExecutor() as executor:
        results = [
            *executor.map(lambda _: dashboard.send_request("/api/jobs/daily", {}).data, range(3))
        ]
    (name,) = {result["crawl"] for result in results}
    assert sorted(result["started"] for result in results) == [False, False, True]
    wait_until(lambda: len(site.requested_paths) > 5)
    assert dashboard.send_request(f"/api/crawls/{name}/stop", {}).data == {"stopping": True}
    assert dashboard.wait_for_state(name, "paused")["reason"] == "stopped"
    assert dashboard.send_request(f"/api/crawls/{name}/resume", {}).data == {"started": True}
    assert dashboard.send_request("/api/jobs/daily", {}).data == {"crawl": name, "started": False}
    assert (dashboard.wait_for_state(name, "ended")["pages"], site.repeated_paths) == (100, [])
    assert all(token in request.headers["Authorization"] for request in site.log)
    assert f'crawlers_failed{{crawl="{name}"}} 1\n' in dashboard.send_request("/metrics").text
    assert dashboard.send_request(f"/crawls/{name}/files/pages.csv").text.count("\n") == 101
    changes = dashboard.send_request(f"/api/crawls/{name}/files/changes.json")
    assert "no earlier crawl" in changes.data["error"]
    pages = ("/", "/start", "/api/start", f"/crawls/{name}", f"/crawls/{name}/log")
    assert not any(token in dashboard.send_request(path).text for path in pages)


def test_a_job_resumes_its_last_crawl_only_while_its_scope_is_unchanged(project, serve):
    site, job = serve(build_tree_site(9)), '[jobs.daily]\nurl = "{}"\nrun_pages = 1\ndepth = {}'
    project.write_file("jobs.toml", "")
    dashboard, names = DashboardClient(project, "--config", "jobs.toml"), []
    for depth in (5, 5, 6):
        project.write_file("jobs.toml", job.format(site.url, depth))
        names.append(dashboard.send_request("/api/jobs/daily", {}).data["crawl"])
        dashboard.wait_for_state(names[-1], "paused")
    assert names[0] == names[1] != names[2]


def test_invalid_input_gets_a_json_error(project, serve):
    node = serve({"*": StubResponse("null", type="application/json")})
    site = serve({"/": build_link_page("/a", title="Café [1]"), "/a": StubResponse(status=410)})
    project.crawl(site.url, crawl="one")
    project.write_file("scrapy.cfg", f"[deploy:odd]\nurl = {node.url}")
    send_request = DashboardClient(project).send_request
    for path, payload, status in [
        ("/api/crawls", {"url": site.url, "metadata": "x" * 500_000}, 400),
        ("/api/crawls", {"url": site.url, "metadata": "\ud800\0"}, 400),
        ("/api/crawls/one/resume", {"node": ["a"]}, 400),
        ("/api/crawls/none/stop", {}, 404),
        ("/api/nothing", None, 404),
    ]:
        assert ((response := send_request(path, payload)).status, [*response.data]) == (
            status,
            ["error"],
        )
    assert send_request("/api/nodes").data["nodes"][0]["is_up"] is False
    assert send_request("/api/crawls/one/page?url=/a").data["record"]["status"] == 410
    expected_counts = {"q=CAF%C3%89+[": 1, "q=caf_": 0, "q=*": 0, "failed=false": 2, "failed=on": 1}
    for query, expected_count in expected_counts.items():
        assert (
            len(send_request(f"/api/crawls/one/pages?{query}").data["pages"]) == expected_count
        ), query
    assert send_request("/api/crawls/one/retry", {"error": "500,410"}).data == {"queued": 1}
