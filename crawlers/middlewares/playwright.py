"""Downloads the requests that use scrapy-playwright's features, in the spider's own browser."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from crawlers.addon import get_addon
from crawlers.downloader.browser.spider_contexts import check_context_arguments
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, describe_retryable_failure
from crawlers.errors import UsageError
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.storage.rows import RenderReason

if TYPE_CHECKING:
    from crawlers.downloader.browser.spider_browser import SpiderBrowser

_PAGE_SETTINGS = (
    "PLAYWRIGHT_ABORT_REQUEST",
    "PLAYWRIGHT_CONTEXTS",
    "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT",
    "PLAYWRIGHT_DOWNLOAD_TIMEOUT",
    "PLAYWRIGHT_MAX_CONTEXTS",
    "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT",
    "PLAYWRIGHT_PROCESS_REQUEST_HEADERS",
    "PLAYWRIGHT_RESTART_DISCONNECTED_BROWSER",
)


class PlaywrightMiddleware:
    """Leaves a bare `playwright` key to `RenderMiddleware`, unless `handles_bare_key` is set."""

    def __init__(
        self,
        create_browser: Callable[[], SpiderBrowser],
        options: CrawlOptions,
        *,
        handles_bare_key: bool,
    ) -> None:
        self._create_browser, self._max_size = create_browser, options.max_size
        self._is_replay = bool(options.replay)
        self._handles_bare_key = handles_bare_key
        self._browser: SpiderBrowser | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, settings = get_addon(crawler), crawler.settings
        options = addon.options
        if (options.render == "never" and not options.replay) or not addon.hooks.has_callbacks:
            raise NotConfigured
        for name, arguments in settings.getdict("PLAYWRIGHT_CONTEXTS").items():
            check_context_arguments(name, arguments or {}, options)

        def create_browser() -> SpiderBrowser:
            from crawlers.downloader.browser.spider_browser import SpiderBrowser

            if options.replay:
                raise UsageError(
                    "playwright_include_page cannot apply to replay, which has no browser. "
                    "Read the response instead of the page, or omit replay."
                )
            if options.renderer_url:
                raise UsageError(
                    "scrapy-playwright's meta keys and settings cannot apply to renderer_url. "
                    "Pass browser=URL for a remote browser."
                )
            local_storage = [origin.model_dump() for origin in addon.credentials.login.origins]
            proxy = addon.renderer.create_proxy()
            return SpiderBrowser(crawler, options, proxy, addon.cookies, local_storage)

        has_proxy = "proxy" in settings.getdict("PLAYWRIGHT_LAUNCH_OPTIONS")
        handles_bare_key = has_proxy or any(name in settings for name in _PAGE_SETTINGS)
        middleware = cls(create_browser, options, handles_bare_key=handles_bare_key)
        crawler.signals.connect(middleware.close, signals.spider_closed)
        return middleware

    async def process_request(self, request: Request) -> Response | None:
        meta = request.meta
        if not meta.get("playwright", "playwright_page_methods" in meta):
            return None
        if not (self._handles_bare_key or any(str(key).startswith("playwright_") for key in meta)):
            return None
        if self._is_replay and not meta.get("playwright_include_page"):
            return None
        self._browser = self._browser or self._create_browser()
        try:
            response = await self._browser.download_request(request)
        except Exception as error:
            _prevent_page_leak(request, error)
            raise
        _prevent_page_leak(request, response)
        if len(response.body) > self._max_size:
            detail = f"the rendered page is over max_size={self._max_size}"
            raise FetchError(ErrorCode.TOO_LARGE, detail)
        context = get_context(request)
        if isinstance(response, HtmlResponse):
            context.render_reason = RenderReason.REQUESTED
            context.browser_fields = {"rendered": True}
        context.elapsed_seconds = meta["download_latency"]
        return response

    async def close(self) -> None:
        if self._browser:
            await self._browser.close()


def _prevent_page_leak(request: Request, result: Response | Exception) -> None:
    """The document was retried in the page, which only the callback or the errback closes."""
    if request.meta.get("playwright_include_page") and describe_retryable_failure(result):
        request.meta["dont_retry"] = True
