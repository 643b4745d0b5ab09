"""The deliberate differences, by their names in the table of docs/spiders.md.

Each function changes the observation of stock Scrapy into the exact one that the add-on must give.
"""

from collections import Counter

from crawlers import __version__
from tests.differential.harness import sort_values


def add_stats(expected, counts):
    stats = expected.stats
    for key, count in counts.items():
        stats[key] = stats.get(key, 0) + count
        if not stats[key]:
            del stats[key]


def add_request(expected, line, status, extra_headers=None):
    """Add a request with the headers of the first one, and `extra_headers`."""
    headers = expected.requests[0][2] | (extra_headers or {})
    expected.requests = sort_values([*expected.requests, [line, "", headers]])
    names = ("request_count", "request_method_count/GET", "response_count")
    names += (f"response_status_count/{status}",)
    add_stats(expected, Counter(f"downloader/{name}" for name in names))


def add_last_try(expected):
    add_request(expected, "GET /status/500", 500)
    add_stats(expected, {"scheduler/enqueued": 1, "scheduler/enqueued/disk": 1})
    add_stats(expected, {"scheduler/dequeued": 1, "scheduler/dequeued/disk": 1})
    add_stats(expected, {"retry/count": 1, "retry/reason_count/500 Internal Server Error": 1})


def add_probe(expected):
    add_request(expected, "GET /about", 200, {"cache-control": "no-cache"})
    add_stats(expected, {"response_received_count": 1})


def repeat_unanswered_request(expected):
    expected.requests *= 2


def discard_items(expected):
    expected.items.clear()
    expected.stats["feedexport/item_count/FileFeedStorage"] = 0


def count_redirects_as_responses(expected):
    expected.stats["response_received_count"] = expected.stats["downloader/response_count"]
    expected.stats.pop("dupefilter/filtered", None)


def count_only_sent_requests(expected):
    """Each spider with this difference has one response that a middleware made."""
    add_stats(expected, {"downloader/response_count": -1})
    add_stats(expected, {"downloader/response_status_count/200": -1})
    ignored_key = "downloader/exception_type_count/scrapy.exceptions.IgnoreRequest"
    ignored_count = expected.stats.pop(ignored_key, 0)
    add_stats(expected, {"downloader/exception_count": -ignored_count})


def apply_crawler_defaults(expected):
    expected.requests[0][2]["user-agent"] = f"crawlers/{__version__}"
    add_request(expected, "GET /robots.txt", 200)
    names = ("request_count", "response_count", "response_status_count/200")
    add_stats(expected, Counter(["response_received_count", *(f"robotstxt/{n}" for n in names)]))


def send_robots_request_through_proxy(expected):
    for request in expected.requests:
        if request[0] == "GET /robots.txt":
            request[0] = f"GET http://{request[2]['host']}/robots.txt"
    expected.requests = sort_values(expected.requests)


def count_disk_queue(expected):
    for action in ("enqueued", "dequeued"):
        count = expected.stats.pop(f"scheduler/{action}/memory")
        expected.stats[f"scheduler/{action}/disk"] = count


COMMON_DIFFERENCES = ("Queue",)
DIFFERENCES = {
    "Queue": count_disk_queue,
    "Defaults": apply_crawler_defaults,
    "Proxy": send_robots_request_through_proxy,
    "Redirects": count_redirects_as_responses,
    "Downloader stats": count_only_sent_requests,
    "Last try": add_last_try,
    "Outage probe": add_probe,
    "Closed connection": repeat_unanswered_request,
    "Exception in a callback": discard_items,
}
