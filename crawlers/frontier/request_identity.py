"""Decides which of a spider's requests are duplicates of each other."""

from functools import cached_property, lru_cache
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.request import RequestFingerprinter
from w3lib.url import canonicalize_url

from crawlers.frontier.serialization import deserialize_request
from crawlers.options import CrawlOptions


@lru_cache(maxsize=10_000)
def _canonicalize_url(url: str) -> str:
    try:
        return canonicalize_url(url, keep_fragments=True)
    except ValueError:
        return url


class RequestIdentity:
    """A plain spider's URLs are compared as in Scrapy, unless an argument says how to compare."""

    def __init__(self, crawler: Crawler, options: CrawlOptions, *, is_plain: bool) -> None:
        self._crawler = crawler
        has_url_rules = options.drop_params or options.ignore_case or options.collapse_ids
        self._uses_scrapy_urls = is_plain and not has_url_rules

    @cached_property
    def has_custom_fingerprinter(self) -> bool:
        """Scrapy builds the fingerprinter after the add-ons have run."""
        return type(self._crawler.request_fingerprinter) is not RequestFingerprinter

    def get_url_key(self, url: str, link_key: str) -> str:
        """Return the form in which `url` is compared. `link_key` is that of a link to it."""
        return _canonicalize_url(url) if self._uses_scrapy_urls else link_key

    def is_same_page(self, url: str, link_key: str) -> bool:
        """Return False if `link_key` omits a parameter that distinguishes the request for `url`."""
        return self.get_url_key(url, link_key) == self.get_url_key(link_key, link_key)

    def compute_custom_fingerprint(self, url: str, serialized: dict[str, Any]) -> str:
        """The fingerprinter sees the request without its secrets."""
        assert self._crawler.spider
        request = deserialize_request(url, serialized, self._crawler.spider)
        del request.meta["verbatim_url"]
        return self._crawler.request_fingerprinter.fingerprint(request).hex()

    def compute_hash(self, request: Request) -> int:
        """Return a value, valid in this process, that is equal only for duplicates."""
        if self.has_custom_fingerprinter:
            return hash(self._crawler.request_fingerprinter.fingerprint(request))
        return hash((request.method, self.get_url_key(request.url, request.url), request.body))
