import asyncio
import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

from crawlers.dashboard.scrapyd import ScrapydNode
from tests.support.dashboard import DashboardClient
from tests.support.project import ROOT, SCRAPY, get_clean_environment, wait_until
from tests.support.servers import find_free_port, run_server
from tests.support.site import build_tree_site


def test_two_jobs_share_a_crawl_and_one_is_cancelled(
    new_project, serve, redis, mongo_uri, tmp_path
):
    site, port = serve(build_tree_site(1500, delay=0.05)), find_free_port()
    backend_urls = {"REDIS_URL": redis.url, "MONGO_URI": mongo_uri}
    node, checkout = new_project(**backend_urls), tmp_path / "checkout"
    node.write_file("scrapyd.conf", f"[scrapyd]\nhttp_port = {port}\npoll_interval = 0.1\n")
    shutil.copytree(ROOT / "crawlers", checkout / "crawlers")
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    config = (ROOT / "scrapy.cfg").read_text().replace("localhost:6800", f"127.0.0.1:{port}")
    (checkout / "scrapy.cfg").write_text(config)
    # The version distinguishes the egg's code from the installed checkout's.
    (checkout / "crawlers/__init__.py").write_text(
        (ROOT / "crawlers/__init__.py").read_text() + '__version__ += "+egg"\n'
    )

    def call_scrapyd(action, **parameters):
        url, data = f"http://127.0.0.1:{port}/{action}.json", urlencode(parameters).encode()
        with urlopen(url, data or None) as response:
            return json.load(response)

    bin_directory = Path(SCRAPY).parent
    environment = get_clean_environment() | backend_urls
    with run_server([bin_directory / "scrapyd"], port, cwd=node.directory, env=environment):
        deploy = [bin_directory / "scrapyd-deploy", "--deploy-all-targets"]
        deployed = subprocess.run(deploy, cwd=checkout, capture_output=True, text=True, check=True)
        assert '"status": "ok"' in deployed.stdout, deployed
        node.write_file("scrapy.cfg", config)
        dashboard = DashboardClient(node)
        arguments = {"url": site.url, "crawl": "shared", "timeout": 200}
        # Otherwise the first workers could finish the crawl while the last one is starting.
        with site.hold_responses(after=200):
            form = arguments | {"workers": 2, "node": "default"}
            assert dashboard.send_request("/api/crawls", form).data["started"]
            job = call_scrapyd("schedule", project="crawlers", spider="site", **arguments)
            wait_until(lambda: site.max_in_flight > 16, 120)
            (health,) = dashboard.send_request("/api/nodes").data["nodes"]
            assert (health["is_up"], health["running"], health["crawls"]) == (True, 2, ["shared"])
            assert health["version"] in deployed.stdout
            client = ScrapydNode("", f"http://127.0.0.1:{port}", "crawlers", None)
            assert asyncio.run(client.cancel_jobs("shared"))
        wait_until(lambda: call_scrapyd("daemonstatus")["finished"] == 2, 120)
    status = node.get_status("shared")
    assert (status["reason"], status["pages"], site.repeated_paths) == ("completed", 1500, [])
    assert sorted(run["reason"] for run in status["runs"]) == ["completed", *["interrupted"] * 2]
    assert all(request.headers["User-Agent"].endswith("+egg") for request in site.log)
    log_path = node.directory / f"logs/crawlers/site/{job['jobid']}.log"
    assert "Fetched 1,500 pages" in log_path.read_text()
