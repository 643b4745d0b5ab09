"""Sends back the cookies that sites set.

Scrapy's own middleware fetches the public suffix list from the network, and does its full work
for sites that set no cookies.
"""

import asyncio
from functools import partial
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.cookie_replay import CookieReplayer
from crawlers.auth.cookies import CookieStore
from crawlers.auth.download_redaction import open_redacted_sink, redact_download
from crawlers.auth.placeholders import PlaceholderRestorer, has_placeholders
from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.context import get_context


class CookiesMiddleware:
    """It also runs the steps that depend on the session cookie.

    Placeholders are restored once that has been fetched, and a download is redacted once the
    cookies of its response are known.
    """

    def __init__(
        self,
        cookies: CookieStore,
        replayer: CookieReplayer,
        redactor: SecretRedactor,
        *,
        is_enabled: bool,
    ) -> None:
        self._is_enabled = is_enabled
        self._cookies, self._replayer, self._redactor = cookies, replayer, redactor
        self._restorer = PlaceholderRestorer(redactor, replayer.refetch_page)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        replayer = CookieReplayer(addon.client, addon.state)
        is_enabled = crawler.settings.getbool("COOKIES_ENABLED")
        return cls(addon.cookies, replayer, addon.redactor, is_enabled=is_enabled)

    async def process_request(self, request: Request) -> Request | None:
        context = get_context(request)
        if context.lease and self._is_enabled:
            await self._replayer.fetch_initial_cookies(request.url)
        if self._uses_cookies(request):
            if request.cookies:
                self._cookies.add_request_cookies(request)
            if self._cookies or context.browser_cookies:
                self._cookies.set_cookie_header(request, context.browser_cookies)
        if context.open_sink and self._redactor:
            context.open_sink = partial(open_redacted_sink, context.open_sink, self._redactor)
        return await self._restorer.restore_request(request) if has_placeholders(request) else None

    async def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers and self._uses_cookies(request):
            for name in self._cookies.extract_cookies(response, request):
                self._replayer.record_cookie(request, name)
        if self._redactor and (sink := get_context(request).sink):
            await asyncio.to_thread(redact_download, sink, self._redactor)
        return response

    def _uses_cookies(self, request: Request) -> bool:
        return self._is_enabled and not request.meta.get("dont_merge_cookies")
