"""A whole-site crawler built on Scrapy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crawlers.api.running import acrawl, crawl
    from crawlers.api.stored import open_crawl
    from crawlers.errors import CrawlError
    from crawlers.spiders.site import SiteSpider

__version__ = "0.1.0"
__all__ = ["CrawlError", "SiteSpider", "acrawl", "crawl", "open_crawl"]

_MODULES = {
    "CrawlError": "errors",
    "SiteSpider": "spiders.site",
    "acrawl": "api.running",
    "crawl": "api.running",
    "open_crawl": "api.stored",
}


def __getattr__(name: str) -> Any:
    """Import the public names lazily, because every command imports this package."""
    if name not in _MODULES:
        raise AttributeError(f"module 'crawlers' has no attribute {name!r}")
    return getattr(import_module(f"crawlers.{_MODULES[name]}"), name)
