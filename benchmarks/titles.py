from crawlers import SiteSpider


class TitlesSpider(SiteSpider):
    name = "titles"

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
