from web_poet import HttpClient, WebPage, field

from tests.differential.spiders.base import Case


class ProductPage(WebPage[dict]):
    @field
    def name(self):
        return self.css("h1::text").get().strip()


class PageObjects(Case):
    paths = ("/list/2",)
    addons = ("scrapy_poet.Addon",)

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.parse_product)

    async def parse_product(self, response, page: ProductPage, client: HttpClient):
        stock = await client.get(f"{response.url}?stock")
        yield await page.to_item() | {"stock_status": stock.status}
