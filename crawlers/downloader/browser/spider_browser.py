"""Runs scrapy-playwright's own handler, with the downloader middlewares as the browser's network.

Thus its contexts, page methods, events and stats are the library's, and no request bypasses
robots.txt, the throttle, the credentials or the address check.
"""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext, suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from playwright.async_api import Browser, BrowserContext, Error, Page, Route
from playwright.async_api import TimeoutError as PlaywrightTimeoutError
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import load_object
from scrapy_playwright.handler import (  # type: ignore[import-untyped]
    DEFAULT_CONTEXT_NAME,
    ScrapyPlaywrightDownloadHandler,
)

from crawlers.downloader.browser.cookie_sync import CookieSynchronizer
from crawlers.downloader.browser.intercept import BrowserInterceptor
from crawlers.downloader.browser.launch import (
    UNREACHABLE_PROXY,
    build_config,
    describe_launch_error,
    load_provider_class,
)
from crawlers.downloader.browser.messages import ActionPhase
from crawlers.downloader.browser.render_job import summarize_error
from crawlers.downloader.browser.spider_contexts import build_proxy_meta, check_context_arguments
from crawlers.downloader.browser.spider_page import SpiderPageNetwork
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.errors import CrawlError
from crawlers.frontier.playwright_meta import resolve_playwright_meta
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions

if TYPE_CHECKING:
    from crawlers.auth.cookies import CookieStore

_DEFAULT_NAVIGATION_TIMEOUT_MS = 30_000
_DEFAULT_HEADER_PROCESSOR = "scrapy_playwright.headers.use_scrapy_headers"
_CLOSE_TIMEOUT = 10


class PageError(FetchError, Error):
    """A failure in the browser. An errback can match it by Playwright's class."""

    def __new__(cls, *_: object, **__: object) -> Self:
        # `FetchError` would substitute Scrapy's class for the error code.
        return Exception.__new__(cls)


class PageTimeoutError(PageError, PlaywrightTimeoutError):
    pass


