"""Follows the redirects of requests without a lease, such as those that a callback awaits."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.downloader.context import get_context
from crawlers.downloader.subrequests import build_redirect_request, get_redirect_referrer
from crawlers.parsing.urls.resolve import get_origin


class SubrequestRedirectMiddleware:
    """The redirect of a leased request is not followed here: it is stored and its target queued."""

    def __init__(self, crawler: Crawler, max_redirects: int) -> None:
        self._crawler, self._max_redirects = crawler, max_redirects

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, settings = get_addon(crawler), crawler.settings
        is_used = addon.hooks.has_callbacks or addon.hooks.has_login or addon.invocation.is_dry_run
        if not (is_used and settings.getbool("REDIRECT_ENABLED")):
            raise NotConfigured
        return cls(crawler, settings.getint("REDIRECT_MAX_TIMES"))

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        meta = request.meta
        if (
            get_context(request).lease
            or meta.get("dont_redirect")
            or meta.get("handle_httpstatus_all")
            or response.status in meta.get("handle_httpstatus_list", ())
            or response.status in getattr(self._crawler.spider, "handle_httpstatus_list", ())
            or not (redirected := build_redirect_request(request, response))
        ):
            return response
        redirect_count = meta.get("redirect_times", 0) + 1
        if redirect_count > self._max_redirects:
            raise IgnoreRequest(f"more than REDIRECT_MAX_TIMES={self._max_redirects} redirects")
        # The URL of a subrequest may contain a secret, which must not reach another origin.
        if get_origin(redirected.url) == get_origin(request.url) and (
            referrer := get_redirect_referrer(self._crawler, request, response, redirected.url)
        ):
            redirected.headers["Referer"] = referrer
        redirected.meta.update(
            redirect_times=redirect_count,
            redirect_urls=[*meta.get("redirect_urls", ()), request.url],
            redirect_reasons=[*meta.get("redirect_reasons", ()), response.status],
        )
        return redirected
