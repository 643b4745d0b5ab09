"""Estimates, from a host's responses, the rate and the concurrency that it can sustain."""

from collections import deque
from math import inf
from statistics import median_high

_LATENCY_SAMPLE_SIZE = 8
_MAX_INTERVAL_AFTER_ERRORS = 2.0
"""Errors may be those of a few pages, which would take minutes each at `max_delay`."""
_MIN_INTERVAL = 0.001


class AdaptiveRateLimiter:
    """The limits for one host. It reads no clock: callers pass monotonic times in seconds."""

    def __init__(self, concurrency: int, max_delay: float) -> None:
        self.concurrency = self._max_concurrency = concurrency
        """How many requests may be in flight."""
        self.interval = 0.0
        """The minimum time between the starts of two requests."""
        self.paused_until = -inf
        """No request may start before this time."""
        self._max_delay = max_delay
        self._success_times: deque[float] = deque()
        """Those of the last second."""
        self._slowed_at = self._concurrency_reduced_at = -inf
        self._successes_since_slowdown = 0
        self._known_rate_limit: float | None = None
        self._latencies: list[float] = []
        self._baseline_latency = inf
        self._before_halving: tuple[float, int] | None = None
        """The median latency and the concurrency, if the last sample halved the concurrency."""

    def record_success(self, sent_at: float, now: float, latency: float) -> None:
        """Record a response that shows no overload."""
        self._success_times.append(now)
        self._expire_successes(now)
        if self.interval and sent_at >= self._slowed_at:
            self._shorten_interval()
        if sent_at >= self._concurrency_reduced_at:
            self._latencies.append(latency)
            sample_size = max(min(_LATENCY_SAMPLE_SIZE, 2 * self.concurrency + 1), self.concurrency)
            if len(self._latencies) >= sample_size:
                self._adjust_concurrency(now)

    def record_failure(self, sent_at: float, now: float, *, rate_limited: bool) -> None:
        """Record a failure that suggests overload, and reduce the rate."""
        if sent_at < self._slowed_at:
            # The request was in flight when the rate was last reduced.
            return
        self._expire_successes(now)
        interval, success_count = self.interval, len(self._success_times)
        if rate_limited and success_count and (not interval or self._successes_since_slowdown < 2):
            # The quota of this second is exhausted, so even a slow request would be rejected.
            quota_reset_at = self._success_times[success_count // 4] + 1
            self.paused_until = min(quota_reset_at, now + self._max_delay)
        if interval:
            rate = min(1 / interval, max(success_count, 0.5 / interval))
        else:
            rate = max(success_count, 4)
        # A rejection among successes at a fixed rate locates the limit. Others only bound it.
        has_successes = success_count or self._successes_since_slowdown
        self._known_rate_limit = rate if rate_limited and interval and has_successes else None
        max_interval = min(self._max_delay, inf if rate_limited else _MAX_INTERVAL_AFTER_ERRORS)
        self.interval = max(interval, min(max_interval, 1 / (0.9 * rate)))
        self._slowed_at, self._successes_since_slowdown = now, 0

    def _expire_successes(self, now: float) -> None:
        while self._success_times and self._success_times[0] < now - 1:
            self._success_times.popleft()

    def _shorten_interval(self) -> None:
        self._successes_since_slowdown += 1
        if rate_limit := self._known_rate_limit:
            # A cubic curve: the rate levels off at the known limit, then rises ever faster.
            progress = self._successes_since_slowdown / min(200, max(10, 10 * rate_limit))
            self.interval = min(self.interval, 1 / (rate_limit * (1 + 0.1 * (progress - 1) ** 3)))
        else:
            self.interval /= 1 + min(1, max(0.03, self.interval))
        if self.interval < _MIN_INTERVAL:
            self.interval = 0

    def _adjust_concurrency(self, now: float) -> None:
        latency, self._latencies = median_high(self._latencies), []
        before_halving, self._before_halving = self._before_halving, None
        concurrency = self.concurrency
        self._baseline_latency = min(self._baseline_latency, latency)
        if latency <= 2 * self._baseline_latency + 0.2:
            self.concurrency = min(self._max_concurrency, concurrency + 1)
        elif before_halving and 0.8 * before_halving[0] < latency < 1.25 * before_halving[0]:
            # Halving made no difference, so the latency does not depend on the load.
            self._baseline_latency, self.concurrency = latency, before_halving[1]
        elif concurrency > 1:
            self._before_halving, self.concurrency = (latency, concurrency), concurrency // 2
        else:
            self._baseline_latency = latency
        if self.concurrency < concurrency:
            self._concurrency_reduced_at = now
