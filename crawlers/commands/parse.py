import argparse
from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.commands import parse
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.python.failure import Failure

from crawlers.cli import report_errors
from crawlers.errors import CrawlError, UsageError
from crawlers.spiders.site import SiteSpider


class Command(parse.Command):
    """Scrapy's `parse`, which follows a spider's routes and takes `site` for any other URL."""

    _error: CrawlError | None = None

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with report_errors(self):
            super().run(args, opts)

    def set_spidercls(self, request: Request, opts: argparse.Namespace) -> None:
        from crawlers.dry_run.fetching import select_spider

        assert self.crawler_process
        self.spidercls = select_spider(self.crawler_process, opts.spider, request.url)
        self._request = request

    def start_parsing(self, url: str, opts: argparse.Namespace) -> None:
        from crawlers.dry_run.fetching import create_dry_crawler, run_to_end

        async def start() -> AsyncIterator[Request]:
            assert self.pcrawler.spider
            try:
                request = self.prepare_request(self.pcrawler.spider, self._request, opts)
            except ValueError as error:
                self._error = UsageError(f"{error}.")
            else:
                yield request

        assert self.crawler_process and self.spidercls
        self.pcrawler = create_dry_crawler(self.crawler_process, self.spidercls, opts.spargs, url)
        writes_feeds = bool(opts.output or opts.overwrite_output)
        run_to_end(self.crawler_process, self.pcrawler, start, writes_feeds=writes_feeds)
        if not self.first_response:
            raise self._error or CrawlError("The run stopped before the page was fetched.")

    def prepare_request(
        self, spider: Spider, request: Request, opts: argparse.Namespace
    ) -> Request:
        from crawlers.dry_run.fetching import build_fetch_error, prepare_page_request

        def record_failure(failure: Failure) -> None:
            assert failure.value
            self._error = build_fetch_error(request, failure.value)

        request = super().prepare_request(spider, request, opts)
        request.callback, request.errback = _wrap_callback(request.callback), record_failure
        return prepare_page_request(self.pcrawler, request)

    def scraped_data(self, args: Any) -> list[Any]:
        from crawlers.dry_run.fetching import prepare_page_request

        items, requests, *others, callback = args
        requests = [prepare_page_request(self.pcrawler, request) for request in requests]
        wrapped: Any = (items, requests, *others, _wrap_callback(callback))
        return super().scraped_data(wrapped)

    def _get_callback(
        self, *, spider: Spider, opts: argparse.Namespace, response: Response | None = None
    ) -> Callable[..., Any]:
        if response and isinstance(spider, SiteSpider) and not opts.callback:
            response.meta["_callback"] = response.meta["_callback"] or spider.get_route(
                response.url
            )
        return super()._get_callback(spider=spider, opts=opts, response=response)


def _wrap_callback(callback: Any) -> Callable[..., Any]:
    """Await the Deferred that `callback` returns, since Scrapy deprecates returning one."""

    async def await_callback(response: Response, **cb_kwargs: Any) -> Any:
        return await maybe_deferred_to_future(callback(response, **cb_kwargs))

    return await_callback
