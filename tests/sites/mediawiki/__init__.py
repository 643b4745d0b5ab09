"""MediaWiki, where each article links to its edit, history and information pages."""

import json
from pathlib import Path
from urllib.request import urlopen

from tests.sites.base import PASSWORD, USERNAME, RealSite, dump_sqlite, run_command, write_files
from tests.sites.content import CATEGORIES, generate_articles
from tests.sites.servers import run_php_site

_ROOT = Path("/usr/share/mediawiki")
_CATEGORY_NAMESPACE = 14


def _format_wikitext(article):
    sections = "".join(f"== {heading} ==\n{text}\n" for heading, text in article.sections.items())
    links = "".join(f"* [[{slug}]]\n" for slug in article.related_slugs)
    return f"{article.summary}\n{sections}{links}[[Category:{article.category}]]"


class MediaWiki(RealSite):
    name = "mediawiki"
    port = 8003
    content_selector = ".mw-parser-output"
    debian_packages = ("nginx-light", "php-cgi", "php-sqlite3", "php-apcu", "mediawiki")

    def seed(self, directory):
        run_command(
            *("php", _ROOT / "maintenance/install.php", "--dbtype=sqlite", "--dbname=wiki"),
            *(f"--dbpath={directory}/data", f"--confpath={directory}", "--skins=Vector"),
            *(f"--server={self.origin}", "--scriptpath=", f"--pass={PASSWORD}"),
            *("Generated wiki", USERNAME),
        )
        files = {article.slug: _format_wikitext(article) for article in generate_articles(40)}
        files |= {f"Category:{name}": f"These are the {name} of the wiki." for name in CATEGORIES}
        files["Main Page"] = "".join(f"* [[:Category:{name}]]\n" for name in CATEGORIES)
        write_files(directory / "texts", files)
        environment = self._get_environment(directory / "data")
        command = ["php", _ROOT / "maintenance/importTextFiles.php", "--overwrite", "--rc"]
        run_command(*command, *files, cwd=directory / "texts", **environment)
        run_command("php", _ROOT / "maintenance/runJobs.php", **environment)

    def run_servers(self):
        return run_php_site(self, _ROOT, **self._get_environment(self.data_directory))

    def list_pages(self):
        paths = []
        for namespace in (0, _CATEGORY_NAMESPACE):
            query = f"action=query&format=json&list=allpages&aplimit=max&apnamespace={namespace}"
            with urlopen(f"{self.origin}/api.php?{query}") as response:
                pages = json.load(response)["query"]["allpages"]
            paths += [f"/index.php/{page['title'].replace(' ', '_')}" for page in pages]
        return paths

    def dump_data(self):
        return dump_sqlite(self.data_directory / "wiki.sqlite", {"module_deps", "objectcache"})

    def _get_environment(self, data_directory):
        return {
            "MW_CONFIG_FILE": self.source_directory / "LocalSettings.php",
            "SITE_BUILD": self.build_directory,
            "SITE_DATA": data_directory,
        }
