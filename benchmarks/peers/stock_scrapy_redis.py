"""The stock spider on scrapy-redis's scheduler, with one MongoDB insert for each item."""

import os
import sys

from pymongo import MongoClient
from scrapy.crawler import CrawlerProcess
from stock_scrapy import SETTINGS, StockSpider


class MongoInsertPipeline:
    def __init__(self):
        self.records = MongoClient(os.environ["MONGO_URI"]).get_default_database().records

    def process_item(self, item):
        self.records.insert_one(dict(item))
        return item


redis_settings = {
    "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
    "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
    "SCHEDULER_PERSIST": True,
    "REDIS_URL": os.environ["REDIS_URL"],
    "ITEM_PIPELINES": {MongoInsertPipeline: 0},
}
process = CrawlerProcess(SETTINGS | redis_settings)
process.crawl(StockSpider, start_urls=[sys.argv[1]])
process.start()
