"""Maps a function over values in a process pool, and isolates calls that crash or hang."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait
from typing import Any

from crawlers.storage.export.isolation import PageError, describe_exception

TASK_TIMEOUT = 60
"""The time limit for one value, in seconds."""


def map_in_processes[T, R, C](
    function: Callable[[T], R], batches: Iterable[tuple[C, list[T]]]
) -> Iterator[tuple[C, list[R | PageError]]]:
    """Yield each batch's context with its results, in order.

    A value's result is a PageError if `function` raises, crashes its process or exceeds
    TASK_TIMEOUT, or if the value or the result cannot be pickled.
    """
    pool = _RestartingPool(function)
    pending: deque[tuple[C, list[T], Future[list[R | PageError]]]] = deque()
    try:
        for context, values in batches:
            pending.append((context, values, pool.submit_batch(values)))
            if len(pending) > 2 * pool.process_count:
                context, values, future = pending.popleft()
                yield context, pool.get_results(values, future)
        for context, values, future in pending:
            yield context, pool.get_results(values, future)
    finally:
        pool.close()


class _RestartingPool:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self.process_count = os.process_cpu_count() or 1
        self._executor: ProcessPoolExecutor | None = None

    def submit_batch(self, values: list[Any]) -> Future[list[Any]]:
        if not values:
            (future := Future[list[Any]]()).set_result([])
            return future
        if self._executor is None:
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else None)
            self._executor = ProcessPoolExecutor(self.process_count, context, _initialize_worker)
        try:
            return self._executor.submit(_run_batch, self._function, values)
        except BrokenProcessPool:
            self.close()
            return self.submit_batch(values)

    def get_results(self, values: list[Any], future: Future[list[Any]]) -> list[Any]:
        """Return the results of `future`. If it failed, run each of `values` separately."""
        try:
            return future.result()
        except Exception:
            return [self._run_separately(value) for value in values]

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
            self._executor = None

    def _run_separately(self, value: Any) -> Any:
        # Another batch may break the pool during the first attempt. The second uses a new pool.
        for _ in range(2):
            future = self.submit_batch([value])
            try:
                return future.result()[0]
            except BrokenProcessPool:
                self.close()
            except Exception as error:
                return PageError(describe_exception(error))
        return PageError(f"the worker process crashed, or took over {TASK_TIMEOUT} s")


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The default action ends the process, even inside a library that never returns to Python.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        wait([parent.sentinel])
        os._exit(1)


def _run_batch[T, R](function: Callable[[T], R], values: list[T]) -> list[R | PageError]:
    results: list[R | PageError] = []
    for value in values:
        signal.alarm(TASK_TIMEOUT)
        try:
            results.append(function(value))
        except BaseException as error:
            # A panic in a Rust extension is not an Exception, and a worker ignores SIGINT.
            results.append(PageError(describe_exception(error)))
    signal.alarm(0)
    return results
