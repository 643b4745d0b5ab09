"""The statuses and errors that may be temporary."""

from crawlers.items import ErrorCode

RETRYABLE_ERRORS = (ErrorCode.TIMEOUT, ErrorCode.CONNECTION, ErrorCode.DNS, ErrorCode.TRUNCATED)


def is_retryable_status(status: int) -> bool:
    return status >= 500 or status in (408, 429)
