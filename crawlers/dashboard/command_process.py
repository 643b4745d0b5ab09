"""Runs this project's commands in subprocesses."""

import asyncio
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from tempfile import TemporaryFile

from scrapy.settings import BaseSettings

from crawlers.errors import CrawlError
from crawlers.storage.repository import get_setting

_BACKEND_SETTINGS = ("CRAWLS_DIR", "MONGO_URI", "REDIS_URL")


async def run_command(
    settings: BaseSettings,
    argv: list[str],
    environment: Mapping[str, str] = {},
    is_ready: Callable[[], bool] = lambda: False,
) -> None:
    """Start the command `argv`, and return when it succeeds or `is_ready` returns True.

    Raises CrawlError if it fails first. The process is detached, and is not an asyncio subprocess,
    so that restarting the dashboard interrupts no crawl.
    """
    backends = {name: get_setting(settings, name) or "" for name in _BACKEND_SETTINGS}
    with TemporaryFile() as stderr:
        try:
            process = subprocess.Popen(
                [sys.executable, "-m", "crawlers", *argv],
                env={**os.environ, **backends, **environment},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError, ValueError:
            raise CrawlError(
                f"Cannot run `{argv[0]}`: an argument is too long or is not valid text. Correct it."
            ) from None
        while not await asyncio.to_thread(is_ready) and process.poll() is None:
            await asyncio.sleep(0.05)
        if process.returncode and not await asyncio.to_thread(is_ready):
            stderr.seek(0)
            last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            fallback = f"`{argv[0]}` ended with exit status {process.returncode}. Run it again."
            raise CrawlError(last_line.removeprefix("Error: ") or fallback)
