"""Puts the user agent and the other default headers in `request.headers`."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Headers

from crawlers.addon import get_addon

_ACCEPTED_CODINGS = "gzip, deflate, br, zstd"


class UserAgentMiddleware:
    """Rotates through the values of the option `user_agent`.

    The handler sends the default headers by itself, so a single user agent needs this middleware
    only if a callback or another project's middleware can read `request.headers`.
    """

    def __init__(self, user_agents: Sequence[str], default_headers: Mapping[str, Any]) -> None:
        self._header_lists = cycle(
            [
                Headers({"User-Agent": user_agent, **default_headers}).to_tuple_list()
                for user_agent in user_agents
            ]
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, settings = get_addon(crawler), crawler.settings
        user_agents = addon.options.user_agent
        has_other_middlewares = any(
            priority is not None and not str(path).startswith("crawlers.middlewares.")
            for path, priority in settings["DOWNLOADER_MIDDLEWARES"].items()
        )
        if len(user_agents) == 1 and not (addon.hooks.has_callbacks or has_other_middlewares):
            raise NotConfigured
        headers = {
            name.title(): value
            for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items()
            if value
        }
        headers.pop("Proxy-Authorization", None)
        if len(user_agents) > 1:
            headers.pop("User-Agent", None)
        if settings.getbool("COMPRESSION_ENABLED"):
            headers.setdefault("Accept-Encoding", _ACCEPTED_CODINGS)
        return cls(user_agents, headers)

    async def process_request(self, request: Request) -> None:
        for name, value in next(self._header_lists):
            request.headers.setdefault(name, value)
