"""`crawl` and `acrawl`."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.misc import load_object

from crawlers.api.environment import build_settings, merge_overrides
from crawlers.api.keywords import CallbackKeywords, CrawlKeywords, StringOrList
from crawlers.api.observer import CallbackDispatcher
from crawlers.api.stored import StoredCrawl
from crawlers.api.worker_main import build_worker_command
from crawlers.errors import UsageError
from crawlers.extensions.process import tune_process
from crawlers.frontier.hooks import HookError
from crawlers.invocation import Invocation
from crawlers.spiders.site import SiteSpider


async def acrawl(url: StringOrList | None = None, **keywords: Unpack[CrawlKeywords]) -> StoredCrawl:
    """Crawl on the running loop. Cancelling it saves the crawl first.

    Raises CrawlError for a bad argument or a store that fails, and whatever a callback raises.
    """
    arguments: dict[str, Any] = {"url": url, **keywords} if url else {**keywords}
    user_settings = arguments.pop("settings", None)
    settings = build_settings(user_settings)
    spider = _load_spider_class(arguments.pop("spider", SiteSpider), settings)
    passed_callbacks = {
        name: arguments.pop(name, None) for name in CallbackKeywords.__annotations__
    }
    callbacks = {
        name: function for name, function in passed_callbacks.items() if function is not None
    }
    observer = CallbackDispatcher(callbacks)
    crawler = Crawler(spider, settings)
    worker_keywords = arguments | {"settings": merge_overrides(user_settings)}
    build_command = partial(build_worker_command, spider, worker_keywords, callbacks)
    invocation = Invocation("", arguments, observer.build_hooks(), build_command)
    invocation.attach_to(crawler)
    with tune_process():
        await _run_crawler(crawler, arguments)
    run = invocation.run
    assert run
    await observer.wait_for_callbacks()
    if error := run.error:
        raise error.__cause__ if isinstance(error, HookError) and error.__cause__ else error
    assert run.outcome
    result = StoredCrawl(settings, invocation.crawl_name, run.outcome.reason.value)
    observer.call_callback("on_progress", run.get_progress())
    observer.call_callback("on_finish", result)
    await observer.wait_for_callbacks()
    return result


def crawl(url: StringOrList | None = None, **keywords: Unpack[CrawlKeywords]) -> StoredCrawl:
    """Like `acrawl`, but it blocks. Ctrl+C saves the crawl, and is then raised."""
    loop_class = build_settings(None)["ASYNCIO_EVENT_LOOP"]
    runner = asyncio.Runner(loop_factory=load_object(loop_class or "asyncio.new_event_loop"))
    coroutine = acrawl(url, **keywords)
    if _has_running_loop():
        return _run_in_thread(runner, coroutine)
    with runner:
        return runner.run(coroutine)


async def _run_crawler(crawler: Crawler, arguments: dict[str, Any]) -> None:
    task = asyncio.create_task(crawler.crawl_async(**arguments))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.sleep(0)
        await crawler.stop_async()
        with suppress(Exception):
            await task
        raise


def _has_running_loop() -> bool:
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False


def _run_in_thread(
    runner: asyncio.Runner, coroutine: Coroutine[Any, Any, StoredCrawl]
) -> StoredCrawl:
    """For a notebook, whose own loop is busy with the cell that calls."""
    loop = runner.get_loop()
    task = loop.create_task(coroutine)

    def run_loop() -> StoredCrawl:
        with runner:
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1, "crawl") as thread:
        try:
            return thread.submit(run_loop).result()
        except KeyboardInterrupt:
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)
            raise


def _load_spider_class(spider: type[Spider] | str, settings: Settings) -> type[Spider]:
    if isinstance(spider, type) and issubclass(spider, Spider):
        return spider
    loader = get_spider_loader(settings)
    if spider not in loader.list():
        raise UsageError(f"spider must be a spider's class or one of: {', '.join(loader.list())}.")
    return loader.load(spider)
