"""Keeps a browser context's cookies equal to those of the run."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from playwright.async_api import BrowserContext, Error

from crawlers.options.login import BrowserCookie

if TYPE_CHECKING:
    from crawlers.auth.cookies import CookieStore


class CookieSynchronizer:
    def __init__(self, context: BrowserContext, cookies: CookieStore) -> None:
        self.context, self._cookies = context, cookies
        self._synced_cookies: dict[int | None, dict[tuple[str, str, str], BrowserCookie]] = {}
        """By port, the cookies that both the browser and the cookie store have."""
        self._cookie_lock = asyncio.Lock()

    async def push_cookies(self, url: str) -> None:
        """Copy the changes in the cookie store, for the port of `url`, to the browser."""
        port = urlsplit(url).port
        async with self._cookie_lock:
            synced = self._synced_cookies.get(port, {})
            current = {cookie.key: cookie for cookie in self._cookies.list_browser_cookies(port)}
            self._synced_cookies = {port: current}
            for name, domain, path in synced.keys() - current.keys():
                await self.context.clear_cookies(name=name, domain=domain, path=path)
            for key, cookie in current.items():
                if key not in synced or synced[key].value != cookie.value:
                    # A browser rejects some cookies that a jar accepts.
                    with suppress(Error):
                        await self.context.add_cookies([cookie.model_dump()])  # type: ignore[list-item]

    async def pull_cookies(self, url: str) -> None:
        """Copy the cookies that scripts and actions have set to the cookie store."""
        port = urlsplit(url).port
        async with self._cookie_lock:
            synced = self._synced_cookies.setdefault(port, {})
            cookies = map(BrowserCookie.model_validate, await self.context.cookies())
            known_pairs = self._cookies.get_cookie_pairs() | {*map(_format_pair, synced.values())}
            new_cookies = [cookie for cookie in cookies if _format_pair(cookie) not in known_pairs]
            self._cookies.add_browser_cookies(new_cookies, port)
            synced |= {cookie.key: cookie for cookie in new_cookies}


def _format_pair(cookie: BrowserCookie) -> str:
    return f"{cookie.name}={cookie.value}"
