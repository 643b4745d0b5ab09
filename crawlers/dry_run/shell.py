"""The console of `scrapy shell`. It runs in the main thread, and the crawler in another."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler, CrawlerProcessBase
from scrapy.http import Response
from scrapy.shell import Shell

from crawlers.dry_run.fetching import fetch_page, run_dry_crawler
from crawlers.errors import CrawlError
from crawlers.terminal import print_error


class PageShell(Shell):
    """Scrapy's shell, whose `fetch` gets a page as the crawl does."""

    def fetch(self, request_or_url: Request | str, *args: Any, **kwargs: Any) -> None:
        """A failure ends `shell -c`. In the console, it is printed and `response` is None."""
        try:
            super().fetch(request_or_url, *args, **kwargs)
        except CrawlError as error:
            if self.code:
                raise
            print_error(error)
            self.populate_vars()

    def populate_vars(
        self,
        response: Response | None = None,
        request: Request | None = None,
        spider: Spider | None = None,
    ) -> None:
        super().populate_vars(response, request, self.spider)

    async def _schedule(self, request: Request, spider: Spider | None) -> Response:
        return await fetch_page(self.crawler, request)


@contextmanager
def run_in_background(
    process: CrawlerProcessBase, crawler: Crawler
) -> Iterator[asyncio.AbstractEventLoop]:
    """Keep `crawler` open in a thread, and yield its event loop. Raises its start-up error."""
    opened: Future[asyncio.AbstractEventLoop] = Future()
    closed: Future[None] = Future()

    async def wait_until_closed() -> None:
        opened.set_result(asyncio.get_running_loop())
        await asyncio.shield(asyncio.wrap_future(closed))

    def run_crawler(loop: asyncio.AbstractEventLoop) -> None:
        asyncio.set_event_loop(loop)
        run_dry_crawler(process, crawler, wait_until_closed, install_signal_handlers=False)

    with ThreadPoolExecutor(1, "crawler") as executor:
        finished = executor.submit(run_crawler, asyncio.get_event_loop())
        try:
            futures: list[Future[Any]] = [opened, finished]
            wait(futures, return_when=FIRST_COMPLETED)
            if not opened.done():
                finished.result()
            yield opened.result()
        finally:
            closed.set_result(None)
