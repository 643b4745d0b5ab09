"""Adds `auth`, `token`, `headers`, `cookies` and `query` to requests for the crawled site."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.password_capture import PasswordCapture
from crawlers.downloader.context import get_context


class CredentialsMiddleware:
    """They are in the request's context for one attempt, so no copy for another URL has them."""

    def __init__(
        self, credentials: SiteCredentials, password_capture: PasswordCapture | None
    ) -> None:
        self._credentials, self._password_capture = credentials, password_capture

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        capture = PasswordCapture(addon.redactor) if addon.hooks.has_actions else None
        if not (addon.options.credentials or capture):
            raise NotConfigured
        return cls(addon.credentials, capture)

    async def process_request(self, request: Request) -> None:
        credentials, context = self._credentials, get_context(request)
        _clear_credentials(request)
        if self._password_capture and context.cancellation:
            self._password_capture.register_passwords(request)
        if credentials.applies_to(request.url) and not context.is_anonymous:
            cookie_header = (request.headers.get("Cookie") or b"").decode()
            context.secret_headers = credentials.build_headers(request.url, cookie_header)
            context.secret_query = credentials.query

    async def process_response(self, request: Request, response: Response) -> Response:
        _clear_credentials(request)
        if self._password_capture:
            self._password_capture.add_password_inputs(response)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        _clear_credentials(request)


def _clear_credentials(request: Request) -> None:
    context = get_context(request)
    context.secret_headers, context.secret_query = None, ""
