"""MkDocs Material. Its scripts add a link to `?q=`, and move code annotations out of the text."""

import json
import random
import shutil
import sys

from tests.sites.base import RealSite, run_command, write_files
from tests.sites.content import generate_articles, generate_sentence
from tests.sites.servers import run_nginx

_EXAMPLES = """
```python
print("example")  # (1)!
```

1.  {}

=== "Linux"

    {}

=== "Windows"

    {}
"""


class MkDocs(RealSite):
    name = "mkdocs"
    port = 8001
    content_selector = "article"
    debian_packages = ("nginx-light",)
    pypi_packages = ("mkdocs-material==9.8.4",)

    def seed(self, directory):
        rng = random.Random(2)
        files = {"index.md": f"# Generated manual\n\n{generate_sentence(rng)}\n"}
        for article in generate_articles(59):
            examples = _EXAMPLES.format(*(generate_sentence(rng) for _ in range(3)))
            files[f"{article.slug}.md"] = article.format_markdown("{}.md") + examples
        write_files(directory / "docs", files)
        shutil.copy(self.source_directory / "mkdocs.yml", directory)
        environment = {"PYTHONPATH": self.package_directory, "SITE_URL": self.url}
        run_command(sys.executable, "-m", "mkdocs", "build", cwd=directory, **environment)

    def run_servers(self):
        return run_nginx(self, self.build_directory / "public", "error_page 404 /404.html;")

    def list_pages(self):
        index = json.loads((self.build_directory / "public/search/search_index.json").read_text())
        return sorted({"/" + entry["location"].partition("#")[0] for entry in index["docs"]})
