"""Skips the queued URLs of patterns that have kept leading to nothing new.

A count of URLs alone never skips one, and a closed pattern is still probed: if a probe has new
content, the pattern is reopened and its skipped URLs return to the queue.
"""

import asyncio
from collections.abc import Container
from contextlib import suppress

from crawlers.frontier.discovery import Discovery
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.lease import Lease
from crawlers.frontier.pattern_learner import EntryPatterns, PatternLearner
from crawlers.frontier.pattern_stats import MissCause, PatternCounts, PatternStats
from crawlers.frontier.url_filter import FilterResult
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.parsing.urls.variants import (
    PatternKind,
    UrlPattern,
    Variation,
    classify_value,
    join_query,
    split_query,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord, SkipRow
from crawlers.storage.store import CrawlStore

_RULE_SEPARATOR = "; always="
_SAMPLE_TIMEOUT = 2.0
"""The seconds for which a request waits for a sample of its pattern to end."""


def list_skipped_entries(store: CrawlStore, globs: Container[str]) -> list[QueueEntry]:
    """Return the entries that were skipped for the patterns with `globs`."""
    return [
        QueueEntry.from_dict(skip.entry)
        for skip in store.iter_rows(SkipRow, "entry")
        if skip.entry and (skip.rule or "").partition(_RULE_SEPARATOR)[2] in globs
    ]


class DuplicateDetector:
    """For each lease, call `check_lease` before its request, and `finish_lease` at its end."""

    def __init__(self, entry_factory: EntryFactory) -> None:
        self._state, self._url_filter = entry_factory.state, entry_factory.url_filter
        self._stats = PatternStats(self._state)
        self._learner = PatternLearner(self._stats, entry_factory.fingerprinter)
        self._in_flight: dict[Lease, tuple[EntryPatterns, list[PatternCounts]]] = {}
        self._skipping_patterns: dict[Lease, UrlPattern] = {}
        self._sample_ended = asyncio.Event()

    async def check_lease(self, lease: Lease) -> FilterResult | None:
        """Return why `lease` is skipped. Wait first if requests in flight may decide that."""
        if lease in self._in_flight or not lease.entry.is_page or lease.entry.request:
            return None
        found = self._learner.find_patterns(lease.entry)
        with suppress(TimeoutError):
            while self._must_wait(found):
                self._sample_ended.clear()
                await asyncio.wait_for(self._sample_ended.wait(), _SAMPLE_TIMEOUT)
        if self._state.closed_patterns and (result := self._find_skip(lease, found)):
            return result
        counts = [self._stats.get_counts(pattern) for pattern in _list_sampled_patterns(found)]
        for count in counts:
            count.in_flight_count += 1
        self._in_flight[lease] = found, counts
        return None

    def finish_lease(self, lease: Lease) -> None:
        """Learn from `lease`, or return it to the queue if its skip no longer holds."""
        pattern = self._skipping_patterns.pop(lease, None)
        if pattern and not self._stats.get_cause(pattern):
            # The stored skips of the pattern may have been restored already, without this one.
            lease.delay = 0
        self.learn_from_lease(lease, lease.record if lease.delay is None else None, lease.discovery)
        self._in_flight.pop(lease, None)

    def learn_from_lease(
        self, lease: Lease, record: CrawlRecord | None, discovery: Discovery | None
    ) -> None:
        """Learn from `record`, and set the `staleness` of the entries of `discovery`.

        A page that is sampled in a browser is reported twice: as served, and when its lease ends.
        """
        found, counts = self._in_flight.get(lease, (None, []))
        while counts:
            count = counts.pop()
            count.in_flight_count, count.has_response = count.in_flight_count - 1, True
        self._sample_ended.set()
        if found and record and not record.item.failed:
            entries = discovery.entries if discovery else []
            staleness = self._learner.learn_from_page(
                lease.entry, found, record, entries, has_items=bool(lease.item_rows)
            )
            for entry in entries if staleness else ():
                entry.staleness = staleness

    def _must_wait(self, found: EntryPatterns) -> bool:
        return any(map(self._stats.has_enough_in_flight, _list_sampled_patterns(found)))

    def _find_skip(self, lease: Lease, found: EntryPatterns) -> FilterResult | None:
        entry = lease.entry
        if (
            entry.start
            or self._url_filter.is_sitemap_rank(entry.rank)
            or self._learner.is_fetched(found.key)
            or self._url_filter.always.match(entry.url)
        ):
            return None
        reason, pattern = SkipReason.DUPLICATE, self._find_closed_variation(found)
        pattern = pattern or self._learner.ignored_queries.find_closed_pattern(found.key)
        if pattern is None:
            reason, pattern = SkipReason.TRAP, self._find_closed_link(found, entry.staleness)
        if pattern is None or self._stats.take_probe(pattern, is_finite=not entry.staleness):
            return None
        rule = f"samples had {self._stats.get_cause(pattern)}{_RULE_SEPARATOR}{pattern.glob}"
        self._state.mark_pattern_used(pattern.key)
        self._skipping_patterns[lease] = pattern
        return FilterResult(reason, rule)

    def _find_closed_link(self, found: EntryPatterns, staleness: int) -> UrlPattern | None:
        """A link from a page with new content is in no trap."""
        pattern = found.link_pattern
        if not (pattern and staleness and self._stats.get_cause(pattern)):
            return None
        is_untried = pattern.kind == PatternKind.COMBINATION and staleness < 3
        return None if is_untried and self._learner.has_new_atom(found.key, pattern) else pattern

    def _find_closed_variation(self, found: EntryPatterns) -> UrlPattern | None:
        closed = [
            (part, pattern)
            for part in found.variations
            if (pattern := self._find_closed_pattern(part, found))
        ]
        if not closed:
            return None
        is_fetched = self._learner.is_fetched
        for part, pattern in closed:
            if not part.name or is_fetched(part.base):
                return pattern
        for part, pattern in closed:
            is_local = pattern in part.local_patterns and part.name != "/"
            is_noindex = self._stats.get_cause(pattern) == MissCause.NOINDEX
            if is_local and is_noindex and not self._has_untried_parameter(found):
                return pattern
        # Parameters that change nothing may be on the only link to a page, so one URL is fetched.
        address, terms = split_query(found.key)
        names = {part.name for part, _ in closed}
        base = join_query(address, [term for term in terms if term.partition("=")[0] not in names])
        is_first = not is_fetched(base) and self._learner.add_part("fetched variant", base)
        return None if is_first or not terms else closed[0][1]

    def _find_closed_pattern(self, part: Variation, found: EntryPatterns) -> UrlPattern | None:
        """Return the narrowest closed pattern, unless a narrower one has gains or is unsampled."""
        has_local_miss = False
        for pattern in part.patterns:
            if self._stats.get_cause(pattern):
                # A name such as `id` may select a record on one path, and nothing on another.
                needs_sample = (
                    pattern.kind == PatternKind.PARAMETER
                    and pattern not in part.local_patterns
                    and (pattern is part.patterns[-1] or classify_value(part.value) == "number")
                    and not self._is_inherited(part, found)
                )
                return None if needs_sample and not has_local_miss else pattern
            counts = self._stats.get_counts(pattern)
            if counts.gain_count:
                return None
            has_local_miss |= counts.miss_count > 0 and pattern in part.local_patterns
        return None

    def _is_inherited(self, part: Variation, found: EntryPatterns) -> bool:
        """Return whether `part` was only passed on, from the linking page to a fetched page."""
        is_passed_on = f"{part.name}={part.value}" in split_query(found.source_key)[1]
        return is_passed_on and self._learner.is_fetched(part.base)

    def _has_untried_parameter(self, found: EntryPatterns) -> bool:
        address, add_part = split_query(found.key)[0], self._learner.add_part
        return sum(add_part("tried", address, part.name) for part in found.variations) > 0


def _list_sampled_patterns(found: EntryPatterns) -> list[UrlPattern]:
    """Return the patterns whose first requests are limited. A directory's are mostly real pages."""
    return [pattern for pattern in found.patterns if pattern.kind != PatternKind.DIRECTORY]
