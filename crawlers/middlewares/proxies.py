"""Passes a request's `meta["proxy"]` on to its subrequests, such as the one for robots.txt."""

from scrapy import Request

from crawlers.downloader.context import get_context
from crawlers.downloader.proxies import inherited_proxy_meta
from crawlers.frontier.spider_requests import select_proxy_tags
from crawlers.middlewares.secret_injection import SecretInjectionMiddleware


class ProxyInheritanceMiddleware(SecretInjectionMiddleware):
    """It comes before every middleware that sends subrequests, which all run in its task.

    A proxy with credentials is kept out of the queue, so it is injected before the other secrets.
    """

    async def process_request(self, request: Request) -> None:
        tags, meta = get_context(request).secret_tags, request.meta
        if tags and (proxy_tags := select_proxy_tags(tags)):
            await self._injector.inject_secrets(request, proxy_tags)
        inherited_proxy_meta.set({"proxy": meta["proxy"]} if "proxy" in meta else {})
