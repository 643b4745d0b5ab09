import asyncio

import pytest

from crawlers.caching import BoundedDict, SingleFlightCache


def test_a_bounded_dict_is_cleared_when_a_new_key_does_not_fit():
    cache = BoundedDict(2)
    for key in ("a", "b", "b"):
        cache.put(key, 1)
    assert cache == {"a": 1, "b": 1}
    cache.put("c", 1)
    assert cache == {"c": 1}


class CountingLoader:
    def __init__(self, error=None):
        self.call_count, self._error = 0, error

    async def __call__(self):
        self.call_count += 1
        await asyncio.sleep(0.01)
        if self._error:
            raise self._error
        return self.call_count


def test_concurrent_callers_share_one_computation_even_if_one_is_cancelled():
    async def run_callers():
        cache, load = SingleFlightCache(10), CountingLoader()
        tasks = [asyncio.create_task(cache.get("key", load)) for _ in range(3)]
        await asyncio.sleep(0)
        tasks[0].cancel()
        return await asyncio.gather(*tasks[1:]), await cache.get("key", load)

    assert asyncio.run(run_callers()) == ([1, 1], 1)


def test_expired_and_least_recently_used_values_are_computed_again():
    async def get_values(cache, keys):
        load = CountingLoader()
        return [await cache.get(key, load) for key in keys]

    assert asyncio.run(get_values(SingleFlightCache(2), "abacab")) == [1, 2, 1, 3, 1, 4]
    assert asyncio.run(get_values(SingleFlightCache(2, lambda _: 0), "aa")) == [1, 2]


def test_an_exception_is_not_cached():
    async def get_after_failure():
        cache = SingleFlightCache(2)
        with pytest.raises(KeyError):
            await cache.get("key", CountingLoader(KeyError()))
        return await cache.get("key", CountingLoader())

    assert asyncio.run(get_after_failure()) == 1
