"""Starts and stops runs, on this machine or on a Scrapyd node."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader

from crawlers.dashboard.command_process import run_command
from crawlers.dashboard.scrapyd import ScrapydNode, read_nodes
from crawlers.dashboard.starting import LaunchSpec, format_argument
from crawlers.errors import CrawlError, NotFoundError, UsageError
from crawlers.frontier.queue_admin import stop_workers
from crawlers.items import get_timestamp
from crawlers.options import gather_arguments, validate_options
from crawlers.options.model import SCOPE, SECRET, get_option_names
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.crawl_selection import generate_crawl_name
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.rows import RunRow

_JOB_CRAWL_NAME = re.compile(r"(?P<job>.+)-\d{8}-\d{9}-[\da-f]{4}")


class CrawlLauncher:
    """Launches crawls, and the saved jobs in `config_path`. An invalid file raises UsageError."""

    def __init__(
        self, repository: CrawlRepository, settings: Settings, config_path: str | None
    ) -> None:
        self._repository, self._settings, self._config_path = repository, settings, config_path
        self.nodes = read_nodes()
        spider_names = get_spider_loader(settings).list()
        self.spider_names = sorted(spider_names, key=lambda name: (name != "site", name))
        self._lock = asyncio.Lock()
        self.load_jobs()

    def load_jobs(self) -> dict[str, dict[str, Any]]:
        """Return each saved job's arguments, merged over the config file's top-level ones."""
        defaults = gather_arguments({"config": self._config_path} if self._config_path else {})
        jobs = validate_options({"jobs": defaults.pop("jobs", {})}).jobs
        if any("crawl" in arguments for arguments in (defaults, *jobs.values())):
            raise UsageError(
                f"Saved jobs name their crawls. Remove crawl from {self._config_path}."
            )
        return {name: defaults | arguments | {"config": ""} for name, arguments in jobs.items()}

    async def start_crawl(self, spec: LaunchSpec) -> str:
        """Start a new crawl, and return its name."""
        async with self._lock:
            used_names = await asyncio.to_thread(self._list_crawl_names)
            urls = list(validate_options({"url": spec.arguments.get("url", ())}).url)
            default_name = generate_crawl_name(urls, spec.spider, used_names)
            name = spec.arguments.setdefault("crawl", default_name)
            if name in used_names or _JOB_CRAWL_NAME.fullmatch(name):
                raise UsageError(f"The crawl {name!r} exists. Resume it, or choose another name.")
            await self._start_run(spec)
        return name

    async def resume_crawl(self, spec: LaunchSpec) -> bool:
        """Start a run and return True, or return False if the crawl is already running."""
        async with self._lock:
            return await self._start_unless_running(spec)

    def find_job(self, crawl_name: str) -> str | None:
        """Return the saved job that created the crawl `crawl_name`, if any."""
        match = _JOB_CRAWL_NAME.fullmatch(crawl_name)
        return match["job"] if match and match["job"] in self.load_jobs() else None

    async def run_job(self, job: str, crawl_name: str | None = None) -> tuple[str, bool]:
        """Resume `crawl_name`, or the last crawl of `job` if it is unfinished, or start a new one.

        Return the crawl's name, and whether a run started.
        """
        if (values := self.load_jobs().get(job)) is None:
            raise NotFoundError(f"There is no saved job {job[:80]!r}. /start lists the jobs.")
        arguments = {name: format_argument(value) for name, value in values.items()}
        spider, node = arguments.pop("spider", "site"), arguments.pop("node", None)
        scope_hash = _hash_scope(spider, arguments)
        async with self._lock:
            crawls = await asyncio.to_thread(self._repository.list_crawls)
            end_reasons = {info.key: info.reason for info in crawls}
            scheduled = await self._list_scheduled_crawls(node)
            job_crawls = [name for name in (*end_reasons, *scheduled) if self.find_job(name) == job]
            last = max(job_crawls, default="")
            is_running = last in scheduled or (
                last and await asyncio.to_thread(self._is_running, last)
            )
            # A crawl cannot be resumed with another scope.
            is_resumable = is_running or (last.endswith(scope_hash) and not end_reasons.get(last))
            new_name = f"{job}-{f'{datetime.now(UTC):%Y%m%d-%H%M%S%f}'[:-3]}-{scope_hash}"
            name = arguments["crawl"] = crawl_name or (last if is_resumable else new_name)
            if end_reasons.get(name):
                raise UsageError(f"The crawl {name!r} has ended. Retry its failures first.")
            return name, await self._start_unless_running(LaunchSpec(spider, arguments, node))

    async def stop_crawl(self, name: str) -> bool:
        """Signal the workers of the crawl `name` to stop, and return whether there are any."""

        async def cancel_node_jobs(node: ScrapydNode) -> bool:
            with suppress(CrawlError):
                return await node.cancel_jobs(name)
            return False

        def request_stop() -> bool:
            with self._repository.open(name) as crawl:
                return stop_workers(crawl)

        is_stored = name in await asyncio.to_thread(self._list_crawl_names)
        has_workers = is_stored and await asyncio.to_thread(request_stop)
        has_node_jobs = any(await asyncio.gather(*map(cancel_node_jobs, self.nodes.values())))
        if not is_stored and not has_node_jobs:
            raise NotFoundError(f"There is no crawl {name[:100]!r}. /crawls lists the crawls.")
        return has_workers or has_node_jobs

    async def _start_unless_running(self, spec: LaunchSpec) -> bool:
        name = spec.arguments["crawl"]
        is_scheduled = name in await self._list_scheduled_crawls(spec.node)
        if is_scheduled or await asyncio.to_thread(self._is_running, name):
            return False
        await self._start_run(spec)
        return True

    async def _start_run(self, spec: LaunchSpec) -> None:
        """Schedule the run on its node, or start it here and wait until it joins its crawl."""
        arguments, started_at = dict(spec.arguments), get_timestamp()
        secret_names = {name for name in get_option_names(SECRET) if arguments.get(name)}
        if any(strip_userinfo(url) != url for url in re.split(r'[\s"]', arguments.get("url", ""))):
            secret_names.add("url")
        if spec.node:
            if secret_names:
                raise UsageError(
                    f"Scrapyd would log {min(secret_names)}. Put it in the node's environment."
                )
            await self._get_node(spec.node).schedule_job(spec.spider, arguments)
            return
        if spec.spider not in self.spider_names:
            raise UsageError(f"There is no spider {spec.spider[:80]!r}. /start lists the spiders.")
        # Every local user can read a process's arguments, but not its environment.
        environment = {f"CRAWLERS_{name.upper()}": arguments.pop(name) for name in secret_names}
        argv = ["crawl", spec.spider, *(f"-a{name}={value}" for name, value in arguments.items())]
        await run_command(
            self._settings, argv, environment, lambda: self._has_run(arguments["crawl"], started_at)
        )

    def _get_node(self, name: str) -> ScrapydNode:
        if name not in self.nodes:
            raise UsageError(f"There is no node {name[:80]!r}. Add it to scrapy.cfg.")
        return self.nodes[name]

    async def _list_scheduled_crawls(self, node: str | None) -> list[str]:
        return list((await self._get_node(node).list_jobs()).values()) if node else []

    def _list_crawl_names(self) -> set[str]:
        return {info.key for info in self._repository.list_crawls()}

    def _is_running(self, name: str) -> bool:
        with suppress(CrawlError), self._repository.open(name) as crawl:
            return bool(crawl.queue.list_workers())
        return False

    def _has_run(self, name: str, since: str) -> bool:
        with suppress(CrawlError), self._repository.open(name) as crawl:
            return any(run.started_at >= since for run in crawl.store.iter_rows(RunRow))
        return False


def _hash_scope(spider: str, arguments: dict[str, str]) -> str:
    """Return the suffix of a job's crawl names. Stored names depend on this format."""
    scope_names = get_option_names(SCOPE) - {"url"}
    scope = [
        spider,
        sorted((name, value) for name, value in arguments.items() if name in scope_names),
        strip_userinfo(arguments.get("url", "")),
        sorted(arguments.keys() & get_option_names(SECRET)),
    ]
    return sha256(repr(scope).encode()).hexdigest()[:4]
