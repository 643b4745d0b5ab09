"""Restores in a spider's request the secrets that were kept out of the queue."""

from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawlers.addon import get_addon
from crawlers.auth.secret_injector import SecretInjector
from crawlers.downloader.context import get_context


class SecretInjectionMiddleware:
    """Consumes `RequestContext.secret_tags`, so a retry is not injected twice."""

    def __init__(self, injector: SecretInjector) -> None:
        self._injector = injector

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not addon.hooks.has_callbacks:
            raise NotConfigured
        replay_entry = addon.callback_runner.replay_entry
        return cls(SecretInjector(addon.secret_store, addon.state, replay_entry))

    async def process_request(self, request: Request) -> Request | None:
        context = get_context(request)
        tags, context.secret_tags = context.secret_tags, None
        injected = await self._injector.inject_secrets(request, tags) if tags else request
        return None if injected is request else injected
