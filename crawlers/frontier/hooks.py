"""The functions through which a spider, or a caller of the Python API, steers a crawl."""

from collections.abc import Callable
from dataclasses import dataclass
from traceback import extract_tb
from typing import Any

from scrapy import Request

from crawlers.errors import CrawlError
from crawlers.parsing.urls.skip_reasons import MAX_URL_LENGTH
from crawlers.storage.rows import CrawlRecord


@dataclass(frozen=True, slots=True)
class CrawlProgress:
    """Counts of URLs over the whole crawl. `done` includes `failed`."""

    done: int
    failed: int
    waiting: int
    seconds: float


class HookError(CrawlError):
    """A user's function raised the exception that is `__cause__`. It stops the run."""


@dataclass(frozen=True, slots=True)
class CrawlHooks:
    """Each function is None unless the user supplied it."""

    should_crawl: Callable[[str], object] | None = None
    priority_of: Callable[[str], int] | None = None
    identity_of: Callable[[str], str | None] | None = None
    should_stop: Callable[[CrawlProgress], object] | None = None
    on_request: Callable[[Request], object] | None = None
    on_record: Callable[[CrawlRecord], object] | None = None
    is_allowed_domain: Callable[[str], bool] | None = None
    """Tests a URL against the spider's `allowed_domains`."""
    max_url_length: int = MAX_URL_LENGTH
    """The setting URLLENGTH_LIMIT may lower it."""
    has_login: bool = False
    """The spider defines `log_in`."""
    has_actions: bool = False
    """There are page actions, any of which may log in."""
    has_callbacks: bool = False
    """The spider has callbacks, and so items and requests, of its own."""


NO_HOOKS = CrawlHooks()


def wrap_hook(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that calls `function`, and raises HookError for any exception."""

    def call_hook(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except HookError:
            raise
        except BaseException as error:
            frame = extract_tb(error.__traceback__)[-1]
            location = f"{frame.filename}, line {frame.lineno}"
            raise HookError(f"{name} raised {error!r} at {location}.") from error

    return call_hook
