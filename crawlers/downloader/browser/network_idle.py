"""Tracks the requests that a page is waiting for. Polling and analytics do not count."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass

CACHE_BUSTER = re.compile(r"\d{10,}|0\.\d{6,}")
_BACKGROUND_PATH = re.compile(
    r"/(analytics|beacon|collect|heartbeat|ping|pixel|telemetry|track(ing)?)(\.\w+)?([/?]|$)", re.I
)
_MAX_IDENTICAL, _MAX_SIMILAR = 2, 8
"""More responses than this to one signature, or to one pattern, indicate polling."""
_IMAGE_TIMEOUT = 2.0
_BODY_TIMEOUT = 0.1
"""A body that no script reads never finishes, so a `fetch` ends this long after its headers."""
_POLL_INTERVAL = 0.05
_MAX_LONG_POLLS = 1000


@dataclass
class _PendingRequest:
    url: str
    resource_type: str
    signature: str
    """The URL and the body, without cache busters."""
    pattern: str
    """The signature without its numbers."""
    expires_at: float
    has_response: bool = False


class NetworkIdleTracker:
    """A request keeps the page busy for at most `timeout` seconds by `get_time`.

    `long_polls`, which all tabs share, counts by pattern the requests that exceeded the timeout.
    """

    def __init__(
        self, timeout: float, long_polls: Counter[str], get_time: Callable[[], float]
    ) -> None:
        self._timeout, self._long_polls, self._get_time = timeout, long_polls, get_time
        self._pending: dict[Hashable, _PendingRequest] = {}
        self._response_counts: Counter[str] = Counter()
        self._changed = asyncio.Event()
        self._ignores_data_after = get_time() + 2 * timeout
        self.event_count = 0
        self.last_resource_type = ""

    @property
    def is_busy(self) -> bool:
        now = self._get_time()
        return any(pending.expires_at > now for pending in self._pending.values())

    def list_pending_urls(self) -> list[str]:
        """Return the URLs that have no response yet, including those past their timeout."""
        return [pending.url for pending in self._pending.values() if not pending.has_response]

    def reset_polling_detection(self) -> None:
        """Call this around an interaction, after which a repeated request may load new content."""
        self._response_counts.clear()
        self._ignores_data_after = self._get_time() + 2 * self._timeout

    def record_request(
        self, key: Hashable, url: str, resource_type: str, body: bytes = b""
    ) -> None:
        signature = CACHE_BUSTER.sub("", f"{url} {body[:2000]!r}")
        pattern = "~" + re.sub(r"\d+", "", signature)
        counts, now = self._response_counts, self._get_time()
        is_polling = counts[signature] >= _MAX_IDENTICAL or counts[pattern] >= _MAX_SIMILAR
        if resource_type in ("xhr", "fetch", "image", "other") and (
            is_polling or now > self._ignores_data_after or _BACKGROUND_PATH.search(url, 8)
        ):
            return
        timeout = _IMAGE_TIMEOUT if resource_type in ("image", "font") else self._timeout
        if self._long_polls[pattern] >= 2:
            timeout = 0
        self._pending[key] = _PendingRequest(url, resource_type, signature, pattern, now + timeout)
        self.event_count += bool(timeout)

    def record_response(self, key: Hashable) -> None:
        """Record that the headers have arrived."""
        if pending := self._pending.get(key):
            self._long_polls.pop(pending.pattern, None)
            if pending.resource_type == "fetch":
                pending.expires_at, pending.has_response = self._get_time() + _BODY_TIMEOUT, True
                self._changed.set()

    def record_completion(self, key: Hashable) -> None:
        """Record that the request has finished or failed."""
        if pending := self._pending.pop(key, None):
            self._response_counts.update((pending.signature, pending.pattern))
            self.event_count += 1
            self.last_resource_type = pending.resource_type
            self._changed.set()

    def expect_message(self, websocket: Hashable, timeout: float) -> None:
        """Stay busy for `timeout` seconds, unless `websocket` has had many messages already."""
        self._response_counts[name := repr(websocket)] += 1
        if self._response_counts[name] <= _MAX_SIMILAR:
            expires_at = self._get_time() + timeout
            self._pending[websocket] = _PendingRequest("", "", name, name, expires_at, True)
            self.event_count += 1

    def record_long_polls(self) -> None:
        """Count the requests that timed out. Call this when the page has been rendered."""
        if len(self._long_polls) < _MAX_LONG_POLLS:
            now, requests = self._get_time(), self._pending.values()
            expired = (pending for pending in requests if pending.expires_at <= now)
            self._long_polls.update(
                {pending.pattern for pending in expired if not pending.has_response}
            )

    async def wait_until_idle(self) -> None:
        while self.is_busy:
            await self.wait_for_change()

    async def wait_for_change(self) -> None:
        """Return when a request progresses, or after the poll interval."""
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_INTERVAL):
                await self._changed.wait()
