"""Scrapy's files and images pipelines."""

from tests.differential.spiders.base import SITE, Case


class Files(Case):
    custom_settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1},
        "FILES_STORE": "output",
    }
    file_paths = ("/manual.pdf", "/manual.pdf", "/status/404", "/redirect/302?to=/feed.csv")
    logs_traceback = True

    def parse(self, response):
        yield {"file_urls": [SITE + path for path in self.file_paths]}


class RedirectedFiles(Files):
    custom_settings = Files.custom_settings | {"MEDIA_ALLOW_REDIRECTS": True}
    file_paths = ("/redirect/302?to=/manual.pdf", "/flaky/500")


class Images(Case):
    custom_settings = {
        "ITEM_PIPELINES": {"scrapy.pipelines.images.ImagesPipeline": 1},
        "IMAGES_STORE": "output",
        "IMAGES_THUMBS": {"small": (16, 16)},
        "IMAGES_MIN_WIDTH": 10,
    }
    logs_traceback = True

    def parse(self, response):
        yield {"image_urls": [f"{SITE}/large.png", f"{SITE}/small.png"]}
