"""Generates reports, diffs and exports with the commands, and caches the files."""

import asyncio
import secrets
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import monotonic

from scrapy.settings import Settings

from crawlers.dashboard.command_process import run_command

FILE_COMMANDS = {
    **{f"report.{suffix}": ["report"] for suffix in ("html", "xlsx", "json")},
    **{f"changes.{suffix}": ["diff"] for suffix in ("html", "csv", "json")},
    **{f"{kind}.csv": ["export", kind] for kind in ("pages", "links", "resources", "items")},
    **{f"{kind}.jsonl": ["export", kind] for kind in ("pages", "items")},
    "sitemap.xml": ["export", "sitemap"],
    "crawl.warc.gz": ["export", "warc"],
}
_MAX_FILES = 20
_GRACE_SECONDS = 10
"""How long a new file may be served once, although a running crawl has already outdated it."""


@dataclass
class _CachedFile:
    path: Path
    crawl_state: str
    task: asyncio.Task[None] = field(init=False)
    generated_at: float = inf
    was_served: bool = False


class FileCache:
    """Keeps each file in `directory` until its crawl changes. Eviction deletes the file."""

    def __init__(self, settings: Settings, directory: Path) -> None:
        self._settings, self._directory = settings, directory
        self._files: dict[tuple[str, str], _CachedFile] = {}
        self._command_lock = asyncio.Lock()

    async def get_path(
        self, crawl: str, name: str, crawl_state: str, timeout: float | None
    ) -> Path | None:
        """Return the file `name` of `crawl`, or None if it is not ready after `timeout` seconds.

        A new `crawl_state` regenerates the file. Raises CrawlError if the command fails.
        """
        file = self._files.get((crawl, name)) or self._generate_file(crawl, name, crawl_state)
        is_fresh = not file.was_served and monotonic() < file.generated_at + _GRACE_SECONDS
        if file.task.done() and file.crawl_state != crawl_state and not is_fresh:
            file = self._generate_file(crawl, name, crawl_state)
        await asyncio.wait([file.task], timeout=timeout)
        if not file.task.done():
            return None
        if error := file.task.exception():
            self._files.pop((crawl, name), None)
            raise error
        file.was_served = True
        return file.path

    def _generate_file(self, crawl: str, name: str, crawl_state: str) -> _CachedFile:
        finished_keys = [key for key, file in self._files.items() if file.task.done()]
        for key in {*finished_keys[:-_MAX_FILES], *{(crawl, name)}.intersection(finished_keys)}:
            self._files.pop(key).path.unlink(missing_ok=True)
        file = _CachedFile(self._directory / secrets.token_hex(8) / name, crawl_state)

        async def write_file() -> None:
            async with self._command_lock:
                argv = [*FILE_COMMANDS[name], f"--crawl={crawl}", f"--output={file.path}"]
                await run_command(self._settings, argv)
            file.generated_at = monotonic()

        file.task = asyncio.create_task(write_file())
        self._files[crawl, name] = file
        return file
