from tests.differential.spiders.base import Case


class DeltaFetch(Case):
    """The second crawl skips the pages that gave items in the first."""

    custom_settings = {
        "SPIDER_MIDDLEWARES": {"scrapy_deltafetch.DeltaFetch": 100},
        "DELTAFETCH_ENABLED": True,
    }
    paths = ("/list/2",)
    run_count = 2

    def parse(self, response):
        yield from response.follow_all(css="a", callback=self.parse_first)
