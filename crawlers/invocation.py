"""How a run was started: by a command, by the Python API, or as one of several workers."""

import argparse
import json
import logging
import os
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from scrapy.crawler import Crawler

from crawlers.errors import CrawlError
from crawlers.frontier.hooks import NO_HOOKS, CrawlHooks
from crawlers.frontier.run_controller import RunController
from crawlers.options import CrawlOptions
from crawlers.terminal import print_error

_CRAWLER_ATTRIBUTE = "invocation"
_WORKER_VARIABLE = "CRAWL_WORKER"
_DRY_RUN_COMMANDS = ("parse", "fetch", "view")


@dataclass
class WorkerCommand:
    """Starts another worker process."""

    argv: list[str]
    environment: dict[str, str]

    @classmethod
    def from_current_process(cls) -> Self:
        return cls([sys.executable, *sys.orig_argv[1:]], {})


@dataclass
class WorkerConfig:
    """What the main process of `workers=N` passes to each other one, in its environment."""

    crawl_name: str
    run_pages: int | None

    @classmethod
    def from_environment(cls) -> Self | None:
        text = os.environ.get(_WORKER_VARIABLE)
        return cls(**json.loads(text)) if text else None

    def to_environment(self) -> dict[str, str]:
        return {_WORKER_VARIABLE: json.dumps(asdict(self))}


def split_run_pages(options: CrawlOptions) -> list[int | None]:
    """Return the `run_pages` of each worker process. There are no more workers than pages."""
    worker_count, page_count = options.workers, options.run_pages
    if not page_count:
        return [None] * worker_count
    indexes = range(min(worker_count, page_count))
    return [len(range(index, page_count, worker_count)) for index in indexes]


@dataclass
class Invocation:
    """Passes a caller's arguments and hooks to the add-on, and the run back to the caller."""

    command: str = ""
    spider_arguments: dict[str, Any] = field(default_factory=dict)
    hooks: CrawlHooks = NO_HOOKS
    build_worker_command: Callable[[], WorkerCommand] = WorkerCommand.from_current_process
    """Raises UsageError if the run cannot be repeated in another process."""
    default_url: str | None = None
    """For a dry run: the start URL, unless the spider or its arguments give one."""
    start: Callable[[], AsyncIterator[Any]] | None = None
    """For a dry run: replaces the spider's `start`."""
    writes_feeds: bool = True
    """For a dry run: whether `FEEDS` applies."""
    crawl_name: str = ""
    run: RunController | None = None
    """Set, as is `crawl_name`, once the crawl is open."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Invocation:
        """Return the invocation that was attached to `crawler`, or that of the command line."""
        return getattr(crawler, _CRAWLER_ATTRIBUTE, None) or cls._parse_command_line()

    def attach_to(self, crawler: Crawler) -> None:
        setattr(crawler, _CRAWLER_ATTRIBUTE, self)

    @property
    def is_dry_run(self) -> bool:
        """Whether requests bypass the queue, and nothing is stored."""
        return self.command in _DRY_RUN_COMMANDS

    def merge_hooks(self, spider_hooks: CrawlHooks) -> CrawlHooks:
        """Both the spider and the caller must allow a URL, and either may stop the run."""
        filters = [*filter(None, (spider_hooks.should_crawl, self.hooks.should_crawl))]
        stoppers = [*filter(None, (spider_hooks.should_stop, self.hooks.should_stop))]
        return replace(
            spider_hooks,
            should_crawl=(lambda url: all(hook(url) for hook in filters)) if filters else None,
            should_stop=(lambda value: any(hook(value) for hook in stoppers)) if stoppers else None,
            on_request=self.hooks.on_request,
            on_record=self.hooks.on_record,
        )

    @classmethod
    def _parse_command_line(cls) -> Self:
        # Scrapy has removed the command's name from `sys.argv`.
        words = sys.orig_argv[-len(sys.argv) :]
        command = next((word for word in words if not word.startswith("-")), "")
        if command not in ("crawl", "runspider", *_DRY_RUN_COMMANDS):
            return cls(command)
        logging.getLogger("asyncio").addFilter(_print_crawl_error)
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("-a", action="append", default=[])
        pairs = parser.parse_known_args(words)[0].a
        return cls(command, dict(pair.split("=", 1) for pair in pairs))


def _print_crawl_error(record: logging.LogRecord) -> bool:
    """Scrapy's own commands leave a failed start to asyncio, which would log a traceback."""
    if record.exc_info and isinstance(error := record.exc_info[1], CrawlError):
        print_error(error)
        return False
    return True
