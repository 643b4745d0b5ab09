"""The input, the output and the time limit of rendering one page."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from pydantic import BaseModel
from scrapy.http import HtmlResponse

from crawlers.downloader.browser.actions import PageAction
from crawlers.downloader.cancellation import CancellationToken
from crawlers.downloader.proxies import inherited_proxy_meta
from crawlers.items import ErrorCode, Link
from crawlers.parsing.urls.resolve import (
    HTTP_PREFIXES,
    is_different_page,
    split_fragment,
    strip_userinfo,
)

_MAX_ERRORS, _MAX_ERROR_LENGTH = 100, 1000
_POLL_INTERVAL = 0.1
_NETWORK_ERROR = re.compile(
    r"Failed to (fetch|load)|Load failed|Network ?Error|no supported source|Loading (CSS )?chunk"
)


class BrowserUnavailableError(Exception):
    """The browser is not installed, or does not start. The message names the next step."""


class DomSnapshot(BaseModel):
    """What `page.js` reads from a page. It is validated, as the page's scripts can alter it."""

    url: str
    html: str
    text: str = ""
    identifying_elements: list[str] = []
    """The markup of the title, the `h1` headings, the description and the canonical link."""
    polling_timers: list[str] = []
    """The signatures of the timers that kept firing without adding content."""
    is_loading: bool = False
    """The page is blank, or shows a loading indicator."""
    cookies: str = ""
    load_ms: float | None = None
    lcp_ms: float | None = None
    cls: float | None = None


@dataclass(frozen=True, slots=True)
class RenderJob:
    """A page to render. The browser is served `document`, which was fetched over plain HTTP."""

    url: str
    document: HtmlResponse
    actions: Sequence[PageAction] = ()
    app_id: str | None = None
    """Under `render=spa`: a tab that has this app loaded navigates without reloading it."""
    is_login: bool = False
    """The actions may follow the login to any site."""
    skips_images: bool = False
    """Block images and fonts, because the host is rate-limited."""
    screenshot_name: str | None = None
    """A file name. If it is None, there are no screenshots and no accessibility check."""
    proxy_meta: Mapping[str, Any] = field(default_factory=inherited_proxy_meta.get)
    """The `proxy` key, if any, of the page's request."""
    build_meta: Callable[[str], Mapping[str, Any]] | None = None
    """Set for a page that scrapy-playwright controls. Returns the meta for a subrequest's URL."""


