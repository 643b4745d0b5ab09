"""WordPress on MariaDB, as a visitor sees it and as its administrator does."""

import json
import re
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, Request, build_opener, urlopen

from parsel import Selector

from tests.sites.base import PASSWORD, USERNAME, RealSite, run_command
from tests.sites.content import generate_articles
from tests.sites.servers import get_system_user, run_php_site, run_socket_server

# A logged-in crawl skips the first two as `unsafe_action`: one stores a draft, and the other is
# named like an action. The rest redirect, or repeat another screen.
_UNLISTED_SCREENS = re.compile(r"(post-new|erase-personal-data|nav-menus|index|customize)\.php")


def _get_mariadb_flags(data_directory):
    flags = ["--no-defaults", f"--datadir={data_directory}/mariadb", "--innodb-log-file-size=4M"]
    return [*flags, f"--user={get_system_user()}", "--innodb-flush-log-at-trx-commit=0"]


def _run_mariadb(data_directory):
    socket_path = data_directory / "mariadb.sock"
    flags = ["--skip-networking", "--skip-grant-tables", f"--socket={socket_path}"]
    return run_socket_server(["mariadbd", *_get_mariadb_flags(data_directory), *flags], socket_path)


class WordPress(RealSite):
    name = "wordpress"
    port = 8005
    content_selector = ".entry-content"
    debian_packages = (
        *("nginx-light", "php-cgi", "php-xml", "mariadb-server-core"),
        *("wordpress", "wordpress-theme-twentytwentyone"),
    )

    def seed(self, directory):
        # Debian links wp-config.php to /etc, and libraries and themes to other packages.
        (directory / "data/mariadb").mkdir(parents=True)
        run_command("cp", "-rL", "/usr/share/wordpress", directory / "public")
        shutil.copy(self.source_directory / "wp-config.php", directory / "public")
        articles = json.dumps([asdict(article) for article in generate_articles(12)])
        with _run_mariadb(directory / "data"):
            self._run_php(directory / "data", "seed.php", USERNAME, PASSWORD, stdin_text=articles)

    @contextmanager
    def run_servers(self):
        locations = "location / { try_files $uri $uri/ /index.php?$args; }"
        environment = {"SITE_DATA": self.data_directory, "SITE_ORIGIN": self.origin}
        with (
            _run_mariadb(self.data_directory),
            run_php_site(self, self.build_directory / "public", locations, **environment),
        ):
            yield

    def list_pages(self, *arguments):
        urls = self._run_php(self.data_directory, "list_pages.php", *arguments).split()
        return [url.removeprefix(self.origin) for url in urls]

    def dump_data(self):
        return set(self._run_php(self.data_directory, "dump_data.php").splitlines())

    def _run_php(self, data_directory, script, *arguments, stdin_text=""):
        return run_command(
            *("php", self.source_directory / script, *arguments),
            cwd=self.build_directory / "public",
            stdin_text=stdin_text,
            SITE_DATA=data_directory,
            SITE_ORIGIN=self.origin,
        )


class WordPressAdmin(WordPress):
    name = "wordpress-admin"
    known_excess_page_count = 200
    port = 8006
    content_selector = ".entry-content, #wpbody-content h1"
    start_path = "/wp-admin/"

    def list_pages(self):
        """Return the public pages, the editor of each post, and the screens of the menu."""
        request = Request(self.url, headers={"Cookie": self.get_crawl_arguments()["cookies"]})
        with urlopen(request) as response:
            hrefs = Selector(response.read().decode()).css("#adminmenu a::attr(href)").getall()
        screens = {f"/wp-admin/{href}" for href in hrefs if not _UNLISTED_SCREENS.match(href)}
        return [*super().list_pages("admin"), "/wp-admin/", *sorted(screens)]

    def get_crawl_arguments(self):
        cookie_processor = HTTPCookieProcessor()
        form = urlencode({"log": USERNAME, "pwd": PASSWORD}).encode()
        build_opener(cookie_processor).open(f"{self.origin}/wp-login.php", form).close()
        cookies = {cookie.name: cookie.value for cookie in cookie_processor.cookiejar}
        # robots.txt disallows /wp-admin/.
        return {"cookies": "; ".join(map("=".join, cookies.items())), "robots": "false"}
