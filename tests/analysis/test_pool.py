import os
import sys
import time

import pytest

from crawlers.analysis import pool


def fail_on_request(value):
    if value == "crash":
        os._exit(1)
    if value == "exception":
        raise BaseException("injected")
    time.sleep(9 * (value == "hang"))
    return sys.stdin if value == "unpicklable" else value


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_crash_or_timeout_affects_only_one_result(monkeypatch):
    monkeypatch.setattr(pool, "TASK_TIMEOUT", 1)
    batches = [(1, ["a", "crash", "b"]), (2, []), (3, ["hang", "c"]), (4, ["d"])]
    batches += [(5, ["exception", "unpicklable", "e"])]
    crash_error = "the worker process crashed, or took over 1 s"
    results = {
        index: [*map(str, values)]
        for index, values in pool.map_in_processes(fail_on_request, batches)
    }
    raised, unpicklable, last = results.pop(5)
    assert results == {1: ["a", crash_error, "b"], 2: [], 3: [crash_error, "c"], 4: ["d"]}
    assert (raised, last) == ("BaseException: injected", "e") and "pickle" in unpicklable
