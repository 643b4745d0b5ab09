"""Django's admin, where every combination of sort order and filters has a URL."""

import sys

from tests.sites.base import (
    PASSWORD,
    USERNAME,
    RealSite,
    build_environment,
    dump_sqlite,
    run_command,
)
from tests.support.servers import run_server


class DjangoAdmin(RealSite):
    name = "django-admin"
    port = 8004
    content_selector = "#content h1, #result_list, #change-history, .readonly"
    start_path = "/admin/"
    pypi_packages = ("django==6.1.4",)

    def seed(self, directory):
        (data_directory := directory / "data").mkdir()
        self._run_django(data_directory, "startproject", "project", ".")
        self._run_django(data_directory, "migrate", "--settings=project.settings")
        self._run_script(data_directory, "seed.py")

    def run_servers(self):
        command = [sys.executable, "manage.py", "runserver", "--noreload", self.port]
        environment = build_environment(PYTHONPATH=self.package_directory)
        return run_server(command, self.port, cwd=self.data_directory, env=environment)

    def list_pages(self):
        return self._run_script(self.data_directory, "list_pages.py").split()

    def dump_data(self):
        return dump_sqlite(self.data_directory / "db.sqlite3")

    def get_crawl_arguments(self):
        # Every page of the admin has `<meta name="robots" content="NONE,NOARCHIVE">`.
        cookies = (self.data_directory / "cookies.txt").read_text()
        return {"cookies": cookies, "follow_nofollow": "true"}

    def _run_script(self, directory, name):
        script = (self.source_directory / name).read_text()
        flags = ["--settings=project.settings", "--no-imports"]
        return self._run_django(directory, "shell", *flags, "--command", script)

    def _run_django(self, directory, *arguments):
        environment = {"PYTHONPATH": self.package_directory, "SITE_LOGIN": f"{USERNAME} {PASSWORD}"}
        return run_command(sys.executable, "-m", "django", *arguments, cwd=directory, **environment)
