from scrapy.commands import view

from crawlers.commands import fetch


class Command(fetch.Command, view.Command):
    """Scrapy's `view`, which logs in and renders as a crawl would."""
