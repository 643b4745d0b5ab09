"""For `workers=N`: the process that the user started is one worker, and starts the others.

Each of those stops gracefully when its standard input closes, which also happens if the main
process is killed.
"""

import asyncio
import logging
import os

from crawlers.invocation import WorkerCommand, WorkerConfig, split_run_pages
from crawlers.options import CrawlOptions

logger = logging.getLogger(__name__)


class WorkerProcessPool:
    def __init__(self, crawl_name: str, options: CrawlOptions, command: WorkerCommand) -> None:
        self._command = command
        self._configs = [WorkerConfig(crawl_name, pages) for pages in split_run_pages(options)[1:]]
        self._processes: list[asyncio.subprocess.Process] = []

    async def start_workers(self) -> None:
        for config in self._configs:
            process = await asyncio.create_subprocess_exec(
                *self._command.argv,
                env=os.environ | self._command.environment | config.to_environment(),
                stdin=asyncio.subprocess.PIPE,
                # Ctrl+C reaches only the main process, so each worker is stopped once.
                start_new_session=True,
            )
            self._processes.append(process)

    def stop_workers(self) -> None:
        for process in self._processes:
            assert process.stdin
            process.stdin.close()

    async def wait_for_workers(self) -> bool:
        """Return, once all have exited, whether there were any."""
        for process in self._processes:
            if (status := await process.wait()) < 0:
                logger.warning(
                    "The worker with process id %d was killed by signal %d.", process.pid, -status
                )
        self.stop_workers()
        return bool(self._processes)
