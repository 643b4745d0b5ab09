from collections import Counter

import pytest

from crawlers.downloader.browser.network_idle import NetworkIdleTracker

TIMEOUT = 10


def simulate_page(long_polls, resource_type, *, duration, has_response=False):
    """Return whether a page that stays open for `duration` seconds waits for its one request."""
    now = 0
    tracker = NetworkIdleTracker(TIMEOUT, long_polls, lambda: now)
    tracker.record_request("request", "http://site.test/data", resource_type)
    is_awaited, now = tracker.is_busy, duration
    if has_response:
        tracker.record_response("request")
        tracker.record_completion("request")
    tracker.record_long_polls()
    return is_awaited


@pytest.mark.parametrize("resource_type", ["fetch", "xhr", "script"])
def test_a_request_that_is_cancelled_before_the_timeout_is_no_long_poll(resource_type):
    long_polls = Counter()
    assert all(simulate_page(long_polls, resource_type, duration=1) for _ in range(5))


@pytest.mark.parametrize("resource_type", ["fetch", "xhr", "script"])
def test_a_long_poll_is_not_awaited_until_it_gets_a_response(resource_type):
    long_polls = Counter()
    awaited = [simulate_page(long_polls, resource_type, duration=TIMEOUT) for _ in range(3)]
    assert awaited == [True, True, False]
    simulate_page(long_polls, resource_type, duration=1, has_response=True)
    assert simulate_page(long_polls, resource_type, duration=1)
