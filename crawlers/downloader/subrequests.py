"""Requests without a lease, such as those for robots.txt, a login or the browser."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.spidermiddlewares.referer import RefererMiddleware

from crawlers.downloader.context import CONTEXT_KEY, RequestContext, get_context
from crawlers.downloader.proxies import inherited_proxy_meta
from crawlers.downloader.record_builder import get_redirect_target
from crawlers.frontier.redirect_loops import MAX_REDIRECTS
from crawlers.parsing.redirects import is_redirected_as_get
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_origin

NO_REDIRECT_META = {"verbatim_url": True, "dont_redirect": True}


class SubrequestClient:
    """Sends requests through the downloader middlewares, bypassing the scheduler and the spider."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @property
    def is_running(self) -> bool:
        """False before the engine starts, and once the run is stopping."""
        return self._crawler.engine.running

    async def download(self, request: Request) -> Response:
        """Raises FetchError, IgnoreRequest or one of its subclasses, or CrawlError."""
        return await self._crawler.engine.download_async(request)

    async def follow_redirects(
        self,
        request: Request,
        max_redirects: int = MAX_REDIRECTS,
        should_follow: Callable[[str], bool] = lambda _: True,
    ) -> Response:
        """Return the first response that is no redirect, or whose target is not followed."""
        for _ in range(max_redirects):
            response = await self.download(request)
            next_request = build_redirect_request(request, response)
            if not (next_request and should_follow(next_request.url)):
                return response
            request = next_request
        return await self.download(request)


def build_subrequest(
    url: str,
    context: RequestContext | None = None,
    *,
    headers: Mapping[str, Any] | None = None,
    meta: Mapping[str, Any] = {},
) -> Request:
    """Return a GET request for exactly `url`, whose redirect is not followed."""
    all_meta = {
        **NO_REDIRECT_META,
        **inherited_proxy_meta.get(),
        **meta,
        CONTEXT_KEY: context or RequestContext(),
    }
    return Request(url, NO_CALLBACK, headers=headers, meta=all_meta)


def build_redirect_request(request: Request, response: Response) -> Request | None:
    """Return the request that a browser would send next, or None if there is none."""
    url = get_redirect_target(response)
    if not url or not url.startswith(HTTP_PREFIXES):
        return None
    context = replace(get_context(request), has_restored_secrets=False, parsed_body=None)
    # The cookie store has `request.cookies`, which must not replace those that `response` sets.
    redirected = request.replace(url=url, cookies=None, meta=request.meta | {CONTEXT_KEY: context})
    dropped_headers = ["Cookie", "Referer"]
    origin = get_origin(request.url)
    if get_origin(url) not in (origin, origin.replace("http:", "https:", 1)):
        dropped_headers.append("Authorization")
    if is_redirected_as_get(request.method, response.status):
        dropped_headers += ["Content-Type", "Content-Length"]
        redirected = redirected.replace(method="GET", body=b"")
    for name in dropped_headers:
        redirected.headers.pop(name, None)
    return redirected


def get_redirect_referrer(
    crawler: Crawler, request: Request, response: Response, target_url: str
) -> str | None:
    """Return the Referer that the referrer policy allows, or None if the crawl has no policy."""
    if not (middleware := crawler.get_spider_middleware(RefererMiddleware)):
        return None
    if not target_url.startswith(HTTP_PREFIXES):
        return ""
    target = Request(target_url, meta=request.meta)
    middleware.get_processed_request(target, response)
    return (target.headers.get("Referer") or b"").decode("latin-1")
