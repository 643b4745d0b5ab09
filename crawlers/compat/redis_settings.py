"""The treatment of each of scrapy-redis's settings."""

from crawlers.compat.treatments import (
    IMPLEMENTED,
    UNCHANGED,
    Treatment,
    assign_treatment,
    map_to_argument,
    match_import_paths,
    refuse_with,
    warn_with,
)

_KEY_ADVICE = "Name the shared queue with -a crawl=NAME, and list it with `scrapy queue`."
_QUEUE_NAMES = ("PriorityQueue", "SpiderPriorityQueue", "FifoQueue", "SpiderQueue")

SETTINGS: dict[str, Treatment] = {
    **assign_treatment(
        IMPLEMENTED,
        """
        REDIS_URL REDIS_HOST REDIS_PORT REDIS_DB REDIS_PARAMS REDIS_ENCODING REDIS_DECODE_RESPONSES
        REDIS_START_URLS_KEY REDIS_START_URLS_AS_SET REDIS_START_URLS_AS_ZSET
        MAX_IDLE_TIME_BEFORE_CLOSE SCHEDULER_PERSIST STATS_KEY
        """,
    ),
    **assign_treatment(UNCHANGED, "REDIS_ITEMS_KEY REDIS_ITEMS_SERIALIZER"),
    "SCHEDULER_FLUSH_ON_START": map_to_argument("fresh"),
    "SCHEDULER_QUEUE_CLASS": refuse_with(
        "The queue is ordered by priority and then by depth: set Request.priority instead.",
        unless=match_import_paths(*(f"scrapy_redis.queue.{name}" for name in _QUEUE_NAMES)),
    ),
    "SCHEDULER_QUEUE_KEY": refuse_with(_KEY_ADVICE, lambda key: key == "%(spider)s:requests"),
    "SCHEDULER_DUPEFILTER_KEY": refuse_with(
        _KEY_ADVICE, lambda key: key == "%(spider)s:dupefilter"
    ),
    "SCHEDULER_DUPEFILTER_CLASS": warn_with("scrapy-redis does not read it. Set DUPEFILTER_CLASS."),
    "SCHEDULER_SERIALIZER": warn_with("Requests are stored as JSON."),
    "SCHEDULER_IDLE_BEFORE_CLOSE": warn_with(
        "Workers wait for each other. To wait for start URLs, set MAX_IDLE_TIME_BEFORE_CLOSE.",
        unless=lambda seconds: str(seconds) == "0",
    ),
    "REDIS_START_URLS_BATCH_SIZE": warn_with("Set the spider's redis_batch_size."),
}
