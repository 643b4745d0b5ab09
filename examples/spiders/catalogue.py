"""A paginated catalogue with detail pages.

scrapy runspider examples/spiders/catalogue.py -a url=https://shop.example/ -O products.csv
"""

from dataclasses import dataclass, field
from decimal import Decimal

from crawlers import SiteSpider


@dataclass
class Product:
    sku: str = field(metadata={"key": True})
    name: str
    price: Decimal
    category: str


class CatalogueSpider(SiteSpider):
    name = "catalogue"
    url = "https://shop.example/"
    include = "/category/"
    routes = {"/category/": "parse_listing"}

    def parse_listing(self, response):
        """The crawler follows the link to the next page by itself."""
        category = response.css("h1::text").get()
        yield from response.follow_all(
            css=".product a", callback=self.parse_product, cb_kwargs={"category": category}
        )

    def parse_product(self, response, category):
        yield Product(
            sku=response.css(".sku::text").get(),
            name=response.css("h1::text").get(),
            price=Decimal(response.css(".price::text").re_first(r"[\d.]+")),
            category=category,
        )
