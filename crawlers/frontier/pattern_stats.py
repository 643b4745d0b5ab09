"""Counts what the URLs of each pattern have led to, and closes a pattern that leads nowhere."""

from dataclasses import dataclass
from enum import StrEnum

from crawlers.caching import BoundedDict
from crawlers.parsing.urls.variants import PatternKind, UrlPattern
from crawlers.storage.shared_state import SharedState

_SAMPLE_COUNTS = {
    PatternKind.TERM: 6,
    PatternKind.ADDRESS: 6,
    PatternKind.PARAMETER: 10,
    PatternKind.QUERY: 10,
    PatternKind.SUFFIX: 10,
    PatternKind.DIRECTORY: 20,
    PatternKind.COMBINATION: 20,
    PatternKind.CALENDAR: 80,
    PatternKind.NUMBERING: 80,
}
"""The consecutive misses that close a pattern that has had no gain."""
_SAMPLES_PER_GAIN, _MAX_COUNTED_GAINS = 2, 200
_MIN_TRUSTED_PASSES, _TRUSTED_SAMPLE_INTERVAL = 64, 32
_FIRST_PROBE, _PROBE_INTERVAL = 16, 64
_MAX_PATTERN_COUNT, _MAX_CLOSED_COUNT = 50_000, 5000


class MissCause(StrEnum):
    """Why a page added nothing to the crawl. Each value completes "Its samples had"."""

    DUPLICATE = "content that was already seen"
    CANONICAL = "another page as canonical"
    NOINDEX = "noindex and no new links"
    NO_NEW_CONTENT = "no new content or links"


@dataclass(slots=True)
class PatternCounts:
    gain_count: int = 0
    miss_count: int = 0
    """Since the last gain."""
    pass_count: int = 0
    """The pages since the last miss that were not one."""
    skip_count: int = 0
    in_flight_count: int = 0
    has_response: bool = False
    reopen_count: int = 0

    @property
    def is_trusted(self) -> bool:
        return self.pass_count >= _MIN_TRUSTED_PASSES


class PatternStats:
    """The counts belong to one worker. Which patterns are closed is shared by all."""

    def __init__(self, state: SharedState) -> None:
        self._state = state
        self._counts: BoundedDict[str, PatternCounts] = BoundedDict(_MAX_PATTERN_COUNT)

    def get_counts(self, pattern: UrlPattern) -> PatternCounts:
        return self._counts.get(pattern.key) or self._counts.put(pattern.key, PatternCounts())

    def get_cause(self, pattern: UrlPattern) -> str | None:
        """Return the `MissCause` for which `pattern` is closed, or None if it is open."""
        return self._state.closed_patterns.get(pattern.key)

    def needs_comparison(self, pattern: UrlPattern) -> bool:
        """Return whether to parse a page. A pattern that keeps gaining is only spot-checked."""
        counts = self.get_counts(pattern)
        return not counts.is_trusted or counts.pass_count % _TRUSTED_SAMPLE_INTERVAL == 0

    def has_enough_in_flight(self, pattern: UrlPattern) -> bool:
        """Return whether the requests in flight suffice to close a pattern that has no gain."""
        counts = self.get_counts(pattern)
        if not counts.in_flight_count or (counts.has_response and not counts.miss_count):
            return False
        sample_count = counts.miss_count + counts.in_flight_count
        return sample_count >= _get_miss_limit(pattern, counts) and not self.get_cause(pattern)

    def add_gain(self, pattern: UrlPattern) -> None:
        """Count a page with new content. If `pattern` was closed, its skipped URLs are requeued."""
        counts = self.get_counts(pattern)
        counts.gain_count, counts.miss_count = counts.gain_count + 1, 0
        counts.pass_count += 1
        if self.get_cause(pattern):
            counts.reopen_count, counts.skip_count = counts.reopen_count + 1, 0
            self._state.reopen_pattern(pattern.key)

    def add_miss(self, pattern: UrlPattern, cause: MissCause, min_count: int = 0) -> None:
        """`min_count` is the number of misses that the page's ancestors are known to have had."""
        counts = self.get_counts(pattern)
        counts.miss_count, counts.pass_count = max(counts.miss_count, min_count) + 1, 0
        if counts.miss_count >= _get_miss_limit(pattern, counts):
            self.close_pattern(pattern, cause)

    def reset_misses(self, pattern: UrlPattern) -> None:
        counts = self.get_counts(pattern)
        counts.miss_count, counts.pass_count = 0, counts.pass_count + 1

    def close_pattern(self, pattern: UrlPattern, cause: MissCause) -> None:
        if not self.get_cause(pattern) and len(self._state.closed_patterns) < _MAX_CLOSED_COUNT:
            self.get_counts(pattern).miss_count = 1
            self._state.close_pattern(pattern.key, cause)

    def take_probe(self, pattern: UrlPattern, *, is_finite: bool) -> bool:
        """Count a URL of a closed pattern, and return whether to fetch it all the same.

        Unless `is_finite`, the intervals double, or the links of the probes could be endless.
        """
        counts = self.get_counts(pattern)
        counts.skip_count = skip_count = counts.skip_count + 1
        is_power_of_two = skip_count >= _FIRST_PROBE and skip_count.bit_count() == 1
        return is_power_of_two or (is_finite and skip_count % _PROBE_INTERVAL == 0)


def _get_miss_limit(pattern: UrlPattern, counts: PatternCounts) -> int:
    gain_count = min(counts.gain_count, _MAX_COUNTED_GAINS)
    return (_SAMPLE_COUNTS[pattern.kind] << counts.reopen_count) + _SAMPLES_PER_GAIN * gain_count
