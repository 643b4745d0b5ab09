"""Next.js, which streams each article after a placeholder, and moves it there with a script."""

import json
import shutil
import signal
from dataclasses import asdict

from tests.sites.base import RealSite, build_environment, dump_files, run_command
from tests.sites.content import generate_articles
from tests.support.servers import run_server


class NextJs(RealSite):
    name = "nextjs"
    port = 8010
    content_selector = "main article, main:has(> h1)"
    npm_packages = ("next@16.5.3", "react@19.3.1", "react-dom@19.3.1")
    has_complete_html = False

    def seed(self, directory):
        shutil.copytree(self.source_directory / "app", directory / "app")
        articles = [asdict(article) for article in generate_articles(20)]
        (directory / "app/articles.json").write_text(json.dumps(articles))
        (directory / "node_modules").symlink_to(self.package_directory / "node_modules")
        # Turbopack follows no symbolic link out of its root.
        config = {"turbopack": {"root": str(directory.parent)}}
        (directory / "next.config.mjs").write_text(f"export default {json.dumps(config)}")
        run_command("node_modules/.bin/next", "build", cwd=directory, NEXT_TELEMETRY_DISABLED=1)

    def run_servers(self):
        command = ["node", "node_modules/.bin/next", "start", "-H", "127.0.0.1", "-p", self.port]
        environment = build_environment(NEXT_TELEMETRY_DISABLED=1)
        return run_server(
            command, self.port, signal.SIGKILL, cwd=self.build_directory, env=environment
        )

    def list_pages(self):
        articles = json.loads((self.build_directory / "app/articles.json").read_text())
        return ["/", *(f"/articles/{article['slug']}" for article in articles)]

    def dump_data(self):
        return dump_files(self.build_directory / "app")
