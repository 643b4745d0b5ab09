"""Renders with Playwright, in a browser that is started on first use and replaced if it dies."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy.settings import BaseSettings

from crawlers.downloader.browser.captures import take_captures
from crawlers.downloader.browser.page_loader import PageLoader
from crawlers.downloader.browser.render_job import RenderJob, RenderResult, summarize_error
from crawlers.downloader.browser.spa_navigation import SpaNavigationValidator
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.browser.tab_pool import TabPool
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.errors import CrawlError
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions

if TYPE_CHECKING:
    from crawlers.auth.cookies import CookieStore

_MAX_ATTEMPTS = 3
_MIN_TAB_OPEN_TIMEOUT = 30


class LocalBackend:
    """A `RenderBackend`. `local_storage` is the `origins` of a Playwright storage state."""

    def __init__(
        self,
        settings: BaseSettings,
        options: CrawlOptions,
        client: SubrequestClient,
        proxy: SubrequestProxy,
        cookies: CookieStore,
        local_storage: list[Any],
        files_directory: Path,
    ) -> None:
        self._options, self._client, self._local_storage = options, client, local_storage
        self._screenshot_directory = files_directory / "screenshots"
        self._open_pool = partial(TabPool.open, settings, options, proxy, cookies)
        self._spa_validator = SpaNavigationValidator()
        self._pool: TabPool | None = None
        self._pool_lock = asyncio.Lock()
        self._last_document_cookies = ""

    async def render_page(self, job: RenderJob) -> RenderResult:
        for _ in range(_MAX_ATTEMPTS):
            async with self._pool_lock:
                pool = self._pool = self._pool or await self._open_pool(self._local_storage)
            try:
                return await self._render_in_pool(pool, job)
            except CrawlError, RequestRescheduled:
                raise
            except Exception as error:
                failure = error
            if not self._client.is_running:
                raise RequestRescheduled
            if not await pool.is_alive():
                await self._close_pool(pool)
            elif isinstance(failure, TimeoutError):
                detail = f"its scripts did not end within {self._options.timeout:g} s"
                raise FetchError(ErrorCode.TIMEOUT, detail)
        raise FetchError(ErrorCode.BROWSER, summarize_error(failure))

    async def close(self) -> None:
        await self._close_pool(self._pool)

    async def _close_pool(self, pool: TabPool | None) -> None:
        async with self._pool_lock:
            if pool and pool is self._pool:
                self._pool = None
                await pool.close()

    async def _render_in_pool(self, pool: TabPool, job: RenderJob) -> RenderResult:
        options, is_tab_reusable = self._options, False
        async with asyncio.timeout(max(options.timeout, _MIN_TAB_OPEN_TIMEOUT)):
            await pool.cookies.push_cookies(job.url)
            tab = await pool.acquire_tab()
        try:
            result = await PageLoader(tab, job, options, self._spa_validator).load_page()
            if result.is_interrupted:
                raise RequestRescheduled
            await take_captures(tab, result, options, self._screenshot_directory)
            async with asyncio.timeout(options.timeout):
                if job.actions or result.snapshot.cookies != self._last_document_cookies:
                    self._last_document_cookies = result.snapshot.cookies
                    await pool.cookies.pull_cookies(job.url)
                if result.has_logged_in:
                    self._local_storage = (await pool.context.storage_state())["origins"]
                    pool.unload_apps()
            is_tab_reusable = not result.has_timed_out
            return result
        finally:
            await pool.release_tab(tab, is_reusable=is_tab_reusable)
