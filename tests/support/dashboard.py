"""Starts a dashboard process and sends requests to it."""

import json
from base64 import b64encode
from http.client import HTTPConnection
from urllib.parse import urlsplit

from tests.support.project import wait_until

PASSWORD = "correct horse é"


class DashboardClient:
    def __init__(self, project, *flags):
        # Without a scrapy.cfg of its own, it would use the nodes of a parent directory's.
        if not (project.directory / "scrapy.cfg").exists():
            project.write_file("scrapy.cfg", "")
        self.process = project.start("dashboard", "--port", "0", *flags)
        self.url = self.process.stdout.readline().split()[-1].rstrip("/")

    def send_request(self, path, payload=None, user=None, password=PASSWORD, **headers):
        """Send a GET, or POST `payload`. The response has `text`, and `data` if it is JSON."""
        if user:
            headers["Authorization"] = "Basic " + b64encode(f"{user}:{password}".encode()).decode()
        body = None if payload is None else json.dumps(payload)
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        headers["Content-Type"] = "application/json"
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        response.text = response.read().decode(errors="replace")
        is_json = "json" in response.headers.get("Content-Type", "")
        response.data = json.loads(response.text) if is_json else None
        connection.close()
        return response

    def wait_for_state(self, crawl, state, **options):
        path = f"/api/crawls/{crawl}"
        wait_until(
            lambda: self.send_request(path, **options).data.get("state") == state, poll_interval=0.2
        )
        return self.send_request(path, **options).data
