"""DokuWiki, where each page links to its editor, revisions, backlinks, media manager and index."""

import os
import shutil
import time
from pathlib import Path

from tests.sites.base import RealSite, dump_files, run_command, write_files
from tests.sites.content import generate_articles
from tests.sites.servers import run_php_site

_DATA_DIRECTORIES = (
    *("attic", "cache", "index", "locks", "log", "meta", "pages", "tmp"),
    *("media", "media_attic", "media_meta"),
)
_PAGE_AGE_SECONDS = 30 * 24 * 3600
"""DokuWiki marks a page `noindex,nofollow` for five days after an edit."""


def _format_wikitext(article):
    sections = "".join(f"===== {name} =====\n{text}\n" for name, text in article.sections.items())
    links = "".join(f"  * [[{slug}]]\n" for slug in article.related_slugs)
    return f"====== {article.title} ======\n{article.summary}\n{sections}\n{links}"


class DokuWiki(RealSite):
    name = "dokuwiki"
    port = 8007
    content_selector = "div.page"
    debian_packages = ("nginx-light", "php-cgi", "dokuwiki")

    def seed(self, directory):
        # Without Debian's preload.php, the configuration is read from `conf`. Debian disables
        # the plugin `testing` by making it unreadable.
        ignore = shutil.ignore_patterns("preload.php", "testing")
        shutil.copytree("/usr/share/dokuwiki", directory / "public", ignore=ignore)
        (directory / "public/conf").mkdir()
        defaults = Path("/etc/dokuwiki")
        for pattern in ("*.conf", "dokuwiki.php", "license.php", "mediameta.php", "manifest.json"):
            for path in defaults.glob(pattern):
                shutil.copy(path, directory / "public/conf")
        shutil.copy(self.source_directory / "local.php", directory / "public/conf")

        for name in _DATA_DIRECTORIES:
            (directory / "data/wiki" / name).mkdir(parents=True)
        articles = generate_articles(30)
        files = {f"{article.slug}.txt": _format_wikitext(article) for article in articles}
        files["start.txt"] = "====== Start ======\nBegin with the first article, [[article-0]].\n"
        write_files(directory / "data/wiki/pages", files)
        for path in directory.glob("data/wiki/pages/*"):
            os.utime(path, (time.time() - _PAGE_AGE_SECONDS,) * 2)
        run_command("php", directory / "public/bin/indexer.php", SITE_DATA=directory / "data")

    def run_servers(self):
        return run_php_site(self, self.build_directory / "public", SITE_DATA=self.data_directory)

    def list_pages(self):
        page_ids = (self.data_directory / "wiki/index/page.idx").read_text().split()
        return [f"/doku.php?id={page_id}" for page_id in page_ids]

    def dump_data(self):
        names = ("pages", "attic", "media")
        return set().union(*(dump_files(self.data_directory / "wiki" / name) for name in names))
