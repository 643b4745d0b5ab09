from crawlers import SiteSpider


class AddressesSpider(SiteSpider):
    name = "addresses"

    def parse(self, response):
        yield {"url": response.url}
