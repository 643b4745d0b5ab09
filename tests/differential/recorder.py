import json
from pathlib import Path

from scrapy import signals


class RunRecorder:
    """A Scrapy extension that writes the final stats, and the spider's `events`, to run.json."""

    def __init__(self, crawler):
        self._crawler = crawler
        crawler.signals.connect(self.write_result, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler):
        return cls(crawler)

    def write_result(self):
        spider = self._crawler.spider
        result = {
            "stats": self._crawler.stats.get_stats(),
            "errors": spider.errors,
            "events": spider.events,
            "scheduler": self._crawler.settings["SCHEDULER"],
        }
        Path("run.json").write_text(json.dumps(result, default=str))
