"""Calls a spider's callbacks and errbacks."""

from collections.abc import AsyncIterator, Callable
from typing import Any

from scrapy import Request, Spider
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError

from crawlers.auth.form_login import FormLogin
from crawlers.auth.secret_store import find_passwords
from crawlers.callbacks.outputs import (
    build_failure,
    build_http_error,
    is_status_handled,
    iter_validated_outputs,
)
from crawlers.callbacks.request_serializer import RequestSerializer
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.subrequests import SubrequestClient, get_redirect_referrer
from crawlers.frontier.lease import Lease
from crawlers.frontier.serialization import deserialize_request, get_callbacks, serialize_request
from crawlers.items import PAGE, ErrorCode
from crawlers.storage.queue_entry import QueueEntry


class CallbackRunner:
    """Chooses the spider's method for a response, and validates what that method yields."""

    form_login: FormLogin
    """Set after construction: a callback may yield a login, whose response has a callback."""

    def __init__(
        self, spider: Spider, client: SubrequestClient, request_serializer: RequestSerializer
    ) -> None:
        self.spider, self._client, self._request_serializer = spider, client, request_serializer
        self._get_route: Callable[[str], Any] | None = getattr(spider, "get_route", None)

    def get_route(self, url: str) -> Callable[..., Any] | None:
        """Return the method that a SiteSpider's `routes` has for `url`."""
        return self._get_route(url) if self._get_route else None

    def handle_response(self, lease: Lease, request: Request, response: Response) -> Any:
        """Call the callback or errback that applies to a leased page, and return its result."""
        assert lease.record
        item, serialized = lease.record.item, lease.entry.request
        # The spider sees the request as it made it.
        errback = get_callbacks(serialized, self.spider)[1] if serialized else None
        request.errback = errback
        request.headers.pop("Cookie", None)
        if serialized and item.redirect_to:
            lease.redirect_referrer = get_redirect_referrer(
                self.spider.crawler, request, response.replace(url=item.url), item.redirect_to
            )
        is_over_limit = item.error == ErrorCode.TOO_MANY_REDIRECTS
        if response.status >= 300 and is_status_handled(response, self.spider):
            lease.is_redirect_handled = True
            if is_over_limit and serialized:
                item.error = item.error_detail = None
        elif item.failed or (response.status >= 300 and request.meta.get("dont_redirect")):
            lease.is_redirect_handled = True
            error: Exception = build_http_error(response)
            if is_over_limit and self.spider.settings.getbool("REDIRECT_ENABLED"):
                error = IgnoreRequest(item.error_detail)
            if errback:
                return errback(build_failure(request, error))
            if response.status >= 300 and isinstance(error, HttpError):
                stats = self.spider.crawler.stats
                stats.inc_value("httperror/response_ignored_count")
                stats.inc_value(f"httperror/response_ignored_status_count/{response.status}")
            return None
        elif (
            item.redirect_to
            or response.status >= 300
            or not (serialized or item.kind == PAGE or response.body or self.get_route(item.url))
        ):
            return None
        return self._call_callback(request, response)

    async def iter_outputs(self, result: Any, login_step_count: int = 0) -> AsyncIterator[Any]:
        """Yield the outputs in a callback's `result`.

        A request with a password is sent at once, and replaced by the outputs of its callback.
        """
        async for output in iter_validated_outputs(result, self._validate_output):
            if isinstance(output, Request) and find_passwords(output):
                self.form_login.record_source(output)
                async for next_output in self.form_login.submit_request(output, login_step_count):
                    yield next_output
            else:
                yield output

    async def iter_login_requests(self, response: Response) -> AsyncIterator[Request]:
        """Yield the requests that the spider's `log_in` returns for `response`."""
        result = self.spider.log_in(response)  # type: ignore[attr-defined]
        async for output in iter_validated_outputs(result, _ignore_value):
            if isinstance(output, Request):
                output.callback = output.callback or _ignore_value
                yield output

    async def fetch_and_call(self, request: Request) -> tuple[Response | None, Any]:
        """Send `request` at once. Return its response and its callback's result.

        If it fails, return None and its errback's result, or raise if it has no errback.
        """
        try:
            response = await self._client.download(request)
            if response.status >= 300 and not is_status_handled(response, self.spider):
                raise build_http_error(response)
        except (FetchError, IgnoreRequest) as error:
            self.form_login.record_failure(error)
            if not request.errback or isinstance(error, RequestRescheduled):
                raise
            return None, request.errback(build_failure(request, error))
        return response, self._call_callback(request, response)

    async def replay_entry(self, entry: QueueEntry) -> dict[str, set[str]]:
        """Fetch `entry` and run its callback, only for the logins and secrets that it yields."""
        serialized = entry.request or {"callback": None}
        request = deserialize_request(entry.url, serialized, self.spider)
        get_context(request).secret_tags = serialized.get("secrets")
        _, result = await self.fetch_and_call(request)
        return await self.discard_outputs(self.iter_outputs(result))

    async def discard_outputs(self, outputs: AsyncIterator[Any]) -> dict[str, set[str]]:
        """Keep only the secrets of the requests in `outputs`. Return their tags, by label."""
        tags_by_label: dict[str, set[str]] = {}
        async for output in outputs:
            if isinstance(output, Request):
                for label, tag in self._request_serializer.extract_secrets(output).items():
                    tags_by_label.setdefault(label, set()).add(tag)
        return tags_by_label

    def _call_callback(self, request: Request, response: Response) -> Any:
        callback = request.callback or self.get_route(request.url) or self.spider._parse
        return callback(response, **request.cb_kwargs)

    def _validate_output(self, output: Any) -> None:
        if isinstance(output, Request) and not find_passwords(output):
            serialize_request(output, self.spider)


def _ignore_value(value: object) -> None:
    pass
