"""Plain Scrapy spiders, which import nothing from this project."""

import os

from scrapy import FormRequest, Request, Spider
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule


class RulesSpider(CrawlSpider):
    name = "rules"
    allowed_domains = ["127.0.0.1"]
    rules = [Rule(LinkExtractor(deny="/3$"), "parse_page", follow=True)]

    def __init__(self, site, query="", **kwargs):
        super().__init__(**kwargs)
        self.start_urls, self.query = [site], query

    def parse_page(self, response):
        yield {"title": response.css("title::text").get() + self.query}


class MembersSpider(Spider):
    name = "members"

    async def start(self):
        yield Request(self.site + "/login", self.submit_form)

    def submit_form(self, response):
        yield FormRequest(response.url, formdata={"password": os.environ["SITE_PASSWORD"]})

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
        yield from response.follow_all(css="a")


class TokensSpider(Spider):
    name = "tokens"

    async def start(self):
        yield Request(self.site + "/token")

    def parse(self, response):
        headers = {"Authorization": f"Bearer {response.headers['X-Give'].decode()[::-1]}"}
        for number in range(20):
            yield Request(f"{self.site}/{number}", self.parse_data, headers=headers)

    def parse_data(self, response):
        yield {"text": response.text}
