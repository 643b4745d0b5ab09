"""VitePress, whose complete HTML is hydrated by Vue, which then adds a table of contents."""

import json
import re

from tests.sites.base import RealSite, run_command, write_files
from tests.sites.content import generate_articles
from tests.sites.servers import run_nginx


class VitePress(RealSite):
    name = "vitepress"
    port = 8009
    content_selector = "main"
    debian_packages = ("nginx-light",)
    npm_packages = ("vitepress@1.6.4",)

    def seed(self, directory):
        articles = generate_articles(39)
        sidebar = [{"text": article.title, "link": f"/{article.slug}"} for article in articles]
        config = {
            "title": "Generated manual",
            "srcDir": "docs",
            "outDir": "public",
            "sitemap": {"hostname": self.origin},
            "themeConfig": {"sidebar": sidebar, "search": {"provider": "local"}},
        }
        files = {f"docs/{each.slug}.md": each.format_markdown("{}.md") for each in articles}
        files["docs/index.md"] = (
            "# Introduction\n\nThe sidebar lists every article of the manual.\n"
        )
        files[".vitepress/config.mjs"] = f"export default {json.dumps(config)}"
        write_files(directory, files)
        (directory / "node_modules").symlink_to(self.package_directory / "node_modules")
        run_command("node_modules/.bin/vitepress", "build", cwd=directory)

    def run_servers(self):
        return run_nginx(self, self.build_directory / "public", "error_page 404 /404.html;")

    def list_pages(self):
        sitemap = (self.build_directory / "public/sitemap.xml").read_text()
        return re.findall(f"<loc>{self.origin}(.*?)</loc>", sitemap)
