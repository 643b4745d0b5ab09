"""Passes the spider's `start` and each response through the `CallbackRunner`."""

import asyncio
from collections.abc import AsyncIterator, Collection
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.callbacks.runner import CallbackRunner
from crawlers.downloader.context import get_context
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.hooks import HookError
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.start_urls import MAX_WAITING_FOR_STARTS
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.spiders.site import SiteSpider
from crawlers.storage.shared_state import Expectation, SharedState

_POLL_INTERVAL = 0.05


class CallbackMiddleware:
    """The spider middleware for a spider that has callbacks of its own."""

    def __init__(
        self,
        callback_runner: CallbackRunner,
        run: RunController,
        frontier: Frontier,
        state: SharedState,
        routes: Collection[str],
        *,
        is_dry_run: bool,
        has_crawl_ended: bool,
    ) -> None:
        self._callback_runner, self._run, self._frontier = callback_runner, run, frontier
        self._is_dry_run, self._has_crawl_ended = is_dry_run, has_crawl_ended
        self._state, self._routes = state, UrlPatterns(routes)
        for pattern in routes:
            state.add_expectation(Expectation.ROUTE, pattern)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not addon.hooks.has_callbacks:
            raise NotConfigured
        for name in addon.options.items:
            addon.state.add_expectation(Expectation.TABLE, name)
        return cls(
            addon.callback_runner,
            addon.run,
            addon.frontier,
            addon.state,
            crawler.spider.routes if isinstance(crawler.spider, SiteSpider) else (),
            is_dry_run=addon.invocation.is_dry_run,
            has_crawl_ended=bool(addon.crawl_info.reason),
        )

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        """Block the run until the first output, as `start` may log in or yield a secret first."""
        run, frontier = self._run, self._frontier
        try:
            if self._is_dry_run:
                async for output in start:
                    yield output
            elif not self._has_crawl_ended:
                async for output in self._callback_runner.iter_outputs(start):
                    yield output
                    run.is_awaiting_start = False
                    while frontier.counts.unbudgeted > MAX_WAITING_FOR_STARTS and not run.outcome:
                        await asyncio.sleep(_POLL_INTERVAL)
                    if run.outcome:
                        break
        except CloseSpider:
            raise
        except Exception as error:
            hook_error = HookError(f"The spider's start raised {error!r}.")
            hook_error.__cause__ = error
            run.record_error(hook_error)
            raise
        finally:
            run.is_awaiting_start = run.has_start_requests = False

    def process_spider_input(self, response: Response) -> None:
        request, runner = response.request, self._callback_runner
        if request and (lease := get_context(request).lease) and lease.entry.is_page:
            if response.status < 300 and (pattern := self._routes.match(request.url)):
                self._state.meet_expectation(Expectation.ROUTE, pattern)
            original_callback = request.callback

            def run_callback(response: Response, **_: Any) -> Any:
                request.callback = original_callback
                return runner.iter_outputs(runner.handle_response(lease, request, response))

            request.callback = run_callback
