"""Settings of the whole process that make a crawl faster."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_GC_THRESHOLDS = (50_000, 10, 10)


@contextmanager
def tune_process() -> Iterator[None]:
    """Raise the limits on DNS threads and open files, and collect garbage less often."""
    # DNS lookups run in these threads. With the default of 4, a few slow ones block the rest.
    os.environ.setdefault("UV_THREADPOOL_SIZE", "32")
    if sys.platform != "win32":
        import resource

        # One socket for each request in flight, and macOS allows 256 files by default.
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        requested = 10_000 if hard_limit == resource.RLIM_INFINITY else min(hard_limit, 10_000)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, requested), hard_limit))
    # A page's links are thousands of short-lived objects, none of them in a cycle.
    previous_thresholds = gc.get_threshold()
    gc.set_threshold(*_GC_THRESHOLDS)
    try:
        yield
    finally:
        if previous_thresholds != _GC_THRESHOLDS:
            gc.set_threshold(*previous_thresholds)
