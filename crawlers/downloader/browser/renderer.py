"""Renders pages through the backend that the options select."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from scrapy.http import HtmlResponse
from scrapy.settings import BaseSettings

from crawlers.downloader.browser.actions import PageAction
from crawlers.downloader.browser.render_job import (
    BrowserUnavailableError,
    RenderJob,
    RenderResult,
    resolve_encoding,
)
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.entries import EntryFactory
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.limits import LimitExceededError
from crawlers.parsing.sandbox import check_html

if TYPE_CHECKING:
    from crawlers.auth.cookies import CookieStore
    from crawlers.auth.credentials import SiteCredentials
    from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy


class RenderBackend(Protocol):
    async def render_page(self, job: RenderJob) -> RenderResult:
        """Raises what `PageRenderer.render_page` does."""

    async def close(self) -> None: ...


class PageRenderer:
    """Creates the backend on first use, limits its concurrency, and checks the size of each DOM."""

    def __init__(
        self,
        options: CrawlOptions,
        actions: list[PageAction],
        client: SubrequestClient,
        create_backend: Callable[[], RenderBackend],
        create_proxy: Callable[[], SubrequestProxy],
    ) -> None:
        self.actions, self.create_proxy = actions, create_proxy
        self.browser_error: str | None = None
        """Why the browser did not start. It is not tried again."""
        self._max_size, self._client = options.max_size, client
        self._tab_slots = asyncio.Semaphore(options.tabs)
        self._create_backend = create_backend
        self._backend: RenderBackend | None = None

    async def render_page(self, job: RenderJob) -> RenderResult:
        """Raises BrowserUnavailableError, FetchError, RequestRescheduled or CrawlError."""
        async with self._tab_slots:
            if not self._client.is_running:
                raise RequestRescheduled
            if self.browser_error:
                raise BrowserUnavailableError(self.browser_error)
            self._backend = self._backend or self._create_backend()
            try:
                result = await self._backend.render_page(job)
            except BrowserUnavailableError as error:
                self.browser_error = str(error)
                raise
        if len(result.snapshot.html) > self._max_size:
            detail = f"the rendered page is over max_size={self._max_size}"
            raise FetchError(ErrorCode.TOO_LARGE, detail)
        try:
            await check_html(result.snapshot.html, result.snapshot.url)
        except LimitExceededError as error:
            raise FetchError(ErrorCode.TOO_LARGE, f"once rendered, {error}") from None
        return result

    async def render_login_page(
        self, response: HtmlResponse, actions: Sequence[PageAction]
    ) -> RenderResult:
        """Run `actions` on `response`, and let them navigate anywhere. Raises as `render_page`."""
        job = RenderJob(response.url, resolve_encoding(response), actions, is_login=True)
        return await self.render_page(job)

    async def close(self) -> None:
        if self._backend:
            await self._backend.close()


def build_renderer(
    *,
    settings: BaseSettings,
    options: CrawlOptions,
    actions: list[PageAction],
    client: SubrequestClient,
    entry_factory: EntryFactory,
    batch_writer: BatchWriter,
    credentials: SiteCredentials,
    cookies: CookieStore,
    files_directory: Path,
) -> PageRenderer:
    """Return a renderer that imports its backend, and so Playwright, only on first use."""

    def create_backend() -> RenderBackend:
        if options.renderer_url:
            from crawlers.downloader.browser.service_backend import ServiceBackend

            return ServiceBackend(options, settings)

        from crawlers.downloader.browser.local_backend import LocalBackend

        local_storage = [origin.model_dump() for origin in credentials.login.origins]
        return LocalBackend(
            settings, options, client, create_proxy(), cookies, local_storage, files_directory
        )

    def create_proxy() -> SubrequestProxy:
        from crawlers.downloader.browser.subrequest_filter import SubrequestFilter
        from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy

        request_filter = SubrequestFilter(
            options, entry_factory, batch_writer, credentials.redactor
        )
        return SubrequestProxy(client, request_filter, entry_factory.url_filter.scope, credentials)

    return PageRenderer(options, actions, client, create_backend, create_proxy)
