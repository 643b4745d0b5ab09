"""The generic spider, `scrapy crawl site -a url=...`, and the base of per-site spiders."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response

from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.resolve import get_host, parse_user_url, strip_userinfo

if TYPE_CHECKING:
    from crawlers.callbacks.item_tables import ItemTableExtractor
    from crawlers.frontier.discovery import Discovery
    from crawlers.frontier.lease import Lease
    from crawlers.frontier.links import LinkFollower
    from crawlers.options import CrawlOptions


class SiteSpider(Spider):
    """Crawls whole sites. Step 6 of a URL's path: runs its callback, and follows its links.

    In a subclass, an attribute that is named like an argument is that argument's default, and any
    other can be set with `-a`. Override the hooks that you need.
    """

    name = "site"
    routes: Mapping[str, str | Callable[..., Any]] = {}
    """URL patterns, each with the name of the method for its pages. The first match wins."""
    login_url: str | None = None
    """The page whose response `log_in` gets."""
    act_on: Sequence[str] = ()
    """The URL patterns for `act`. Without any, it runs on every page."""
    options: CrawlOptions
    """The arguments in force, from the time that the crawl opens."""
    link_follower: LinkFollower
    passed_arguments: Mapping[str, Any] = {}
    """All arguments of `-a` or `crawl()`. `crawl_arguments` lacks the spider's own."""

    def __init_subclass__(cls) -> None:
        if cls.name == SiteSpider.name and "name" not in vars(cls):
            cls.name = ""

    def __init__(self, **arguments: Any) -> None:
        from crawlers.options import CrawlOptions

        super().__init__(self.name or type(self).__name__)
        for name in arguments.keys() - CrawlOptions.model_fields.keys() - set(dir(Spider)):
            if hasattr(type(self), name) and not callable(getattr(self, name)):
                setattr(self, name, arguments.pop(name))
        self.crawl_arguments = arguments

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.passed_arguments = kwargs
        return spider

    async def start(self) -> AsyncIterator[Any]:
        """Yield requests in addition to those for `url`. Each worker calls it in each run."""
        return
        yield

    def parse(self, response: Response, **kwargs: Any) -> Any:
        """Yield the items that `config` describes, for a page that no route matches."""
        return self._item_extractor.extract_items(response)

    def log_in(self, response: Response) -> Any:
        """Return the request that logs in. Each worker calls it first, and when a login expires."""

    def should_crawl(self, url: str) -> bool:
        """Return whether to crawl a found URL that the arguments allow."""
        return True

    def priority_of(self, url: str) -> int:
        """Return the priority of `url`, from -10,000 to 10,000. Higher is sooner."""
        return 0

    def identity_of(self, url: str) -> str | None:
        """Return the deduplication key of `url`, or None to use its fingerprint."""
        return None

    async def act(self, page: Any) -> None:
        """Operate the live Playwright `page`, before its links are read and its callback runs."""

    def should_stop(self) -> bool:
        """Return whether to pause the run as `stopped`. It is called after each page."""
        return False

    def discover_links(self, lease: Lease) -> Discovery:
        """Return the queue entries and skips for the links of a fetched page."""
        return self.link_follower.discover_lease_links(lease)

    def get_route(self, url: str) -> Callable[..., Any] | None:
        """Return the method that `routes` has for `url`."""
        if (pattern := self._route_patterns.match(url)) is None:
            return None
        method = self.routes[pattern]
        callback: Callable[..., Any] = getattr(self, getattr(method, "__name__", str(method)))
        return callback

    @classmethod
    def handles_request(cls, request: Request) -> bool:
        """Return whether `request` is for this spider's site, as `scrapy shell` asks."""
        declared_urls = getattr(cls, "url", None) or getattr(cls, "start_urls", ())
        urls = declared_urls.split() if isinstance(declared_urls, str) else declared_urls
        sites = {_get_site(url) for url in urls} if isinstance(urls, list | tuple) else set()
        return _get_site(request.url) in sites or super().handles_request(request)

    @cached_property
    def _route_patterns(self) -> UrlPatterns:
        return UrlPatterns(self.routes)

    @cached_property
    def _item_extractor(self) -> ItemTableExtractor:
        from crawlers.callbacks.item_tables import ItemTableExtractor

        return ItemTableExtractor(self.options.items if hasattr(self, "options") else {})


def _get_site(url: str) -> str:
    try:
        return get_host(strip_userinfo(parse_user_url(url))).removeprefix("www.")
    except ValueError:
        return url
