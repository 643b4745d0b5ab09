"""A project's own middlewares, pipelines and signal handlers, and Scrapy's optional ones."""

import sys
from types import FunctionType

from scrapy import signals
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.exceptions import DontCloseSpider, DropItem, IgnoreRequest, StopDownload
from scrapy.http import HtmlResponse

from tests.differential.spiders.base import REFUSED_URL, SITE, Case


class GatewayMiddleware:
    def process_request(self, request):
        if request.url.endswith("/private"):
            raise IgnoreRequest
        if request.url.endswith("/local"):
            return HtmlResponse(request.url, body=b"<title>Local</title>")
        if request.url.endswith("/old"):
            return request.replace(url=f"{SITE}/about")
        request.headers["X-Gateway"] = "1"
        return None


class RequestMiddleware(Case):
    differences = ("Downloader stats",)
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {GatewayMiddleware: 543}}
    paths = ("/echo", "/private", "/local", "/old")


class BusyPageMiddleware:
    def process_response(self, request, response):
        if b"Busy" in response.body:
            return request.replace(dont_filter=True)
        return response.replace(body=response.body.replace(b"Ready", b"Edited"))


class ResponseMiddleware(Case):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {BusyPageMiddleware: 543}}
    paths = ("/flaky/200",)


class FallbackMiddleware:
    def process_exception(self, request, exception):
        return HtmlResponse(request.url, body=f"<title>{type(exception).__name__}</title>".encode())


class ExceptionMiddleware(Case):
    differences = ("Downloader stats",)
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {FallbackMiddleware: 560}}
    next_paths = (REFUSED_URL,)


class DisabledBuiltIn(Case):
    custom_settings = {
        "DOWNLOADER_MIDDLEWARES": {"scrapy.downloadermiddlewares.retry.RetryMiddleware": None},
        "SPIDER_MIDDLEWARES": {"scrapy.spidermiddlewares.httperror.HttpErrorMiddleware": None},
    }
    paths = ("/flaky/500",)


class OwnCompressionMiddleware(HttpCompressionMiddleware):
    pass


class SubclassedBuiltIn(Case):
    custom_settings = {"DOWNLOADER_MIDDLEWARES": {OwnCompressionMiddleware: 591}}
    paths = ("/compressed/gzip",)


class LabelMiddleware:
    async def process_start(self, start):
        async for request in start:
            yield request.replace(headers={"X-Start": "1"})

    async def process_spider_output(self, response, result):
        async for output in result:
            yield output | {"label": "seen"} if isinstance(output, dict) else output


class OutputMiddleware(Case):
    custom_settings = {"SPIDER_MIDDLEWARES": {LabelMiddleware: 543}}
    next_paths = ("/about",)


class RecoveryMiddleware:
    def process_spider_exception(self, response, exception):
        return [{"recovered": type(exception).__name__}]


class SpiderExceptionMiddleware(Case):
    custom_settings = {"SPIDER_MIDDLEWARES": {RecoveryMiddleware: 543}}

    def parse(self, response):
        yield {"price": response.css(".price")[0].get()}


class FilterPipeline:
    def process_item(self, item):
        if item["url"].endswith("/about"):
            raise DropItem("The page is not a product.")
        return item


class CountPipeline:
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        pipeline.crawler = crawler
        return pipeline

    def open_spider(self):
        self.item_count = 0

    async def process_item(self, item):
        self.item_count += 1
        return item | {"counted": True}

    def close_spider(self):
        self.crawler.stats.set_value("shop/item_count", self.item_count)


class Pipelines(Case):
    custom_settings = {"ITEM_PIPELINES": {FilterPipeline: 100, CountPipeline: 200}}
    paths = ("/product/1", "/product/2", "/about")


class SignalCounts(Case):
    custom_settings = {"ROBOTSTXT_OBEY": True, "ITEM_PIPELINES": {FilterPipeline: 100}}
    next_paths = ("/about", "/about")
    signal_names = (
        *("spider_opened", "spider_closed", "request_scheduled", "request_dropped"),
        *("request_reached_downloader", "request_left_downloader", "headers_received"),
        *("response_downloaded", "response_received", "robots_parsed"),
        *("item_scraped", "item_dropped"),
    )

    @classmethod
    def from_crawler(cls, crawler):
        spider = super().from_crawler(crawler)
        for name in cls.signal_names:

            def record_signal(name=name, **arguments):
                spider.events.append([name, getattr(arguments.get("request"), "url", None)])

            crawler.signals.connect(record_signal, getattr(signals, name), weak=False)
        return spider


class RequestWhenIdle(Case):
    async def start(self):
        self.batches = ["/product/1", "/product/2"]
        self.crawler.signals.connect(self.schedule_batch, signals.spider_idle)
        yield self.build_request("/")

    def schedule_batch(self):
        if self.batches:
            self.crawler.engine.crawl(self.build_request(self.batches.pop()))
            raise DontCloseSpider


class StopAtHeaders(Case):
    async def start(self):
        self.crawler.signals.connect(self.stop_download, signals.headers_received)
        yield self.build_request("/large")

    def stop_download(self):
        raise StopDownload(fail=False)

    def parse(self, response):
        yield {"length": len(response.body), "flags": response.flags}


class StopAtBytes(Case):
    async def start(self):
        self.crawler.signals.connect(self.stop_download, signals.bytes_received)
        yield self.build_request("/large")

    def stop_download(self):
        raise StopDownload


class HttpCache(Case):
    differences = ("Redirects",)
    custom_settings = {"HTTPCACHE_ENABLED": True}
    next_paths = ("/hops/1", "/compressed/gzip")
    run_count = 2


class CloseAtItemCount(Case):
    custom_settings = {"CLOSESPIDER_ITEMCOUNT": 2}
    next_paths = ("/about",)


class CsvFeedFields(Case):
    paths = ("/product/1",)
    custom_settings = {
        "FEEDS": {
            "items.jsonl": {"format": "jsonlines"},
            "output/items.csv": {"format": "csv", "fields": {"url": "URL", "status": "Status"}},
            "output/items.json": {"format": "json", "indent": 2},
        }
    }


class UnpatchedLibraries(Case):
    """Both runs are forked after `crawlers` is imported, so an import must not patch Scrapy."""

    def parse(self, response):
        libraries = ("scrapy", "twisted", "w3lib", "parsel", "itemadapter")
        modules = [m for name, m in sys.modules.items() if name.partition(".")[0] in libraries]
        values = [value for module in modules for value in vars(module).values()]
        values += [v for cls in values if type(cls) is type for v in vars(cls).values()]
        definitions = [value for value in values if type(value) in (type, FunctionType)]
        assert not [value for value in definitions if "crawlers" in str(value.__module__)]
        yield {"has_definitions": len(definitions) > 1000}
