"""Cancels the requests of a page that the browser has left."""

import asyncio
from dataclasses import dataclass


@dataclass(slots=True)
class CancellationToken:
    """Shows whether a request is in flight or still waiting, and cancels it in either state."""

    active_timeout: asyncio.Timeout | None = None
    """Set by the download handler while the request is in flight."""
    is_cancelled: bool = False

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.active_timeout and not self.active_timeout.expired():
            self.active_timeout.reschedule(0)
