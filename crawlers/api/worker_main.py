"""The entry point of worker processes for `crawl(workers=N)`, instead of the caller's script."""

import os
import pickle
import sys
from base64 import b64decode, b64encode
from collections.abc import Collection
from importlib import import_module
from typing import Any

from scrapy import Spider

from crawlers.errors import UsageError
from crawlers.invocation import WorkerCommand

_KEYWORDS_VARIABLE = "CRAWL_WORKER_KEYWORDS"
_SINGLE_PROCESS_CALLBACKS = {"on_request", "on_page", "on_error", "should_crawl"}


def build_worker_command(
    spider: type[Spider], keywords: dict[str, Any], callback_names: Collection[str]
) -> WorkerCommand:
    """Return the command that repeats this call in a worker process, or raise UsageError."""
    if unsupported := _SINGLE_PROCESS_CALLBACKS.intersection(callback_names):
        raise UsageError(
            f"{min(unsupported)} runs in one process, so it cannot be combined with workers. "
            "Use a spider's methods, or read the result."
        )
    try:
        if spider.__module__ == "__main__":
            raise pickle.PicklingError
        pickled = pickle.dumps(keywords | {"spider": spider})
    except pickle.PicklingError, AttributeError, TypeError:
        raise UsageError(
            f"With workers, the spider {spider.__name__} and the settings must be picklable. "
            "Define them in modules that can be imported."
        ) from None
    environment = {
        _KEYWORDS_VARIABLE: b64encode(pickled).decode(),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return WorkerCommand([sys.executable, "-m", __name__], environment)


if __name__ == "__main__":
    import_module("crawlers").crawl(**pickle.loads(b64decode(os.environ[_KEYWORDS_VARIABLE])))
