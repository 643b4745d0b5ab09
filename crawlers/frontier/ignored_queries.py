"""Finds the paths that serve one page for every query, whichever parameters it combines."""

from dataclasses import dataclass, field

from crawlers.caching import BoundedDict
from crawlers.frontier.pattern_stats import MissCause, PatternStats
from crawlers.parsing.urls.variants import (
    UrlPattern,
    build_query_pattern,
    classify_value,
    is_locale_term,
    split_query,
)

_MAX_PATH_COUNT = 50_000
_MIN_VALUE_COUNT, _MAX_VALUE_COUNT = 3, 50
"""The values of a parameter that stand for all others, and those that are remembered."""


@dataclass(slots=True)
class _PathSamples:
    has_variants: bool = False
    """Two of its URLs had different content, so it is never closed."""
    ignored_values: dict[str, set[str]] = field(default_factory=dict)
    """By parameter name."""


class IgnoredQueryLearner:
    def __init__(self, stats: PatternStats) -> None:
        self._stats = stats
        self._samples: BoundedDict[str, _PathSamples] = BoundedDict(_MAX_PATH_COUNT)

    def learn_from_page(self, key: str, original_key: str) -> None:
        """`original_key` is that of an earlier page with the same content, or empty."""
        address, terms = split_query(key)
        if not terms or any(map(is_locale_term, terms)):
            return
        samples = self._samples.get(address)
        if split_query(original_key)[0] != address:
            if samples is None:
                self._samples.put(address, _PathSamples())
            else:
                samples.has_variants = True
                self._stats.add_gain(build_query_pattern(key))
            return
        samples = samples or self._samples.put(address, _PathSamples())
        if not samples.has_variants:
            self._stats.add_miss(build_query_pattern(key), MissCause.DUPLICATE)
            for name, _, value in (term.partition("=") for term in terms):
                if len(values := samples.ignored_values.setdefault(name, set())) < _MAX_VALUE_COUNT:
                    values.add(value)

    def find_closed_pattern(self, key: str) -> UrlPattern | None:
        """Return None if `key` has a parameter that is untried, or a number that may be an id."""
        address, terms = split_query(key)
        samples = self._samples.get(address) if terms else None
        if not samples or not self._stats.get_cause(pattern := build_query_pattern(key)):
            return None
        for name, _, value in (term.partition("=") for term in terms):
            values = samples.ignored_values.get(name, ())
            is_sampled = len(values) >= _MIN_VALUE_COUNT and classify_value(value) != "number"
            if not (is_sampled or value in values):
                return None
        return pattern
