"""The spider classes and callback idioms of Scrapy's tutorial."""

import asyncio
from dataclasses import dataclass

import scrapy
from itemloaders.processors import Join, MapCompose, TakeFirst
from scrapy.exceptions import CloseSpider
from scrapy.linkextractors import LinkExtractor
from scrapy.loader import ItemLoader
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, XMLFeedSpider
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.internet.threads import deferToThread

from tests.differential.spiders.base import OTHER_HOST, SITE, Case


class Product(scrapy.Item):
    name = scrapy.Field(input_processor=MapCompose(str.strip), output_processor=TakeFirst())
    price = scrapy.Field(input_processor=MapCompose(float), output_processor=TakeFirst())
    tags = scrapy.Field(output_processor=Join(","))


@dataclass
class Offer:
    url: str
    tags: list


class StartUrls(Case):
    start_urls = [f"{SITE}/", f"{SITE}/about", f"{SITE}/list/1"]


class RepeatedStartUrl(Case):
    start_urls = [f"{SITE}/about", f"{SITE}/about"]


class Pagination(Case):
    start_urls = [f"{SITE}/list/1"]

    def parse(self, response):
        yield from response.follow_all(css="a[href*=product]", callback=self.parse_product)
        if next_page := response.css("a[rel=next]::attr(href)").get():
            yield response.follow(next_page)

    def parse_product(self, response):
        yield Offer(response.url, response.css("i::text").getall())


class SpiderArguments(Case):
    command_arguments = ("-a", "category=mugs", "-a", "depth=deep")

    def __init__(self, category, depth, **kwargs):
        super().__init__(**kwargs)
        self.start_urls = [f"{SITE}/echo/{category}/{depth}"]


class ItemFromStart(Case):
    async def start(self):
        yield {"source": "start"}
        yield self.build_request("/about")


class CrawlRules(Case, CrawlSpider):
    paths = ("/list/1",)
    rules = (
        Rule(LinkExtractor(allow="/list/")),
        Rule(LinkExtractor(allow="/product/", deny="/4"), "parse_product", cb_kwargs={"rule": 2}),
    )

    def parse_product(self, response, rule):
        yield {"url": response.url, "text": response.meta["link_text"], "rule": rule}


class CrawlRuleHooks(Case, CrawlSpider):
    start_urls = [f"{SITE}/list/2"]
    rules = (Rule(callback="parse", process_links="keep_first", process_request="add_header"),)

    def keep_first(self, links):
        return links[:1]

    def add_header(self, request, response):
        return request.replace(headers={"X-Parent": response.url})

    def parse_start_url(self, response):
        return [{"start": response.url}]


class CrawlNofollow(Case, CrawlSpider):
    start_urls = [f"{SITE}/nofollow", f"{SITE}/base"]
    rules = (Rule(callback="parse"),)


class SitemapRules(SitemapSpider, Case):
    sitemap_urls = [f"{SITE}/sitemap.xml"]
    sitemap_rules = [("/product/", "parse_product"), ("", "parse")]

    def parse_product(self, response):
        yield {"name": response.css("h1::text").get()}


class SitemapFromRobots(SitemapSpider, Case):
    sitemap_urls = [f"{SITE}/robots.txt"]

    def sitemap_filter(self, entries):
        return (entry for entry in entries if not entry["loc"].endswith("/2"))


class XmlFeed(Case, XMLFeedSpider):
    start_urls = [f"{SITE}/feed.xml"]
    iterator, itertag, namespaces = "xml", "item", [("g", "urn:g")]

    def parse_node(self, response, node):
        return {"id": node.xpath("@id").get(), "name": node.xpath("g:n/text()").get()}


class CsvFeed(Case, CSVFeedSpider):
    start_urls = [f"{SITE}/feed.csv"]
    delimiter = ";"

    def parse_row(self, response, row):
        return row


class JsonApi(Case):
    paths = ("/api?page=1",)

    def parse(self, response, page=1):
        yield from response.json()["rows"]
        if response.json()["more"]:
            yield response.follow(f"?page={page + 1}", cb_kwargs={"page": page + 1})


class LoadedItem(Case):
    paths = ("/product/1",)

    def parse(self, response):
        loader = ItemLoader(Product(), response=response)
        loader.add_css("name", "h1::text")
        loader.add_css("price", ".price::text", re=r"[\d.]+")
        loader.add_xpath("tags", "//i/text()")
        return loader.load_item()


class ItemInCbKwargs(Case):
    def parse(self, response):
        yield response.follow("/product/1", self.add_price, cb_kwargs={"item": Product(name="A")})

    def add_price(self, response, item):
        item["price"] = response.css(".price::text").get()
        yield {"class": type(item).__name__, **item}


class ObjectsInMeta(Case):
    def parse(self, response):
        meta = {"offer": Offer("u", ["a"]), "pair": (1, 2), "ids": {3}, "raw": b"x", "map": {1: 2}}
        yield response.follow("/about", self.parse_meta, meta={"values": meta})

    def parse_meta(self, response):
        yield {name: repr(value) for name, value in response.meta["values"].items()}


class StickyMeta(Case):
    custom_settings = {"STICKY_META_KEYS": ["category"]}
    request_options = {"meta": {"category": "mugs"}}
    next_paths = ("/about",)

    def parse(self, response):
        yield {"category": response.meta.get("category")}


class InlineDownload(Case):
    async def parse(self, response):
        await asyncio.sleep(0)
        extra = await self.crawler.engine.download_async(scrapy.Request(f"{SITE}/hops/1"))
        return [self.describe_response(response), self.describe_response(extra)]


class DeferredThread(Case):
    async def parse(self, response):
        yield {"length": await maybe_deferred_to_future(deferToThread(len, response.text))}


class AllowedDomains(Case):
    allowed_domains = ["127.0.0.1"]

    def parse(self, response):
        yield self.describe_response(response)
        if response.url == f"{SITE}/":
            yield self.build_request(f"{OTHER_HOST}/echo/filtered")
            yield self.build_request(f"{OTHER_HOST}/echo/allowed", meta={"allow_offsite": True})


class AnyDomain(Case):
    next_paths = (f"{OTHER_HOST}/about",)


class ResponseClasses(Case):
    paths = ("/latin", "/feed.xml", "/api", "/manual.pdf", "/robots.txt", "/large.png")

    def parse(self, response):
        yield {
            "class": type(response).__name__,
            "text": getattr(response, "text", None),
            "length": len(response.body),
            "headers": dict(response.headers.to_unicode_dict()),
        }


class ResponseAttributes(Case):
    def parse(self, response):
        yield {"address": str(response.ip_address), "protocol": response.protocol}
        yield {name: response.meta.get(name) for name in ("depth", "download_slot")}
        yield {"has_latency": response.meta["download_latency"] > 0}


class ClosedByCallback(Case):
    def parse(self, response):
        yield self.describe_response(response)
        raise CloseSpider("sold_out")


class FailingCallback(Case):
    paths = ("/", "/about")
    logs_traceback = True

    def parse(self, response):
        yield {"ratio": 1 / response.url.count("about")}


class ItemsBeforeException(Case):
    differences = ("Exception in a callback",)
    logs_traceback = True

    def parse(self, response):
        yield self.describe_response(response)
        raise ValueError("The price is missing.")


class DepthLimit(Case):
    paths = ("/chain/1",)
    custom_settings = {"DEPTH_LIMIT": 2, "DEPTH_STATS_VERBOSE": True}

    def parse(self, response):
        # Neither self.depth nor self.max_pages is an attribute of this spider.
        yield {"url": response.url, "depth": response.meta["depth"]}
        yield from response.follow_all(css="a")
