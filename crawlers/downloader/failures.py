"""The exceptions with which a request fails, and the rules for retrying it."""

import os
import random
import time
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from typing import Any

import aiohttp
from scrapy import exceptions
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from crawlers.frontier.retryable import RETRYABLE_ERRORS, is_retryable_status
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.skip_reasons import SkipReason

_SCRAPY_ERRORS: dict[ErrorCode, type] = {
    ErrorCode.TIMEOUT: exceptions.DownloadTimeoutError,
    ErrorCode.DNS: exceptions.CannotResolveHostError,
    ErrorCode.TLS: exceptions.DownloadFailedError,
    ErrorCode.CONNECTION: exceptions.DownloadFailedError,
    ErrorCode.PROTOCOL: exceptions.DownloadFailedError,
    ErrorCode.TRUNCATED: exceptions.ResponseDataLossError,
    ErrorCode.DECODING: exceptions.DecompressionError,
    ErrorCode.TOO_LARGE: exceptions.DownloadCancelledError,
}


class FetchError(Exception):
    """A download failed. `response` has the status and headers, if they were received.

    It is also an instance of the exception that Scrapy raises for `code`, if there is one.
    """

    def __new__(
        cls, code: ErrorCode, *_: object, is_unsent: bool = False, **__: object
    ) -> FetchError:
        is_refused = is_unsent and code == ErrorCode.CONNECTION
        base = exceptions.DownloadConnectionRefusedError if is_refused else _SCRAPY_ERRORS.get(code)
        return Exception.__new__(_derive_error_class(base) if base else cls)

    def __init__(
        self,
        code: ErrorCode,
        detail: str,
        response: Response | None = None,
        *,
        is_unsent: bool = False,
        is_final: bool = False,
    ) -> None:
        super().__init__(detail)
        self.code = code
        self.response = response
        self.is_unsent = is_unsent
        """No connection could be made."""
        self.is_final = is_final
        """The request must not be retried."""


@cache
def _derive_error_class(base: type) -> Any:
    """The class has the full name of `base`, by which stats and logs identify an exception."""
    return type(base.__name__, (FetchError, base), {"__module__": base.__module__})


class RequestSkipped(IgnoreRequest):
    """The request must not be sent."""

    def __init__(self, reason: SkipReason, rule: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.rule = rule


class RequestRescheduled(IgnoreRequest):
    """The request returns to the queue for `delay` seconds."""

    def __init__(self, delay: float = 0) -> None:
        super().__init__()
        self.delay = delay


def describe_retryable_failure(result: Response | Exception) -> str | None:
    """Return the cause if `result` is a failure that may be temporary, and otherwise None."""
    if isinstance(result, RequestSkipped):
        return (result.rule or result.reason) if result.reason.is_retryable else None
    response = result.response if isinstance(result, FetchError) else result
    if isinstance(response, Response) and response.status >= 400:
        return f"status {response.status}" if is_retryable_status(response.status) else None
    is_retryable = isinstance(result, FetchError) and result.code in RETRYABLE_ERRORS
    return str(result) if is_retryable else None


def get_retry_after(response: Response | None) -> float | None:
    """Return the seconds in the Retry-After header of a 429 or a 503, if it is valid."""
    if response is None or response.status not in (429, 503):
        return None
    retry_after, date = (
        (response.headers.get(name) or b"").decode("latin-1").strip()
        for name in ("Retry-After", "Date")
    )
    try:
        if retry_at := parsedate_tz(retry_after):
            # The server's clock may be wrong, so the date is relative to its Date header.
            sent_at = parsedate_tz(date)
            seconds = mktime_tz(retry_at) - (mktime_tz(sent_at) if sent_at else time.time())
        else:
            seconds = float(retry_after)
    except ValueError, OverflowError:
        return None
    return min(max(0, seconds), 10**8)


def get_retry_delay(
    options: CrawlOptions, retry_count: int, response: Response | None, limit: int | None = None
) -> float | None:
    """Return the seconds until the next retry, or None if there must be none.

    A rate limit is not caused by the URL, so it allows more than `options.retries` retries.
    `limit` replaces that number, and is exact.
    """
    retry_after = get_retry_after(response)
    is_429 = response is not None and response.status == 429
    extra_retries = 8 if retry_after is not None else 3 if is_429 else 0
    if limit is None:
        limit = options.retries and options.retries + extra_retries
    if retry_count >= limit:
        return None
    if retry_after is not None:
        is_too_long = retry_after > options.host_unavailable_timeout
        return None if is_too_long else max(retry_after, options.retry_delay)
    max_delay = max(options.max_delay, options.retry_delay)
    return min(max_delay, options.retry_delay * 2.0**retry_count) * random.uniform(1, 1.25)


def classify_error(error: Exception, timeout: float) -> tuple[ErrorCode, str]:
    """Return the code and a short cause. aiohttp's own messages may contain secrets."""
    if isinstance(error, TimeoutError):
        return ErrorCode.TIMEOUT, f"no complete response within the timeout of {timeout:g} s"
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = getattr(error.certificate_error, "verify_message", "bad certificate")
        return ErrorCode.TLS, f"{str(cause).rstrip('.')}; verify_tls=false skips the check"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return ErrorCode.CONNECTION, f"the proxy responded with status {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return ErrorCode.CONNECTION, "the proxy cannot be reached"
    if isinstance(error, aiohttp.ClientSSLError):
        return ErrorCode.TLS, f"the handshake failed: {getattr(error.os_error, 'reason', '')}"
    if isinstance(error, aiohttp.ClientConnectorDNSError | UnicodeError):
        return ErrorCode.DNS, getattr(error, "strerror", None) or "no such host"
    if isinstance(error, aiohttp.ClientPayloadError):
        if "content-encoding" in str(error).lower() or "deflate" in str(error):
            return ErrorCode.DECODING, "the body does not match its Content-Encoding"
        return ErrorCode.TRUNCATED, "the body is truncated"
    if isinstance(error, OSError) and error.errno:
        return ErrorCode.CONNECTION, os.strerror(error.errno).lower()
    if isinstance(error, aiohttp.ClientConnectionError | OSError):
        return ErrorCode.CONNECTION, "the connection closed without a response"
    if isinstance(error, aiohttp.InvalidURL | ValueError):
        return ErrorCode.PROTOCOL, "the URL or a header cannot be sent"
    return ErrorCode.PROTOCOL, "the response is not valid HTTP"
