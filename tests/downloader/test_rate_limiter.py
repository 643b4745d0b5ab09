"""The adaptive rate limiter, against simulated servers."""

import pytest

from crawlers.downloader.rate_limiter import AdaptiveRateLimiter


def simulate_responses(limiter: AdaptiveRateLimiter, start, count, get_latency):
    """Record `count` successes at the rate that `limiter` is_allowed, and return the end time."""
    for _ in range(count):
        start += max(limiter.interval, get_latency(limiter.concurrency) / limiter.concurrency)
        limiter.record_success(
            start - get_latency(limiter.concurrency), start, get_latency(limiter.concurrency)
        )
    return start


def test_the_limiter_backs_off_and_recovers():
    limiter = AdaptiveRateLimiter(8, max_delay=5)
    now = simulate_responses(limiter, 0, 100, lambda concurrency: 0.05)
    assert (limiter.concurrency, limiter.interval) == (8, 0)
    for _ in range(20):
        limiter.record_failure(now, now := now + limiter.interval + 0.05, rate_limited=True)
    assert limiter.interval == 5
    simulate_responses(limiter, now, 400, lambda concurrency: 0.05)
    assert (limiter.concurrency, limiter.interval) == (8, 0)


def test_latency_counts_only_if_fewer_requests_help():
    loaded, slow = AdaptiveRateLimiter(8, 60), AdaptiveRateLimiter(8, 60)
    now = simulate_responses(loaded, 0, 20, lambda concurrency: 0.05)
    now = simulate_responses(loaded, now, 100, lambda concurrency: 0.2 * concurrency)
    assert loaded.concurrency <= 2
    simulate_responses(loaded, now, 100, lambda concurrency: 0.05)
    simulate_responses(
        slow, simulate_responses(slow, 0, 20, lambda concurrency: 0.05), 100, lambda concurrency: 1
    )
    assert loaded.concurrency == slow.concurrency == 8


def build_sliding_window(limit):
    served = []

    def is_allowed(now):
        served[:] = [time for time in served if time > now - 1]
        return len(served) < limit and not served.append(now)

    return is_allowed


def build_token_bucket(limit):
    full_at = 0

    def is_allowed(now):
        nonlocal full_at
        if full_at - now > 1:
            return False
        full_at = max(full_at, now) + 1 / limit
        return True

    return is_allowed


@pytest.mark.parametrize("build_quota", [build_sliding_window, build_token_bucket])
@pytest.mark.parametrize("limit", [2, 5, 20, 50])
def test_the_rate_converges_just_under_a_rate_limit(build_quota, limit):
    limiter, is_allowed = AdaptiveRateLimiter(8, 60), build_quota(limit)
    now = served = request_count = 0
    while served < 1500:
        now = max(now + max(limiter.interval, 0.002), limiter.paused_until)
        request_count += 1
        if is_allowed(now):
            served += 1
            limiter.record_success(now, now + 0.001, 0.001)
        else:
            limiter.record_failure(now, now + 0.001, rate_limited=True)
    assert served / request_count > 0.95
    assert served / now > 0.8 * limit
