"""The life cycle of a real site: install, seed, serve, list its pages, and read its data."""

import hashlib
import inspect
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from abc import ABC, abstractmethod
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from tests.sites import content
from tests.sites.namespace import is_network_isolated
from tests.support.project import ROOT

CACHE = ROOT / ".services" / "real-sites"
USERNAME, PASSWORD = "admin", "test-password-1"


class RealSite(ABC):
    """One application. Its templates and scripts are beside the module of its subclass."""

    name: str
    port: int
    """Fixed, because builds contain absolute URLs. The network namespace keeps it free."""
    content_selector: str
    """A CSS selector for the elements that have a page's own text, once it is loaded."""
    start_path = "/"
    debian_packages = ()
    npm_packages = ()
    pypi_packages = ()
    has_complete_html = True
    """Whether the served HTML has all of the content, so that `render=never` finds it."""

    known_excess_page_count = 0
    """The pages by which a crawl may exceed the target, where docs/benchmarks.md reports a miss."""

    data_directory: Path
    """While the site is served, a temporary copy of `data` in the build directory."""

    @property
    def origin(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self):
        return self.origin + self.start_path

    @property
    def source_directory(self):
        return Path(inspect.getfile(type(self))).parent

    @property
    def package_directory(self):
        packages = " ".join((*self.npm_packages, *self.pypi_packages, sys.implementation.cache_tag))
        return CACHE.resolve() / f"packages-{_compute_hash(packages.encode())}"

    @property
    def build_directory(self):
        sources = sorted(path for path in self.source_directory.rglob("*") if path.is_file())
        sources = [Path(content.__file__), *(path for path in sources if path.suffix != ".pyc")]
        source_hash = _compute_hash(b"".join(path.read_bytes() for path in sources))
        return CACHE.resolve() / f"{self.source_directory.name}-{source_hash}"

    def install(self):
        """Install the npm and PyPI packages. This needs the network."""
        _build_once(self.package_directory, self._install_packages)

    def build(self):
        """Seed the build directory, unless it is current. This needs no network."""
        _build_once(self.build_directory, self.seed)

    @contextmanager
    def serve(self):
        """Serve a fresh copy of the site's data at `url`."""
        assert is_network_isolated(), "real sites are served only under `python -m tests.sites`"
        self.build()
        with tempfile.TemporaryDirectory() as directory:
            self.data_directory = Path(directory)
            if (seeded_data := self.build_directory / "data").exists():
                shutil.copytree(seeded_data, directory, dirs_exist_ok=True)
            with self.run_servers():
                yield self

    @abstractmethod
    def seed(self, directory):
        """Write the site to `directory`, and all that its server can change to `data` in it."""

    @abstractmethod
    def run_servers(self):
        """Return a context manager that serves the site on `port`."""

    @abstractmethod
    def list_pages(self):
        """Return the path of each real page, according to the software. The site is served."""

    def dump_data(self):
        """Return the application's data as a set of rows, without its caches and sessions."""
        return dump_files(self.build_directory / "public")

    def get_crawl_arguments(self):
        """Return the arguments besides `url` that a crawl needs, such as a login's cookies."""
        return {}

    def _install_packages(self, directory):
        if self.npm_packages:
            flags = ["--no-audit", "--no-fund", "--save-exact", "--prefix", directory]
            run_command("npm", "install", *flags, *self.npm_packages)
        if self.pypi_packages:
            flags = ["--no-compile", "--target", directory]
            run_command(sys.executable, "-m", "pip", "install", *flags, *self.pypi_packages)


def run_command(*command, cwd=None, stdin_text="", **environment):
    """Run `command` with the additional variables `environment`, and return its output."""
    result = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env=build_environment(**environment),
        input=stdin_text,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


def build_environment(**variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment


def write_files(directory, texts_by_path):
    for name, text in texts_by_path.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def dump_files(directory, pattern="*"):
    paths = [path for path in directory.rglob(pattern) if path.is_file()]
    return {(str(path), _compute_hash(path.read_bytes())) for path in paths}


def dump_sqlite(path, ignored_tables=()):
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {
            (table, *row)
            for (table,) in tables
            if table not in ignored_tables
            for row in database.execute(f'SELECT * FROM "{table}"')
        }


def _compute_hash(data):
    return hashlib.sha256(data).hexdigest()[:12]


def _build_once(directory, build):
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if not (marker := directory / ".complete").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            build(directory)
            marker.touch()
