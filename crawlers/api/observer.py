"""Dispatches crawl events to the callbacks that were passed to `crawl`."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from crawlers.api.pages import CrawledPage
from crawlers.errors import UsageError
from crawlers.frontier.hooks import CrawlHooks, CrawlProgress, HookError, wrap_hook
from crawlers.items import PAGE
from crawlers.storage.rows import CrawlRecord

_PROGRESS_INTERVAL = 0.5


class CallbackDispatcher:
    """Calls `callbacks` by keyword name, and keeps the first exception of an async one."""

    def __init__(self, callbacks: dict[str, Any]) -> None:
        for name, function in callbacks.items():
            if not callable(function):
                raise UsageError(f"{name} must be a function, not {type(function).__name__}.")
            if name.startswith("should") and inspect.iscoroutinefunction(function):
                raise UsageError(f"{name} must be a plain function, not an async one.")
        self._callbacks = callbacks
        self._tasks: set[asyncio.Future[Any]] = set()
        self._async_error: BaseException | None = None
        self._reported_at = -_PROGRESS_INTERVAL

    def build_hooks(self) -> CrawlHooks:
        callbacks = self._callbacks
        needs_records = callbacks.keys() & {"on_page", "on_error"}
        return CrawlHooks(
            should_crawl=self._build_hook("should_crawl"),
            should_stop=wrap_hook("A callback", self._should_stop) if callbacks else None,
            on_request=self._build_hook("on_request"),
            on_record=wrap_hook("A callback", self._dispatch_record) if needs_records else None,
        )

    def call_callback(self, name: str, value: Any) -> Any:
        """Call the callback `name`, if set, with `value`. An async one runs as a task."""
        result = self._callbacks[name](value) if name in self._callbacks else None
        if inspect.isawaitable(result):
            self._tasks.add(task := asyncio.ensure_future(result))
            task.add_done_callback(self._record_task_result)
        return result

    async def wait_for_callbacks(self) -> None:
        """Wait for all async callbacks, and re-raise the first exception among them."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        if self._async_error:
            raise self._async_error

    def _build_hook(self, name: str) -> Callable[..., Any] | None:
        return (
            wrap_hook(name, partial(self.call_callback, name)) if name in self._callbacks else None
        )

    def _dispatch_record(self, record: CrawlRecord) -> None:
        item = record.item
        if item.failed:
            self.call_callback("on_error", CrawledPage.from_record(record))
        elif item.kind == PAGE and not item.redirect_to and not item.external:
            self.call_callback("on_page", CrawledPage.from_record(record))

    def _should_stop(self, progress: CrawlProgress) -> bool:
        if self._async_error:
            raise HookError("A callback raised an exception.") from self._async_error
        if progress.seconds >= self._reported_at + _PROGRESS_INTERVAL:
            self._reported_at = progress.seconds
            self.call_callback("on_progress", progress)
        if not (should_stop := self._callbacks.get("should_stop")):
            return False
        return bool(should_stop(progress) if _accepts_argument(should_stop) else should_stop())

    def _record_task_result(self, task: asyncio.Future[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        self._async_error = self._async_error or error


def _accepts_argument(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError, ValueError:
        return False
    return True