@dataclass(slots=True, eq=False)
class RenderResult:
    """The outcome of one attempt at `job`, which the backend fills in."""

    job: RenderJob
    snapshot: DomSnapshot = field(default_factory=lambda: DomSnapshot(url="", html=""))
    reload_status: int | None = None
    """The status of the last document that the tab requested after `job.document`."""
    redirect_url: str | None = None
    """Where the page's scripts tried to navigate."""
    action_url: str | None = None
    """Where the actions navigated."""
    has_logged_in: bool = False
    is_interrupted: bool = False
    """A subrequest was rejected because the run is stopping."""
    has_timed_out: bool = False
    has_blocked_request: bool = False
    """The crawler did not send one of the page's requests."""
    js_errors: list[dict[str, Any]] = field(default_factory=list)
    failed_requests: list[dict[str, Any]] = field(default_factory=list)
    action_errors: list[dict[str, Any]] = field(default_factory=list)
    screenshots: dict[str, str] = field(default_factory=dict)
    accessibility: list[dict[str, Any]] | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    """By URL, the versions of the scripts and the data that the page loaded."""
    script_bodies: dict[str, bytes] = field(default_factory=dict)
    """By URL, the external scripts that the page loaded."""

    @property
    def has_navigated(self) -> bool:
        """Whether the page's scripts or the actions tried to leave the page."""
        return bool(self.redirect_url or self.action_url)

    def add_js_error(self, message: str, source: str | None, line: int | None) -> None:
        """Record an uncaught error, unless it may be the crawler's own, from a blocked request."""
        if not (self.has_blocked_request and _NETWORK_ERROR.search(message)):
            _add_error(self.js_errors, message=message, source=source, line=line)

    def add_failed_request(
        self, url: str, *, status: int | None = None, error: str | None = None
    ) -> None:
        _add_error(self.failed_requests, url=url, status=status, error=error)

    def add_action_error(self, action_name: str, error: str) -> None:
        _add_error(self.action_errors, action=action_name, error=error)

    def build_response(self) -> HtmlResponse:
        """Return the job's document with the rendered DOM as its body, in the same encoding."""
        document, status = self.job.document, self.reload_status
        return document.replace(
            body=self.snapshot.html.encode(document.encoding, "xmlcharrefreplace"),
            status=status if status and status != 204 and not self.action_url else document.status,
            flags=[*document.flags, "playwright"],
        )

    def build_page_fields(self, fetch_seconds: float) -> dict[str, Any]:
        """Return values for the fields of the `Page`. Timings include `fetch_seconds`."""
        snapshot = self.snapshot
        names = ("js_errors", "failed_requests", "action_errors", "screenshots", "accessibility")
        fields = {name: getattr(self, name) for name in names} | {"rendered": True}
        for name, duration in (("load_ms", snapshot.load_ms), ("lcp_ms", snapshot.lcp_ms)):
            fields[name] = None if duration is None else round(duration + 1000 * fetch_seconds, 1)
        fields["cls"] = snapshot.cls and round(snapshot.cls, 4)
        target = self.redirect_url or (
            is_different_page(self.job.url, snapshot.url) and snapshot.url
        )
        if target and target.startswith(HTTP_PREFIXES):
            fields["redirect_to"] = _clean_url(target)
        if self.action_url:
            fields["links"] = [Link(_clean_url(self.action_url), rel="action")]
        if self.has_timed_out and snapshot.is_loading:
            fields["error"] = ErrorCode.TIMEOUT
            fields["error_detail"] = "it was still loading in the browser"
        return fields


class RenderDeadline:
    """A timeout whose clock is paused while the page's subrequests wait for the throttle."""

    def __init__(self) -> None:
        self.pending_tokens: list[CancellationToken] = []
        """One for each subrequest in progress."""
        self._paused_seconds = 0.0

    def get_time(self) -> float:
        return monotonic() - self._paused_seconds

    @asynccontextmanager
    async def enforce_timeout(
        self, seconds: float, max_pause: float, is_page_waiting: Callable[[], bool]
    ) -> AsyncIterator[None]:
        """Raise TimeoutError after `seconds`, plus at most `max_pause` seconds of throttling."""

        async def extend_while_throttled() -> None:
            while self._paused_seconds < max_pause:
                await asyncio.sleep(_POLL_INTERVAL)
                is_throttled = any(not token.active_timeout for token in self.pending_tokens)
                if is_throttled and is_page_waiting() and not timeout.expired():
                    self._paused_seconds += _POLL_INTERVAL
                    timeout.reschedule((timeout.when() or 0) + _POLL_INTERVAL)

        async with asyncio.timeout(seconds) as timeout:
            extension_task = asyncio.create_task(extend_while_throttled())
            try:
                yield
            finally:
                extension_task.cancel()


def resolve_encoding(response: HtmlResponse) -> HtmlResponse:
    """Treat an ASCII page as UTF-8, since its scripts inherit the encoding and are mostly UTF-8."""
    is_guessed = response.encoding == "cp1252" and response.body.isascii()
    return response.replace(encoding="utf-8") if is_guessed else response


def summarize_error(error: BaseException) -> str:
    """Return the first line only: the rest is Playwright's log, which includes typed passwords."""
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(": ")


def _add_error(errors: list[dict[str, Any]], **fields: Any) -> None:
    fields = {
        name: value[:_MAX_ERROR_LENGTH] if isinstance(value, str) else value
        for name, value in fields.items()
    }
    if len(errors) < _MAX_ERRORS and fields not in errors:
        errors.append(fields)


def _clean_url(url: str) -> str:
    return strip_userinfo(split_fragment(url)[0])
