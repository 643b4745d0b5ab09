"""Runs the real commands as subprocesses, in a temporary directory."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.fork_server import ForkedProcess

ROOT = Path(__file__).parents[2]
SCRAPY = str(Path(sys.executable).with_name("scrapy"))


def wait_until(condition, timeout=60, poll_interval=0.005):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout} s"
        time.sleep(poll_interval)


def is_proxy_variable(name):
    return name.lower().endswith("_proxy")


def remove_proxy_variables():
    """Keep the developer's proxy away from this process and its children."""
    for name in list(filter(is_proxy_variable, os.environ)):
        del os.environ[name]


def get_clean_environment():
    """Return `os.environ` without the variables that configure a crawl."""
    # Bytecode is cached, as it is for users: compiling would take a tenth of each start.
    excluded_prefixes = ("CRAWL", "MONGO_URI", "REDIS_URL", "SCRAPY", "PYTHONDONTWRITEBYTECODE")
    return {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith(excluded_prefixes) or is_proxy_variable(name))
    }


def build_crawl_command(url=None, *flags, spider="site", **arguments):
    spider_arguments = ({"url": url} if url else {}) | arguments
    pairs = [part for name, value in spider_arguments.items() for part in ("-a", f"{name}={value}")]
    return ["crawl", spider, *pairs, *flags]


class ScrapyProject:
    """Runs commands in `directory` with the variables `environment`, and reads their results."""

    expects_traceback = False

    def __init__(self, directory, **environment):
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.environment = get_clean_environment() | {"PYTHONPATH": "."}
        self._python_variables = self._get_python_variables()
        self.environment |= environment | {"SCRAPY_SETTINGS_MODULE": "crawlers.settings"}
        self._processes = []

    def _get_python_variables(self):
        return {item for item in self.environment.items() if item[0].startswith("PYTHON")}

    def start(self, *command, **popen_options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        needs_interpreter = (
            popen_options
            or self._get_python_variables() != self._python_variables
            or (self.directory / "sitecustomize.py").exists()
        )
        start_process = subprocess.Popen if needs_interpreter else ForkedProcess
        process = start_process(
            [SCRAPY, *command],
            cwd=self.directory,
            env=self.environment,
            text=True,
            start_new_session=True,
            **pipes | popen_options,
        )
        self._processes.append(process)
        return process

    def wait_for_exit(self, process, code=0, stdin_text=""):
        """Wait for a command, check its exit status, and return all that it printed."""
        output = "".join(process.communicate(stdin_text, timeout=200))
        assert process.returncode == code, output
        assert "Traceback" not in output or self.expects_traceback, output
        return output

    def run(self, *command, code=0, stdin_text="", **popen_options):
        return self.wait_for_exit(self.start(*command, **popen_options), code, stdin_text)

    def crawl(self, url=None, *flags, code=0, **arguments):
        return self.run(*build_crawl_command(url, *flags, **arguments), code=code)

    def start_crawl(self, url=None, *flags, **arguments):
        return self.start(*build_crawl_command(url, *flags, **arguments))

    def run_expecting_error(self, *command, code=2):
        """Run a command that must fail, and return its one-line error message."""
        (line,) = self.run(*command, code=code).splitlines()
        return line

    @contextmanager
    def open(self, name=None):
        from scrapy.settings import Settings

        from crawlers.storage.repository import CrawlRepository

        settings = {"CRAWLS_DIR": str(self.directory / "crawls")} | self.environment
        with (
            closing(CrawlRepository(Settings(settings))) as repository,
            repository.open(name) as crawl,
        ):
            yield crawl

    def read_records(self, site=None, name=None):
        """Return the stored items by URL, or by path for those on `site`."""
        with self.open(name) as crawl:
            items = [record.item for record in crawl.store.iter_records()]
        by_url = {item.url.removeprefix(site.url if site else ""): item for item in items}
        assert len(by_url) == len(items), "a URL is stored twice"
        return by_url

    def read_contents(self, name=None):
        """Return the stored data that must not depend on timing, interruptions or the backend."""
        from crawlers.storage.store import WITH_BODY

        with self.open(name) as crawl:
            records = sorted(crawl.store.iter_records(WITH_BODY), key=lambda record: record.key)
        return [
            (record.item.url, record.item.status, record.item.error, record.item.links, record.body)
            for record in records
        ]

    def read_bodies(self, site, name=None):
        """Return the stored text of each page, by path."""
        from crawlers.storage.store import WITH_BODY

        with self.open(name) as crawl:
            records = crawl.store.iter_records(WITH_BODY)
            return {record.item.url.removeprefix(site.url): record.text for record in records}

    def get_status(self, name=None):
        from crawlers.audit.status import get_status

        with self.open(name) as crawl:
            return get_status(crawl)

    def find_stored_secrets(self, *secrets):
        """Return the `secrets` that occur in the crawl files' tables or bodies."""
        stored = b"".join(path.read_bytes() for path in self.directory.glob("crawls/*.sqlite*"))
        stored += b"".join(body or b"" for *_, body in self.read_contents())
        return [secret for secret in secrets if secret.encode() in stored]

    def write_file(self, name, content):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read_json_lines(self, name):
        return [json.loads(line) for line in (self.directory / name).read_text().splitlines()]

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
