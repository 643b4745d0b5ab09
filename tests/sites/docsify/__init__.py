"""Docsify, which renders Markdown in the browser and links each heading as `#/page?id=heading`."""

import shutil

from tests.sites.base import RealSite, write_files
from tests.sites.content import generate_articles
from tests.sites.servers import run_nginx


class Docsify(RealSite):
    name = "docsify"
    port = 8002
    content_selector = "article:has(h1)"
    debian_packages = ("nginx-light",)
    npm_packages = ("docsify@5.1.0",)
    has_complete_html = False

    def seed(self, directory):
        articles = generate_articles(19, section_count=8)
        files = {f"{article.slug}.md": article.format_markdown("{}.md") for article in articles}
        # The request for this embedded file fails, because its host does not resolve.
        files["article-3.md"] += "\n[Licence](https://files.example.test/licence.md ':include')\n"
        files["README.md"] = (
            "# Generated manual\n\nThe sidebar lists every article of the manual.\n"
        )
        files["_sidebar.md"] = "".join(
            f"- [{article.title}]({article.slug}.md)\n" for article in articles
        )
        write_files(directory / "public", files)
        distribution = self.package_directory / "node_modules/docsify/dist"
        shutil.copy(distribution / "docsify.min.js", directory / "public")
        shutil.copy(distribution / "themes/core.min.css", directory / "public")
        shutil.copy(self.source_directory / "index.html", directory / "public")

    def run_servers(self):
        return run_nginx(self, self.build_directory / "public")

    def list_pages(self):
        paths = sorted(self.build_directory.glob("public/article-*.md"))
        return ["/", *(f"/#/{path.stem}" for path in paths)]
