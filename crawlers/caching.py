"""Caches with a size limit, and results that several callers share."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Mapping
from math import inf
from time import monotonic
from typing import Any


class BoundedDict[K, V](dict[K, V]):
    """A dict that `put` and `put_all` clear when it is full. Lookups are plain `dict` calls."""

    def __init__(self, max_size: int) -> None:
        super().__init__()
        self._max_size = max_size

    def put(self, key: K, value: V) -> V:
        """Store and return `value`."""
        if len(self) >= self._max_size and key not in self:
            self.clear()
        self[key] = value
        return value

    def put_all(self, values: Mapping[K, V]) -> None:
        if len(self) >= self._max_size:
            self.clear()
        self.update(values)


class SingleFlightCache[K: Hashable, V]:
    """Caches the results of coroutines. Concurrent callers with one key share one computation.

    The least recently used key is evicted past `max_size`. `get_ttl` returns the seconds for which
    a result is valid. An exception reaches the callers that are waiting, and is not cached.
    """

    def __init__(self, max_size: int, get_ttl: Callable[[V], float] = lambda _: inf) -> None:
        self._max_size, self._get_ttl = max_size, get_ttl
        self._tasks: dict[K, asyncio.Task[tuple[V, float]]] = {}

    async def get(self, key: K, compute: Callable[[], Coroutine[Any, Any, V]]) -> V:
        """Return the value of `key`. Cancelling the caller does not cancel `compute`."""
        task = self._tasks.pop(key, None)
        if task is None or (task.done() and not _is_valid(task)):
            task = asyncio.create_task(self._compute(compute))
        self._tasks[key] = task
        if len(self._tasks) > self._max_size:
            del self._tasks[next(iter(self._tasks))]
        return (await wait_for_shared_task(task))[0]

    def peek(self, key: K) -> V | None:
        """Return the value of `key` if it is cached and valid."""
        task = self._tasks.get(key)
        return task.result()[0] if task and task.done() and _is_valid(task) else None

    def discard(self, key: K) -> None:
        self._tasks.pop(key, None)

    async def _compute(self, compute: Callable[[], Coroutine[Any, Any, V]]) -> tuple[V, float]:
        value = await compute()
        return value, monotonic() + self._get_ttl(value)


async def wait_for_shared_task[T](task: asyncio.Task[T]) -> T:
    """Like `asyncio.shield`, but log nothing if `task` fails after the caller was cancelled."""
    if not task.done():
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        await asyncio.wait([task])
    return task.result()


def _is_valid(task: asyncio.Task[tuple[Any, float]]) -> bool:
    return not task.cancelled() and not task.exception() and task.result()[1] > monotonic()
