"""Runs a project that follows scrapy-redis's instructions on this project's queue."""

import sys
from typing import Any

from scrapy import signals
from scrapy.settings import BaseSettings

from crawlers import settings as project_settings
from crawlers.callbacks.pushed_urls import PushConfig
from crawlers.compat.treatments import get_import_path
from crawlers.errors import UsageError
from crawlers.storage.repository import get_setting, has_redis_scheduler, uses_redis

_DUPEFILTERS = ("scrapy_redis.dupefilter.RFPDupeFilter", "scrapy_redis.dupefilter.RedisDupeFilter")
_PIPELINE = "scrapy_redis.pipelines.RedisPipeline"
_STATS_COLLECTOR = "scrapy_redis.stats.RedisStatsCollector"
_REPLACED_METHODS = ("spider_idle", "next_requests", "schedule_next_requests")


def adapt_settings(settings: BaseSettings, *, is_dry_run: bool) -> None:
    """Replace scrapy-redis's components with this project's."""
    if url := get_setting(settings, "REDIS_URL"):
        # scrapy-redis's components do not read the environment.
        _replace_setting(settings, "REDIS_URL", url)
    if has_redis_scheduler(settings):
        _select_default_host(settings)
        _replace_setting(settings, "SCHEDULER", project_settings.SCHEDULER)
    if get_import_path(settings["DUPEFILTER_CLASS"]) in _DUPEFILTERS:
        _replace_setting(settings, "DUPEFILTER_CLASS", "scrapy.dupefilters.RFPDupeFilter")
    if get_import_path(settings["STATS_CLASS"]) == _STATS_COLLECTOR:
        path = "crawlers.storage.redis.stats.RedisStatsCollector"
        memory_path = "scrapy.statscollectors.MemoryStatsCollector"
        _replace_setting(settings, "STATS_CLASS", memory_path if is_dry_run else path)
    pipelines = settings["ITEM_PIPELINES"]
    for key in [key for key in pipelines if get_import_path(key) == _PIPELINE]:
        pipelines["crawlers.pipelines.redis.RedisPipeline"] = pipelines.pop(key)


def adapt_spider(spider: Any, settings: BaseSettings) -> PushConfig | None:
    """Take over the reading of a RedisSpider's key. Return None for any other spider.

    The spider itself would remove each value before its request is stored.
    """
    module = sys.modules.get("scrapy_redis.spiders")
    if not (module and isinstance(spider, module.RedisMixin)):
        return None
    for name in _REPLACED_METHODS:
        if getattr(type(spider), name) is not getattr(module.RedisMixin, name):
            raise UsageError(
                f"The spider {spider.name!r} overrides {name}, which is never called. Build its "
                "requests in make_request_from_data."
            )
    spider.server = None
    spider.setup_redis(spider.crawler)
    spider.crawler.signals.disconnect(spider.spider_idle, signals.spider_idle)
    spider.fetch_data = lambda key, count: []
    if spider.redis_batch_size < 1:
        raise UsageError(f"redis_batch_size is {spider.redis_batch_size}. It must be at least 1.")
    _select_default_host(settings)
    _replace_setting(settings, "REDIS_START_URLS_KEY", spider.redis_key.replace("%", "%%"))
    decode = spider.server.get_encoder().decode
    return PushConfig(
        batch_size=spider.redis_batch_size,
        max_waiting=spider.redis_batch_size,
        idle_timeout=spider.max_idle_time or None,
        parse_value=lambda value: spider.make_request_from_data(decode(value)),
    )


def _select_default_host(settings: BaseSettings) -> None:
    if not uses_redis(settings, by_scheduler=False):
        _replace_setting(settings, "REDIS_HOST", "localhost")


def _replace_setting(settings: BaseSettings, name: str, value: object) -> None:
    settings.set(name, value, settings.getpriority(name) or "addon")
