"""Scrapy's `robotstxt/*` stats and its signal `robots_parsed`."""

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler, load_object

from crawlers.downloader.stats import needs_download_stats
from crawlers.downloader.transfer import has_receivers


class RobotsReporter:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def count_event(self, name: str) -> None:
        self._crawler.stats.inc_value(f"robotstxt/{name}")

    def count_forbidden_request(self) -> None:
        self.count_event("forbidden")
        if needs_download_stats(self._crawler):
            stats = self._crawler.stats
            stats.inc_value("downloader/exception_count")
            stats.inc_value("downloader/exception_type_count/scrapy.exceptions.IgnoreRequest")

    async def report_response(self, request: Request, response: Response) -> None:
        """`request` is the one that needed the robots.txt in `response`."""
        crawler = self._crawler
        self.count_event("response_count")
        self.count_event(f"response_status_count/{response.status}")
        if has_receivers(crawler, signals.robots_parsed):
            parser_class = load_object(crawler.settings["ROBOTSTXT_PARSER"])
            await crawler.signals.send_catch_log_async(
                signals.robots_parsed,
                robotparser=build_from_crawler(parser_class, crawler, response.body),
                request=request,
                response=response,
            )
