"""A stock CrawlSpider that keeps each page's URL and title."""

import sys

from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

SETTINGS = {
    "CONCURRENT_REQUESTS": 32,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
    "LOG_LEVEL": "WARNING",
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}


class StockSpider(CrawlSpider):
    name = "stock"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(), callback="parse_page", follow=True)]

    def parse_page(self, response):
        if isinstance(response, HtmlResponse):
            yield {"url": response.url, "title": response.css("title::text").get()}


if __name__ == "__main__":
    process = CrawlerProcess(SETTINGS | {"FEEDS": {"pages.jsonl": {"format": "jsonlines"}}})
    process.crawl(StockSpider, start_urls=[sys.argv[1]])
    process.start()
