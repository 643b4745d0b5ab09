"""Turns the placeholders in a queued request back into secrets, just before it is sent."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from scrapy import Request

from crawlers.auth.redaction import SecretRedactor, map_strings
from crawlers.auth.secret import PLACEHOLDER, PLACEHOLDER_PREFIX
from crawlers.auth.secret_store import HAS_PLACEHOLDERS
from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError
from crawlers.items import ErrorCode
from crawlers.parsing.urls.resolve import get_origin

_MAX_REFETCHES = 10_000


def has_placeholders(request: Request) -> bool:
    """Return whether `request` may need restoring. The browser's requests never do."""
    context = get_context(request)
    is_redacted = PLACEHOLDER_PREFIX in request.url or _has_redacted_parts(context)
    return is_redacted and not (context.has_restored_secrets or context.cancellation)


def _has_redacted_parts(context: RequestContext) -> bool:
    return context.lease is not None and HAS_PLACEHOLDERS in (context.lease.entry.request or ())


class PlaceholderRestorer:
    """Builds the request that replaces the queued one, so that all components see the real URL.

    `refetch` requests a page again, for the cookies that it sets.
    """

    def __init__(
        self, redactor: SecretRedactor, refetch: Callable[[str], Coroutine[Any, Any, None]]
    ) -> None:
        self._redactor, self._refetch = redactor, refetch
        self._refetches: SingleFlightCache[str, None] = SingleFlightCache(_MAX_REFETCHES)

    async def restore_request(self, request: Request) -> Request:
        """Raises FetchError if a secret in the URL is not available in this run."""
        context = get_context(request)
        url, found_on = request.url, context.lease and context.lease.entry.found_on
        is_same_origin = found_on and get_origin(found_on) == get_origin(url)
        if found_on and is_same_origin:
            # The page with the link may set the cookie that this worker lacks.
            for match in PLACEHOLDER.finditer(
                self._redactor.restore_placeholders(url, url, exact=True)
            ):
                await self._refetches.get(match[0], partial(self._refetch, found_on))
        url = self._redactor.restore_placeholders(url, url)
        if is_same_origin and PLACEHOLDER.search(self._redactor.restore_placeholders(url, None)):
            cause = "its URL needs a secret that is never stored, and that this run does not have"
            raise FetchError(ErrorCode.LOGIN_REQUIRED, cause, is_final=True)
        restored, context.has_restored_secrets = request.replace(url=url), True
        return self._restore_parts(restored) if _has_redacted_parts(context) else restored

    def _restore_parts(self, request: Request) -> Request:
        """A redirect may have taken the request to a site that must not get the secrets."""
        is_redirected = bool(request.meta.get("redirect_urls"))
        restore_sent = partial(
            self._redactor.restore_placeholders, url=request.url if is_redirected else None
        )
        restore_local = partial(self._redactor.restore_placeholders, url=None)

        def restore_bytes(content: bytes) -> bytes:
            return restore_sent(content.decode("latin-1")).encode("latin-1", "replace")

        return request.replace(
            headers={name: [*map(restore_bytes, lines)] for name, lines in request.headers.items()},
            body=restore_bytes(request.body),
            cookies=map_strings(request.cookies, restore_sent),
            meta=map_strings(request.meta, restore_local),
            cb_kwargs=map_strings(request.cb_kwargs, restore_local),
        )
