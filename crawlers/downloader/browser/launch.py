"""Starts the browser, or connects to one, through scrapy-playwright's provider and settings."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Browser, Error, ProxySettings
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object
from scrapy_playwright.handler import DEFAULT_BROWSER_PROVIDER, Config  # type: ignore[import-untyped]

from crawlers.downloader.browser.executables import (
    can_use_sandbox,
    find_system_chromium,
    get_install_command,
)
from crawlers.downloader.browser.render_job import BrowserUnavailableError
from crawlers.options.values import BROWSER_ENGINES

NO_BACKGROUND_TRAFFIC_FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
)
_CRAWL_FLAGS = (
    # The crawler sends every request, so one that escapes interception must fail.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu",
)
UNREACHABLE_PROXY: ProxySettings = {"server": "http://none.invalid"}
"""Keeps a browser offline if it was not launched with `_CRAWL_FLAGS`."""
_CLOSE_TIMEOUT = 5


@dataclass
class LaunchedBrowser:
    browser: Browser
    provider: Any
    is_offline: bool
    """Whether the browser itself has no network access."""

    async def close(self) -> None:
        for close_step in (self.browser.close, self.provider.close):
            # The browser or the driver may be dead or hung already.
            with suppress(Exception):
                await asyncio.wait_for(close_step(), _CLOSE_TIMEOUT)


async def launch_browser(
    settings: BaseSettings, browser: str, *, headed: bool = False
) -> LaunchedBrowser:
    """`browser` is an engine, a path or a remote browser's URL. Raises BrowserUnavailableError."""
    config = build_config(settings, browser, headed=headed)
    remote_url = config.cdp_url or config.connect_url
    provider = load_provider_class(settings)(config)
    await provider.start()
    try:
        instance = await provider.launch_browser()
    except BaseException as error:
        await provider.close()
        if not isinstance(error, Error):
            raise
        raise BrowserUnavailableError(describe_launch_error(error.message, config)) from None
    return LaunchedBrowser(
        instance, provider, not remote_url and config.browser_type_name == "chromium"
    )


def load_provider_class(settings: BaseSettings) -> Any:
    # At lower levels it logs a remote browser's URL, which may hold a token.
    logging.getLogger("scrapy-playwright").setLevel(logging.WARNING)
    return load_object(settings.get("PLAYWRIGHT_BROWSER_PROVIDER") or DEFAULT_BROWSER_PROVIDER)


def build_config(settings: BaseSettings, browser: str, *, headed: bool) -> Config:
    config = Config.from_settings(settings)
    options: dict[str, Any] = {"headless": not headed, "handle_sigint": False}
    if "://" in browser:
        # A Playwright server has its own protocol. Any other URL is a DevTools endpoint.
        is_playwright = "playwright" in urlsplit(browser).path
        config.connect_url, config.cdp_url = (browser, None) if is_playwright else (None, browser)
    elif browser not in BROWSER_ENGINES:
        options["executable_path"] = browser
        name = Path(browser).name.lower()
        config.browser_type_name = next(
            (engine for engine in BROWSER_ENGINES if engine in name), "chromium"
        )
    elif browser != "chromium":
        config.browser_type_name = browser
    elif config.browser_type_name == "chromium":
        options["executable_path"] = find_system_chromium(headed=headed)
    options |= config.launch_options
    if config.browser_type_name == "chromium":
        options.setdefault("chromium_sandbox", can_use_sandbox())
        options["args"] = [
            *NO_BACKGROUND_TRAFFIC_FLAGS,
            *(() if headed else _CRAWL_FLAGS),
            *options.get("args", ()),
        ]
    config.launch_options = options
    return config


def describe_launch_error(message: str, config: Config) -> str:
    engine = config.browser_type_name
    if remote_url := config.cdp_url or config.connect_url:
        host = urlsplit(remote_url).hostname
        return f"The remote browser on {host} cannot be reached. Check the URL in `browser`."
    if "doesn't exist" in message or "missing dependencies" in message:
        return f"No browser is installed. Install one with: {get_install_command(engine)}"
    if "sandbox" in message.lower() and "--no-sandbox " not in message:
        return (
            "Chromium's sandbox cannot start here. Allow user namespaces, or do without it: "
            """-s PLAYWRIGHT_LAUNCH_OPTIONS='{"chromium_sandbox": false}'"""
        )
    if "XServer" in message or "$DISPLAY" in message:
        return "The browser cannot open a window, as there is no display. Set DISPLAY."
    cause = message.partition("\n")[0].rpartition(": ")[2].rstrip(".")
    return f"The browser does not start: {cause}. Install one with: {get_install_command(engine)}"
