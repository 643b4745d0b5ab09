"""Stock scrapy-playwright with 4 tabs, told to wait for the `article` element."""

import sys

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy_playwright.page import PageMethod
from stock_scrapy import SETTINGS

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


def build_request(url):
    methods = [PageMethod("wait_for_selector", "article")]
    return Request(url, meta={"playwright": True, "playwright_page_methods": methods})


class StockSpider(Spider):
    name = "stock"

    async def start(self):
        yield build_request(sys.argv[1])

    def parse(self, response):
        yield {"url": response.url, "title": " ".join(response.css("article ::text").getall())}
        for href in response.css("a::attr(href)").getall():
            yield build_request(response.urljoin(href))


playwright_settings = {
    "DOWNLOAD_HANDLERS": {"http": HANDLER},
    "PLAYWRIGHT_MAX_PAGES_PER_CONTEXT": 4,
    "PLAYWRIGHT_LAUNCH_OPTIONS": {"executable_path": sys.argv[2], "args": sys.argv[3:]},
    "FEEDS": {"pages.jsonl": {"format": "jsonlines"}},
}
process = CrawlerProcess(SETTINGS | playwright_settings)
process.crawl(StockSpider)
process.start()
