"""Logs in with a spider's own request.

A request that holds a password is never queued. It is sent at once, as part of the page whose
callback yielded it. Other workers and later runs replay that page to log in.
"""

from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from crawlers.auth.login_detector import shows_login_form
from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret_store import find_passwords
from crawlers.downloader.context import CONTEXT_KEY
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.frontier.lease import get_current_lease
from crawlers.frontier.url_filter import UrlFilter
from crawlers.items import ErrorCode
from crawlers.parsing.urls.resolve import resolve_url
from crawlers.storage.shared_state import SharedState

if TYPE_CHECKING:
    from crawlers.callbacks.runner import CallbackRunner

FORM_STILL_SHOWN = "the form is still shown"
_MAX_LOGIN_STEPS = 10


class FormLogin:
    """The login strategy of a spider that defines `log_in`, or that yields a password."""

    def __init__(
        self,
        callback_runner: CallbackRunner,
        client: SubrequestClient,
        state: SharedState,
        url_filter: UrlFilter,
        redactor: SecretRedactor,
        start_urls: Sequence[str],
        declared_url: str | None,
    ) -> None:
        self._callback_runner, self._client, self._state = callback_runner, client, state
        self._url_filter, self._redactor, self._start_urls = url_filter, redactor, start_urls
        self.declared_url = declared_url
        """The `login_url` of a SiteSpider that defines `log_in`."""
        self.login_count = 0
        self._start_request: Request | None = None
        """The login request that the spider's `start` yielded."""
        self._failure: str | None = None

    @property
    def is_discovered(self) -> bool:
        """Whether a spider without `log_in` has yielded a request with a password."""
        return not self.declared_url and bool(self._start_request or self._state.has_form_login)

    def get_login_url(self, base_url: str) -> str | None:
        """Return the login page, if it is known. `base_url` stands in for a start URL."""
        if declared_url := self.declared_url:
            return resolve_url((*self._start_urls, base_url)[0], declared_url) or declared_url
        source = self._state.get_form_login_entry() or self._start_request
        return source.url if source else None

    async def log_in(self, url: str) -> str | None:
        """Log in at `url`. Return the cause of a failure, or None."""
        self._failure, previous_count = None, self.login_count
        try:
            if self.declared_url:
                await self._call_log_in(url)
            elif self._start_request:
                await self._submit_and_discard(self._start_request.copy())
            elif entry := self._state.get_form_login_entry():
                await self._callback_runner.replay_entry(entry)
        except RequestRescheduled:
            raise
        except Exception as error:
            self._failure = self._failure or f"{type(error).__name__}: {error}"
        self.login_count = max(self.login_count, previous_count + 1)
        return self._failure

    def record_source(self, request: Request) -> None:
        """Record how to repeat the login `request`, which a callback or `start` yielded."""
        if lease := get_current_lease():
            self._state.add_form_login_entry(lease.entry)
        elif not (self.declared_url or self.is_discovered):
            self._start_request = request.copy()
            self._url_filter.mark_logged_in()

    async def submit_request(self, request: Request, step_count: int = 0) -> AsyncIterator[Any]:
        """Send `request` at once, and yield the outputs of its callback or errback.

        `step_count` is the number of login requests that led to this one.
        """
        if step_count >= _MAX_LOGIN_STEPS:
            raise FetchError(ErrorCode.LOGIN_REQUIRED, f"it took over {_MAX_LOGIN_STEPS} steps")
        for name, password in find_passwords(request):
            self._redactor.add_password(name, password, request.url)
        request.meta.pop(CONTEXT_KEY, None)
        request.meta.setdefault("dont_obey_robotstxt", True)
        response, result = await self._callback_runner.fetch_and_call(request)
        if response is not None:
            self._failure = FORM_STILL_SHOWN if shows_login_form(response) else None
        self.login_count += 1
        async for output in self._callback_runner.iter_outputs(result, step_count + 1):
            yield output

    def record_failure(self, error: FetchError | IgnoreRequest) -> None:
        """Make `error` the result of a running `log_in`, even if an errback handles it."""
        self._failure = str(error)

    async def _call_log_in(self, url: str) -> None:
        response = await self._client.download(Request(url, meta={"dont_obey_robotstxt": True}))
        # A site that still accepts the previous login redirects away from its form.
        if not self.login_count or shows_login_form(response) or response.url == url:
            self._failure = "log_in returned no request"
            async for request in self._callback_runner.iter_login_requests(response):
                await self._submit_and_discard(request)

    async def _submit_and_discard(self, request: Request) -> None:
        await self._callback_runner.discard_outputs(self.submit_request(request))