class SpiderBrowser(ScrapyPlaywrightDownloadHandler):  # type: ignore[misc]
    """The context `default` shares the run's cookies and local storage. Others are isolated."""

    def __init__(
        self,
        crawler: Crawler,
        options: CrawlOptions,
        proxy: SubrequestProxy,
        cookies: CookieStore,
        local_storage: list[Any],
    ) -> None:
        # The base class would start Twisted's HTTP client, which needs a reactor.
        settings = crawler.settings
        assert crawler.spider
        self._crawler, self._spider, self.stats = crawler, crawler.spider, crawler.stats
        self.config = config = build_config(settings, options.browser, headed=False)
        self.browser_provider_cls = load_provider_class(settings)
        self.browser_launch_lock, self.context_launch_lock = asyncio.Lock(), asyncio.Lock()
        self.context_wrappers: dict[str, Any] = {}
        if config.max_contexts:
            self.context_semaphore = asyncio.Semaphore(config.max_contexts)
        name = "PLAYWRIGHT_PROCESS_REQUEST_HEADERS"
        processor = settings[name] if name in settings else _DEFAULT_HEADER_PROCESSOR  # noqa: SIM401
        self.process_request_headers = load_object(processor) if processor else None
        predicate = settings["PLAYWRIGHT_ABORT_REQUEST"]
        self.abort_request = load_object(predicate) if predicate else None

        self._options, self._proxy, self._cookies = options, proxy, cookies
        self._local_storage = local_storage
        self._uses_browser_agent = not settings["USER_AGENT"]
        self._is_chromium = config.browser_type_name == "chromium"
        self._default_proxy = config.launch_options.pop("proxy", None)
        self._proxies_by_context: dict[str, Any] = {}
        self._synchronizer: CookieSynchronizer | None = None
        self._networks: dict[Page, SpiderPageNetwork] = {}
        self._interceptors: dict[Browser | None, BrowserInterceptor] = {}
        self._tab_slots = asyncio.Semaphore(options.tabs)
        self._launch_task: asyncio.Task[None] | None = None

    async def download_request(self, request: Request) -> Response:
        """Raises FetchError, IgnoreRequest or CrawlError."""
        self._launch_task = self._launch_task or asyncio.create_task(self._launch())
        await asyncio.shield(self._launch_task)
        user_agent = (request.headers.get("User-Agent") or b"").decode("latin-1")
        if self._uses_browser_agent and user_agent in self._options.user_agent:
            del request.headers["User-Agent"]
        # A request that waits for a page of its context may be waiting for this page to close.
        has_page = request.meta.get("playwright_page") in self._networks
        try:
            resolve_playwright_meta(request.meta, self._spider)
            async with nullcontext() if has_page else self._tab_slots:
                response: Response = await self._download_request(request)
        except RequestRescheduled:
            if page := request.meta.pop("playwright_page", None):
                await page.close()
            raise
        except CrawlError, FetchError, IgnoreRequest:
            raise
        except (PlaywrightTimeoutError, TimeoutError) as error:
            detail = summarize_error(error)
            raise PageTimeoutError(ErrorCode.TIMEOUT, detail, is_final=True) from None
        except Exception as error:
            raise PageError(ErrorCode.BROWSER, summarize_error(error), is_final=True) from None
        # The browser made no connection, so it has no details of one.
        request.meta.pop("playwright_security_details", None)
        return response

    async def close(self) -> None:
        # The browser or the driver may be dead or hung already.
        with suppress(Exception):
            await asyncio.wait_for(self._close(), _CLOSE_TIMEOUT)

    async def _maybe_launch_browser(self) -> None:
        try:
            await super()._maybe_launch_browser()
        except Error as error:
            raise CrawlError(describe_launch_error(error.message, self.config)) from None

    async def _create_browser_context(
        self, name: str, context_kwargs: dict[str, Any] | None, spider: Spider | None = None
    ) -> Any:
        arguments, config = dict(context_kwargs or {}), self.config
        check_context_arguments(name, arguments, self._options)
        self._proxies_by_context[name] = arguments.pop("proxy", self._default_proxy)
        if not self._uses_browser_agent:
            arguments.setdefault("user_agent", self._options.user_agent[0])
        arguments["service_workers"] = "block"
        if config.cdp_url or config.connect_url or not self._is_chromium:
            arguments["proxy"] = UNREACHABLE_PROXY
        if arguments.get("user_data_dir"):
            # A persistent context is a browser of its own, which must be offline too.
            flags = [*config.launch_options.get("args", ()), *arguments.get("args", ())]
            arguments = config.launch_options | arguments | {"args": flags}
        elif name == DEFAULT_CONTEXT_NAME and self._local_storage:
            arguments.setdefault("storage_state", {"cookies": [], "origins": self._local_storage})
        wrapper = await super()._create_browser_context(name, arguments, spider)
        context: BrowserContext = wrapper.context
        if self._is_chromium and (browser := context.browser):
            async with self.browser_launch_lock:
                if browser not in self._interceptors:
                    self._interceptors[browser] = await BrowserInterceptor.attach(browser)
        if name == DEFAULT_CONTEXT_NAME:
            self._synchronizer = CookieSynchronizer(context, self._cookies)
        await context.add_init_script(
            files(__package__).joinpath("network_apis.js").read_text("utf-8")
        )
        return wrapper

    async def _create_page(self, request: Request, spider: Spider) -> Page:
        page: Page = await super()._create_page(request, spider)
        name = request.meta["playwright_context"]
        proxy, is_isolated = self._proxies_by_context[name], name != DEFAULT_CONTEXT_NAME
        request_proxy = {"proxy": request.meta["proxy"]} if "proxy" in request.meta else {}

        def build_meta(url: str) -> dict[str, Any]:
            return {"dont_merge_cookies": is_isolated} | (
                request_proxy or build_proxy_meta(proxy, url)
            )

        network = SpiderPageNetwork(
            page, request, self._proxy, build_meta, self._options.timeout / 4
        )
        self._networks[page] = network
        page.once("close", self._remove_page)
        await network.install_handlers(self._interceptors.get(page.context.browser))
        return page

    def _remove_page(self, page: Page) -> None:
        del self._networks[page]

    def _make_request_handler(self, **arguments: Any) -> Callable[..., Any]:
        handle_route: Callable[..., Any] = super()._make_request_handler(**arguments)

        async def handle_and_fall_back(route: Route, request: Any) -> None:
            # `continue_` would bypass the route that is the network of other browsers.
            route.continue_ = route.fallback  # type: ignore[method-assign]
            await handle_route(route, request)

        return handle_route if self._is_chromium else handle_and_fall_back

    async def _download_request_with_page(
        self, request: Request, page: Page, spider: Spider
    ) -> Response:
        network, meta = self._networks[page], request.meta
        network.start_request(request)
        synchronizer = self._synchronizer
        if synchronizer and synchronizer.context == page.context:
            await synchronizer.push_cookies(request.url)
        else:
            synchronizer, meta["dont_merge_cookies"] = None, True
        if request.cookies:
            await page.context.add_cookies(_list_request_cookies(request))
        try:
            response: Response = await super()._download_request_with_page(request, page, spider)
        except Error:
            if network.result.is_interrupted:
                raise RequestRescheduled from None
            if network.document_error:
                raise network.document_error from None
            raise
        if network.result.is_interrupted:
            raise RequestRescheduled
        if synchronizer:
            await synchronizer.pull_cookies(request.url)
        return response

    async def _get_response_and_download(self, request: Request, page: Page, spider: Spider) -> Any:
        """Navigate. Time spent waiting for the throttle does not count towards the timeout."""
        network, key = self._networks[page], "playwright_page_goto_kwargs"
        arguments = request.meta.get(key) or {}
        timeout_ms = arguments.get("timeout", self.config.navigation_timeout_ms)
        timeout_ms = _DEFAULT_NAVIGATION_TIMEOUT_MS if timeout_ms is None else timeout_ms
        untimed = request.replace(meta=request.meta | {key: arguments | {"timeout": 0}})
        max_pause = self._options.host_unavailable_timeout
        deadline = network.deadline.enforce_timeout(timeout_ms / 1000, max_pause, lambda: True)
        try:
            async with deadline if timeout_ms else nullcontext():
                return await super()._get_response_and_download(untimed, page, spider)
        except TimeoutError:
            raise PlaywrightTimeoutError(f"Page.goto: Timeout {timeout_ms:g}ms exceeded.") from None
        finally:
            network.action_phase = ActionPhase.RUNNING

    async def _apply_page_methods(self, page: Page, request: Request, spider: Spider) -> None:
        network, meta = self._networks[page], request.meta
        # A spider that names the event to wait for gets the page at that event.
        waits_for_idle = "wait_until" not in (meta.get("playwright_page_goto_kwargs") or ())
        if waits_for_idle:
            await network.wait_until_idle()
        await super()._apply_page_methods(page, request, spider)
        if waits_for_idle and meta.get("playwright_page_methods"):
            await network.wait_until_idle()


def _list_request_cookies(request: Request) -> list[Any]:
    cookies: Any = request.cookies
    if isinstance(cookies, dict):
        cookies = [{"name": name, "value": value} for name, value in cookies.items()]
    host = urlparse_cached(request).hostname
    return [{"domain": host, "path": "/", **item, "value": str(item["value"])} for item in cookies]
