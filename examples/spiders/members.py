"""A site behind a login form. SITE_USER and SITE_PASSWORD are in the environment.

scrapy runspider examples/spiders/members.py -a url=https://members.example/ -O articles.jsonl
"""

import os

from form2request import form2request

from crawlers import SiteSpider


class MembersSpider(SiteSpider):
    name = "members"
    url = "https://members.example/"
    login_url = "/login"

    def log_in(self, response):
        values = {"username": os.environ["SITE_USER"], "password": os.environ["SITE_PASSWORD"]}
        return form2request(response.css("form"), values).to_scrapy(callback=None)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get()}
