"""Keeps a run logged in. When a login expires, it logs in again or pauses the run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NoReturn, Protocol

from scrapy import Request
from scrapy.http import Response

from crawlers.auth.browser_login import BrowserLogin
from crawlers.auth.credential_validator import CredentialValidator
from crawlers.auth.expiry import ExpiryProbe
from crawlers.auth.form_login import FormLogin
from crawlers.auth.login_detector import LoginDetector
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.errors import CrawlError
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.url_filter import UrlFilter
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.store import RecordQuery

_MAX_FAILED_RELOGINS = 3


class LoginStrategy(Protocol):
    """What `FormLogin`, `BrowserLogin` and `PasswordLogin` have in common."""

    declared_url: str | None
    login_count: int

    def get_login_url(self, base_url: str) -> str | None: ...

    async def log_in(self, url: str) -> str | None: ...


class Authenticator:
    """Owns the login generation, and the lock under which one request at a time may log in."""

    def __init__(
        self,
        options: CrawlOptions,
        run: RunController,
        batch_writer: BatchWriter,
        url_filter: UrlFilter,
        detector: LoginDetector,
        probe: ExpiryProbe,
        validator: CredentialValidator,
        form_login: FormLogin,
        browser_login: BrowserLogin,
        password_login: LoginStrategy | None,
    ) -> None:
        self._run, self._batch_writer, self._url_filter = run, batch_writer, url_filter
        self._detector, self._probe, self._validator = detector, probe, validator
        self._form_login, self._browser_login = form_login, browser_login
        self._password_login = password_login
        self._may_discover_login = browser_login.has_actions and not options.login
        self.expects_login = bool(
            options.credentials or browser_login.has_actions or form_login.declared_url
        )
        """If false, only a spider's callback can still log in."""
        self._lock = asyncio.Lock()
        self._has_requeued_denied = False
        self._retried_urls: set[str] = set()
        self._unusable_forms: set[str] = set()
        self._failed_relogin_count = 0

    @property
    def login_generation(self) -> int:
        """How often this run has logged in."""
        strategies = (self._form_login, self._browser_login, self._password_login)
        return sum(strategy.login_count for strategy in strategies if strategy)

    async def prepare_request(self, request: Request) -> None:
        """Log in if this run has not, and give the leased `request` the login generation."""
        if not (self.expects_login or self._form_login.is_discovered):
            return
        async with self._lock:
            if not self._has_requeued_denied:
                self._has_requeued_denied = True
                query = RecordQuery(links=False, failed=True)
                await self._batch_writer.requeue_records(query, ErrorCode.LOGIN_REQUIRED)
            if not self.login_generation and (login_url := self._get_login_url(request.url)):
                if self._get_strategy().declared_url:
                    self._detector.add_form_url(login_url)
                await self._log_in(login_url)
        get_context(request).login_generation = self.login_generation

    async def check_response(self, request: Request, response: Response, entry: QueueEntry) -> None:
        """Return if `response` may be stored as it is for `entry`.

        Raises RequestRescheduled after a new login, FetchError if only this URL needs another
        login, and CrawlError if the login has expired and cannot be renewed.
        """
        context, url = get_context(request), request.url
        if context.login_generation is None:
            return
        if not entry.is_page and response.status == 200:
            self._record_access(url)
            return
        if context.has_browser_login:
            self._browser_login.record_login(url)
        elif form_url := await self._detector.find_challenge(request, response):
            async with self._lock_generation(context.login_generation):
                if not entry.is_page:
                    await self._renew_if_expired(url, self._probe.has_expired)
                elif await self._handle_challenge(entry, url, response, form_url):
                    cause = "the page requires a login that this run does not have"
                    raise FetchError(ErrorCode.LOGIN_REQUIRED, cause, response)
        elif response.status == 403:
            if self._get_login_url(url) or self._validator.sends_secret_to(url):
                async with self._lock_generation(context.login_generation):
                    await self._renew_if_expired(url, self._probe.has_lost_access)
        elif response.status == 200 and not self._detector.is_form_url(url):
            self._probe.add_accessible_page(request, response)
            self._record_access(url)

    def _record_access(self, url: str) -> None:
        if url in self._retried_urls:
            self._retried_urls.remove(url)
            self._failed_relogin_count = 0

    @asynccontextmanager
    async def _lock_generation(self, generation: int) -> AsyncIterator[None]:
        """Hold the lock, or reschedule a request that was sent before the latest login."""
        async with self._lock:
            if generation < self.login_generation:
                raise RequestRescheduled
            yield

    async def _renew_if_expired(
        self, denied_url: str, has_expired: Callable[[str], Awaitable[bool]]
    ) -> None:
        """Return if the login is valid, or if a new one did not give access to `denied_url`."""
        if self._run.outcome:
            raise RequestRescheduled
        if not await has_expired(denied_url):
            return
        if not (login_url := self._get_login_url(denied_url)):
            raise self._validator.build_expiry_error(denied_url)
        if self._may_retry(denied_url):
            await self._log_in_and_retry(login_url, denied_url)

    async def _handle_challenge(
        self, entry: QueueEntry, url: str, response: Response, form_url: str
    ) -> bool:
        """Log in and reschedule the page if that may help. Return whether it counts as failed."""
        if not (login_url := self._get_login_url(url)):
            if self._may_discover_login and form_url != url:
                await self._discover_login(form_url)
            return await self._validator.check_denied_page(entry, url, response.status)
        if has_expired := await self._probe.has_expired(url):
            self._probe.clear_pages()
        if has_expired or self._may_retry(url):
            await self._log_in_and_retry(login_url, url)
        return True

    def _may_retry(self, denied_url: str) -> bool:
        """Count a new login that did not help, and return whether another one may."""
        if denied_url in self._retried_urls:
            self._failed_relogin_count += 1
            return False
        return self._failed_relogin_count < _MAX_FAILED_RELOGINS

    async def _log_in_and_retry(self, login_url: str, denied_url: str) -> NoReturn:
        self._retried_urls.add(denied_url)
        await self._log_in(login_url)
        raise RequestRescheduled

    async def _discover_login(self, form_url: str) -> None:
        """Test once per form whether a page action logs in on it."""
        page_url = form_url.partition("?")[0]
        if page_url not in self._unusable_forms and not self._url_filter.find_unsafe(page_url):
            if await self._attempt_login(form_url) is None:
                raise RequestRescheduled
            self._unusable_forms.add(page_url)

    def _get_strategy(self) -> LoginStrategy:
        form_login = self._form_login
        has_form = form_login.declared_url or form_login.is_discovered
        return self._password_login or (form_login if has_form else self._browser_login)

    def _get_login_url(self, base_url: str) -> str | None:
        return self._get_strategy().get_login_url(base_url)

    async def _log_in(self, url: str) -> None:
        if failure := await self._attempt_login(url):
            source = (
                "form_auth and form_url"
                if self._password_login
                else "the credentials and the code that logs in"
            )
            error = CrawlError(f"The login at {url} failed: {failure}. Check {source}.")
            self._run.fail_run(error)
            raise error

    async def _attempt_login(self, url: str) -> str | None:
        """Return the cause of a failure, or None."""
        if self._run.outcome:
            # A wrong password must not be submitted once for each waiting page.
            raise RequestRescheduled
        return await self._get_strategy().log_in(url)
