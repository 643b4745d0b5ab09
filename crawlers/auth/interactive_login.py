"""For `scrapy login`: the user logs in in a browser window, whose storage state is captured."""

import asyncio
import sys
from typing import Any

from playwright.async_api import Error
from scrapy.settings import Settings

from crawlers.downloader.browser.launch import launch_browser
from crawlers.downloader.browser.render_job import BrowserUnavailableError
from crawlers.errors import CrawlError
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.terminal import call_on_stdin


async def capture_login(settings: Settings, options: CrawlOptions) -> Any:
    """Return Playwright's storage state, once Enter is pressed or the window is closed."""
    try:
        launched = await launch_browser(settings, options.browser, headed=True)
    except BrowserUnavailableError as error:
        raise CrawlError(str(error)) from None
    try:
        context = await launched.browser.new_context(
            no_viewport=True, ignore_https_errors=not options.verify_tls
        )
        page, done = await context.new_page(), asyncio.Event()
        page.on("close", lambda _: done.set())
        await page.goto(options.url[0])
        print("Log in in the window, then press Enter here.", file=sys.stderr, flush=True)
        call_on_stdin(done.set)
        await done.wait()
        return await context.storage_state(indexed_db=True)
    except Error as error:
        cause = strip_userinfo(error.message.partition("\n")[0])
        raise CrawlError(f"No login was saved: {cause}") from None
    finally:
        await launched.close()
