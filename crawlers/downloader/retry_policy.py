"""Applies Scrapy's `RETRY_*` settings and meta keys."""

from functools import cached_property

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, describe_retryable_failure
from crawlers.frontier.retryable import is_retryable_status


class RetryPolicy:
    """A setting that the user has left at its default gives way to the crawler's own rule."""

    def __init__(self, settings: BaseSettings, retries: int) -> None:
        self._settings = settings
        self._is_enabled = settings.getbool("RETRY_ENABLED")
        self._has_own_exceptions = bool(settings.getpriority("RETRY_EXCEPTIONS"))
        self._retry_limit = None
        if settings.getpriority("RETRY_TIMES") and settings.getint("RETRY_TIMES") == retries:
            self._retry_limit = retries
        self.is_retryable_status = is_retryable_status
        if settings.getpriority("RETRY_HTTP_CODES"):
            statuses = {int(status) for status in settings.getlist("RETRY_HTTP_CODES")}
            self.is_retryable_status = lambda status: status in statuses

    def may_retry(self, request: Request) -> bool:
        context = get_context(request)
        is_exempt = context.is_external or context.is_probe or request.meta.get("dont_retry")
        return self._is_enabled and not is_exempt

    def get_retry_limit(self, request: Request) -> int | None:
        """Return the exact number of retries, or None if the argument `retries` applies."""
        limit: int | None = request.meta.get("max_retry_times")
        return self._retry_limit if limit is None else limit

    def is_retryable_exception(self, error: Exception) -> bool:
        if isinstance(error, IgnoreRequest):
            return describe_retryable_failure(error) is not None
        if isinstance(error, FetchError):
            if isinstance(error.response, Response) and error.response.status >= 400:
                return self.is_retryable_status(error.response.status)
            if not self._has_own_exceptions:
                return describe_retryable_failure(error) is not None
        return isinstance(error, self._exception_classes)

    @cached_property
    def _exception_classes(self) -> tuple[type, ...]:
        """Loaded on demand, as Scrapy's default list imports Twisted's HTTP client."""
        return tuple(map(load_object, self._settings.getlist("RETRY_EXCEPTIONS")))
