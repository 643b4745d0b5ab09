"""A running browser, with its tabs and its copy of the run's cookies."""

import asyncio
from collections import Counter
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Self

from playwright.async_api import BrowserContext, Page, ViewportSize, WebError
from scrapy.settings import BaseSettings

from crawlers.downloader.browser.cookie_sync import CookieSynchronizer
from crawlers.downloader.browser.launch import UNREACHABLE_PROXY, LaunchedBrowser, launch_browser
from crawlers.downloader.browser.subrequest_proxy import SubrequestProxy
from crawlers.downloader.browser.tab import BrowserTab
from crawlers.options import CrawlOptions
from crawlers.options.values import VIEWPORTS

if TYPE_CHECKING:
    from crawlers.auth.cookies import CookieStore

_MAX_TAB_MEMORY_COST = 500
_HEALTH_CHECK_TIMEOUT = 5


def parse_viewport(name: str) -> ViewportSize:
    """`name` is a key of `VIEWPORTS`, or WIDTHxHEIGHT."""
    width, height = map(int, VIEWPORTS.get(name, name).split("x"))
    return {"width": width, "height": height}


class TabPool:
    def __init__(
        self,
        launched: LaunchedBrowser,
        context: BrowserContext,
        proxy: SubrequestProxy,
        cookies: CookieStore,
        timeout: float,
        *,
        use_devtools: bool,
    ) -> None:
        self._launched, self.context, self._proxy = launched, context, proxy
        self._timeout, self._use_devtools = timeout, use_devtools
        self.cookies = CookieSynchronizer(context, cookies)
        self._idle_tabs: list[BrowserTab] = []
        self._tabs: dict[Page | None, BrowserTab] = {}
        self._long_polls: Counter[str] = Counter()
        self._polling_timers: list[str] = []
        context.set_default_timeout(timeout * 1000 / 3)
        context.on("weberror", self._record_js_error)

    @classmethod
    async def open(
        cls,
        settings: BaseSettings,
        options: CrawlOptions,
        proxy: SubrequestProxy,
        cookies: CookieStore,
        local_storage: list[Any],
    ) -> Self:
        """Launch a browser with `local_storage`. Raises BrowserUnavailableError."""
        launched = await launch_browser(settings, options.browser)
        try:
            context = await launched.browser.new_context(
                viewport=parse_viewport("desktop"),
                user_agent=options.user_agent[0],
                service_workers="block",
                accept_downloads=False,
                storage_state={"cookies": [], "origins": local_storage} if local_storage else None,
                proxy=None if launched.is_offline else UNREACHABLE_PROXY,
            )
            for name in ("network_apis.js", "page.js"):
                await context.add_init_script(files(__package__).joinpath(name).read_text("utf-8"))
        except BaseException:
            await launched.close()
            raise
        is_chromium = launched.browser.browser_type.name == "chromium"
        use_devtools = is_chromium and settings.getbool("RENDER_DEVTOOLS", True)
        return cls(launched, context, proxy, cookies, options.timeout, use_devtools=use_devtools)

    async def acquire_tab(self) -> BrowserTab:
        if self._idle_tabs:
            return self._idle_tabs.pop()
        page, timeout = await self.context.new_page(), self._timeout / 4
        tab = BrowserTab(page, self._proxy, self._long_polls, self._polling_timers, timeout)
        await tab.install_handlers(use_devtools=self._use_devtools)
        self._tabs[page] = tab
        return tab

    async def release_tab(self, tab: BrowserTab, *, is_reusable: bool) -> None:
        if is_reusable and tab.memory_cost < _MAX_TAB_MEMORY_COST:
            tab.end_render()
            self._idle_tabs.append(tab)
        else:
            del self._tabs[tab.page]
            await tab.close()

    def unload_apps(self) -> None:
        """Make every tab start its next render with a full page load."""
        for tab in self._tabs.values():
            tab.app_id = None

    async def is_alive(self) -> bool:
        try:
            await asyncio.wait_for(self.context.cookies(), _HEALTH_CHECK_TIMEOUT)
        except Exception:
            return False
        return True

    async def close(self) -> None:
        self.unload_apps()
        for tab in self._tabs.values():
            tab.end_render()
        await self._launched.close()

    def _record_js_error(self, event: WebError) -> None:
        if tab := self._tabs.get(event.page):
            tab.record_js_error(event)
