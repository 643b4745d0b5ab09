"""Fetches single pages as a crawl would, logged in and rendered, and stores nothing."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import Crawler, CrawlerProcessBase
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.spider import spidercls_for_request

from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.errors import CrawlError, UsageError
from crawlers.invocation import Invocation
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, strip_userinfo
from crawlers.spiders.site import SiteSpider

_LOCAL_HANDLERS = {
    "file": "scrapy.core.downloader.handlers.file.FileDownloadHandler",
    "data": "scrapy.core.downloader.handlers.datauri.DataURIDownloadHandler",
}


def select_spider(process: CrawlerProcessBase, name: str | None, url: str | None) -> type[Spider]:
    """Return the spider `name`, or else the only one that handles `url`, or else `site`."""
    loader = process.spider_loader
    if name in loader.list():
        return loader.load(name or "")
    if name not in (None, SiteSpider.name):
        raise UsageError(f"There is no spider {name!r}. Use one of: {', '.join(loader.list())}.")
    if name or not url:
        return SiteSpider
    return spidercls_for_request(loader, Request(url), SiteSpider, log_multiple=True)


def create_dry_crawler(
    process: CrawlerProcessBase, spider: type[Spider], arguments: dict[str, Any], url: str | None
) -> Crawler:
    """Return a crawler that stores nothing. Its site is that of `url`, unless it has its own."""
    crawler = process.create_crawler(spider)
    default_url = url if url and url.startswith(HTTP_PREFIXES) else None
    Invocation("fetch", arguments, default_url=default_url).attach_to(crawler)
    return crawler


def run_dry_crawler[T](
    process: CrawlerProcessBase,
    crawler: Crawler,
    use_crawler: Callable[[], Awaitable[T]],
    *,
    install_signal_handlers: bool = True,
) -> T:
    """Open `crawler`, await `use_crawler` in place of the spider's `start`, and return its result.

    `use_crawler` may call `fetch_page`. Its exceptions, and those of the start-up, are raised here.
    """
    results: list[T] = []
    errors: list[Exception] = []

    async def start() -> AsyncIterator[Any]:
        try:
            results.append(await use_crawler())
        except Exception as error:
            errors.append(error)
        return
        yield

    run_to_end(process, crawler, start, install_signal_handlers=install_signal_handlers)
    if not results:
        raise errors[0] if errors else CrawlError("The run stopped before the page was fetched.")
    return results[0]


def run_to_end(
    process: CrawlerProcessBase,
    crawler: Crawler,
    start: Callable[[], AsyncIterator[Any]],
    *,
    writes_feeds: bool = False,
    install_signal_handlers: bool = True,
) -> None:
    """Run `crawler` with `start` in place of the spider's. Raises its start-up error, if any."""
    invocation = Invocation.from_crawler(crawler)
    invocation.start, invocation.writes_feeds = start, writes_feeds
    task: Any = process.crawl(crawler, **invocation.spider_arguments)
    process.start(install_signal_handlers=install_signal_handlers)
    if hasattr(task, "cancelled") and task.done() and not task.cancelled():
        task.result()


async def fetch_page(crawler: Crawler, request: Request) -> Response:
    """Return the response to `request`, whatever its status. Raises CrawlError if there is none."""
    try:
        if handler_path := _LOCAL_HANDLERS.get(request.url.partition(":")[0]):
            handler = build_from_crawler(load_object(handler_path), crawler)
            response: Response = await handler.download_request(request)
            response.request = request
            return response
        return await crawler.engine.download_async(prepare_page_request(crawler, request))
    except CrawlError:
        raise
    except Exception as error:
        raise build_fetch_error(request, error) from error


def prepare_page_request(crawler: Crawler, request: Request) -> Request:
    """Mark `request` as one for a page. The credentials in a start URL are sent by the crawl."""
    context = get_context(request)
    context.may_render = context.is_dry_run_page = True
    is_start_url = request.url == Invocation.from_crawler(crawler).default_url
    return request.replace(url=strip_userinfo(request.url)) if is_start_url else request


def build_fetch_error(request: Request, error: BaseException) -> CrawlError:
    """Return the one-line error for a `request` that failed with `error`."""
    if isinstance(error, CrawlError):
        return error
    if isinstance(error, RequestSkipped):
        cause = f"it is skipped as {error.reason}" + (f" ({error.rule})" if error.rule else "")
    else:
        cause = str(error) if isinstance(error, FetchError | IgnoreRequest) else repr(error)
    url = strip_userinfo(request.url).partition("?")[0]
    return CrawlError(f"Cannot fetch {url[:200]}: {cause.rstrip('.')}.")
