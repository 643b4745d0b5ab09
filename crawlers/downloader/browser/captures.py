"""Screenshots and accessibility checks of a rendered page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path

from playwright.async_api import Error

from crawlers.downloader.browser.render_job import RenderResult, summarize_error
from crawlers.downloader.browser.tab import BrowserTab
from crawlers.downloader.browser.tab_pool import parse_viewport
from crawlers.errors import translate_os_errors
from crawlers.options import CrawlOptions

_MAX_SCREENSHOT_HEIGHT = 16_000


async def take_captures(
    tab: BrowserTab, result: RenderResult, options: CrawlOptions, directory: Path
) -> None:
    """Add the captures that `options` request to `result`. A failure becomes an action error."""

    @asynccontextmanager
    async def record_errors(action_name: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(options.timeout):
                yield
        except (Error, TimeoutError) as error:
            result.add_action_error(action_name, summarize_error(error))

    if not (file_name := result.job.screenshot_name) or result.has_navigated:
        return
    if options.accessibility:
        async with record_errors("accessibility"):
            result.accessibility = await tab.page.evaluate(_load_axe_script())
    for viewport_name in options.screenshots:
        async with record_errors(f"screenshot {viewport_name}"):
            image = await _take_screenshot(tab, viewport_name, options.screenshot_of)
            path = directory / viewport_name / file_name
            with translate_os_errors(f"write {path}"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(image)
            result.screenshots[viewport_name] = str(path)
    if tab.page.viewport_size != (default_size := parse_viewport("desktop")):
        await tab.page.set_viewport_size(default_size)


@cache
def _load_axe_script() -> str:
    library = files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
    return library + "\n;" + files(__package__).joinpath("axe.js").read_text("utf-8")


async def _take_screenshot(tab: BrowserTab, viewport_name: str, target: str) -> bytes:
    """`target` is `viewport`, `page` or a CSS selector."""
    page, size = tab.page, parse_viewport(viewport_name)
    if page.viewport_size != size:
        await page.set_viewport_size(size)
        await tab.wait_until_idle()
    if target == "viewport":
        return await page.screenshot(animations="disabled")
    if target == "page":
        clip = {"x": 0, "y": 0, "width": size["width"], "height": _MAX_SCREENSHOT_HEIGHT}
        return await page.screenshot(animations="disabled", full_page=True, clip=clip)  # type: ignore[arg-type]
    if await (element := page.locator(f"css={target}").first).count():
        return await element.screenshot(animations="disabled")
    raise Error(f"nothing matches {target}")
