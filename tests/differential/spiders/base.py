import os
import re

import scrapy

SITE = os.environ.get("DIFFERENTIAL_SITE", "http://127.0.0.1")
OTHER_HOST = SITE.replace("127.0.0.1", "localhost")
REFUSED_URL = os.environ.get("DIFFERENTIAL_REFUSED", "http://127.0.0.1")
SILENT_URL = os.environ.get("DIFFERENTIAL_SILENT", "http://127.0.0.1")
SERIAL = {"CONCURRENT_REQUESTS": 1, "CONCURRENT_REQUESTS_PER_DOMAIN": 1}


class Case(scrapy.Spider):
    """By default, requests `paths` and then `next_paths`, and yields an item for each response."""

    paths = ("/",)
    next_paths = ()
    request_options = {}

    # The harness reads these.
    differences = ()
    """The rows of the manual's table of differences that apply to this spider."""
    addons = command_arguments = ()
    environment = {}
    run_count = 1
    is_ordered = logs_traceback = False

    def __init_subclass__(cls):
        cls.name = re.sub(r"\B([A-Z])", r"_\1", cls.__name__).lower()

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.errors, self.events = [], []

    async def start(self):
        if self.start_urls:
            async for request in super().start():
                yield request
        else:
            for request in self.build_requests():
                yield request

    def build_requests(self):
        callback = self.parse_first if self.next_paths else None
        for path in self.paths:
            yield self.build_request(path, callback, **self.request_options)

    def build_request(self, path, callback=None, cls=scrapy.Request, **options):
        url = SITE + path if path.startswith("/") else path
        return cls(url, callback=callback, errback=self.record_error, **options)

    def parse_first(self, response):
        yield self.describe_response(response)
        yield from map(self.build_request, self.next_paths)

    def parse(self, response):
        yield self.describe_response(response)

    def describe_response(self, response):
        title = re.search(rb"<title>(.*?)</title>", response.body)
        return {"url": response.url, "status": response.status, "title": title and str(title[1])}

    def record_error(self, failure):
        """Record the most specific class that a spider can pass to `failure.check`."""
        classes = (cls for cls in failure.type.__mro__ if "crawlers" not in cls.__module__)
        self.errors.append([failure.request.url, next(classes).__name__])
