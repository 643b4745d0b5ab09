"""Judges each fetched page, and counts it for or against the patterns of its URL.

A page is a gain if it has new content, or if a page that was found on it has. It is a miss only
for the parts of its URL that explain why it added nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from crawlers.caching import BoundedDict
from crawlers.frontier.ignored_queries import IgnoredQueryLearner
from crawlers.frontier.novelty import Comparison, ContentIndex, Novelty
from crawlers.frontier.pattern_stats import MissCause, PatternStats
from crawlers.items import FetchedItem
from crawlers.parsing.urls.fingerprint import UrlFingerprinter
from crawlers.parsing.urls.resolve import get_host
from crawlers.parsing.urls.variants import (
    PatternKind,
    UrlPattern,
    Variation,
    classify_link,
    classify_value,
    find_page_parameter,
    list_atoms,
    list_changed_parameters,
    list_page_names,
    list_parameter_variations,
    list_path_variations,
    split_query,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord

MAX_STALENESS = 3000
"""The length from which a series of pages that differ only in their own number is a trap."""
_MIN_ECHO_STALENESS = 3
_MAX_KEY_COUNT = 200_000
_UNCOMPARED = Comparison(Novelty.NEW)


@dataclass(slots=True)
class EntryPatterns:
    """The patterns of an entry's URL, and of the link by which it was found."""

    key: str
    source_key: str
    variations: list[Variation]
    link_pattern: UrlPattern | None

    @property
    def patterns(self) -> list[UrlPattern]:
        patterns = [pattern for variation in self.variations for pattern in variation.patterns]
        return [*patterns, self.link_pattern] if self.link_pattern else patterns


class PatternLearner:
    def __init__(self, stats: PatternStats, fingerprinter: UrlFingerprinter) -> None:
        self._stats, self._content = stats, ContentIndex()
        self.ignored_queries = IgnoredQueryLearner(stats)
        self._get_key = lru_cache(maxsize=256)(fingerprinter.get_fingerprint)
        self._indexable: BoundedDict[int, bool] = BoundedDict(_MAX_KEY_COUNT)
        """Whether each fetched page is indexable, by the hash of its key."""
        self._known_parts: BoundedDict[int, None] = BoundedDict(_MAX_KEY_COUNT)
        """Hashes of page names, of the atoms of URLs, and of the bases of variations."""
        self._missed_pages: BoundedDict[str, EntryPatterns] = BoundedDict(5000)

    def find_patterns(self, entry: QueueEntry) -> EntryPatterns:
        key, source_key = entry.record_key, self._get_key(entry.found_on or entry.url)
        variations = list_parameter_variations(key) if "?" in key else list_path_variations(key)
        link_pattern = classify_link(source_key, key, entry.depth) if entry.found_on else None
        if link_pattern and link_pattern.kind == PatternKind.NUMBERING:
            # A skipped page number would hide all later ones, so only the link's pattern applies.
            page_parameter = find_page_parameter(source_key, key)
            variations = [part for part in variations if part.name not in (page_parameter, "")]
        elif link_pattern and link_pattern.kind == PatternKind.CALENDAR:
            variations = [part for part in variations if not any(map(str.isdigit, part.value))]
        return EntryPatterns(key, source_key, variations, link_pattern)

    def is_fetched(self, key: str) -> bool:
        return hash(key.rstrip("/")) in self._indexable

    def add_part(self, *part: str) -> bool:
        """Remember `part`, and return whether it is new."""
        is_new = hash(part) not in self._known_parts
        self._known_parts.put(hash(part), None)
        return is_new

    def has_new_atom(self, key: str, link_pattern: UrlPattern) -> bool:
        """Return whether `key` is more than a combination of the values of fetched URLs."""
        return any(
            hash((link_pattern.key, atom)) not in self._known_parts for atom in list_atoms(key)
        )

    def learn_from_page(
        self,
        entry: QueueEntry,
        found: EntryPatterns,
        record: CrawlRecord,
        new_entries: Sequence[QueueEntry],
        *,
        has_items: bool,
    ) -> int:
        """Count the page, and return the `staleness` of `new_entries`, which were found on it."""
        item, key = record.item, found.key
        is_refetch = self.is_fetched(key)
        self._indexable.put(hash(key.rstrip("/")), not item.noindex)
        if item.redirect_to or not record.body or is_refetch:
            if is_refetch and record.body:
                self._learn_from_refetch(found, record.body)
            return entry.staleness
        cause = None if has_items else self._find_declared_cause(found, item)
        comparison = self._compare_page(entry, found, record.body, is_suspect=cause is not None)
        self.ignored_queries.learn_from_page(key, comparison.original_key)
        if cause == MissCause.CANONICAL and comparison.has_new_title:
            # Some sites give all pages one canonical by mistake.
            cause = None
        if not item.noindex:
            self._add_page_names(key)
        if cause is None and comparison.novelty == Novelty.NEW:
            if entry.staleness and self._is_first_of_series(found):
                return entry.staleness + 1
            page: EntryPatterns | None = found
            while page:
                self._count_gain(page)
                page = self._missed_pages.pop(page.source_key, None)
            return 0
        self._missed_pages.put(key, found)
        if self._has_promising_link(found, new_entries):
            return 0
        self._count_variation_misses(found, comparison, cause)
        if found.link_pattern:
            self._count_link_miss(entry, found, comparison.novelty)
        return entry.staleness + 1 if found.link_pattern else 1

    def _is_first_of_series(self, found: EntryPatterns) -> bool:
        """After a resume or on another worker, a page only looks new for lack of a comparison."""
        if not found.link_pattern or self.is_fetched(found.source_key):
            return False
        return self.add_part("series", found.link_pattern.key)

    def _learn_from_refetch(self, found: EntryPatterns, body: bytes) -> None:
        """A page that is fetched again, to be rendered, may now have content."""
        is_missed = self._missed_pages.pop(found.key, None)
        if is_missed and self._content.compare_page(found.key, body).novelty >= Novelty.URL_ECHO:
            self.ignored_queries.learn_from_page(found.key, "")
            for pattern in found.patterns:
                self._stats.add_gain(pattern)

    def _find_declared_cause(self, found: EntryPatterns, item: FetchedItem) -> MissCause | None:
        """`noindex` counts only in contrast to an indexable page, as a staging site has none."""
        if item.noindex and (
            self._indexable.get(hash(found.source_key.rstrip("/")))
            or MissCause.NOINDEX in map(self._stats.get_cause, found.patterns)
            or any(hash(("page", name)) in self._known_parts for name in list_page_names(found.key))
        ):
            return MissCause.NOINDEX
        for link in item.links if found.variations else ():
            if link.rel == "canonical" and not link.malformed and link.url != item.url:
                canonical = self._get_key(link.url)
                is_other = canonical.partition(":")[2] != found.key.partition(":")[2]
                if is_other and get_host(canonical) == get_host(found.key):
                    return MissCause.CANONICAL
        return None

    def _add_page_names(self, key: str) -> None:
        if len(names := list_page_names(key)) == 1:
            self.add_part("page", names[0])

    def _compare_page(
        self, entry: QueueEntry, found: EntryPatterns, body: bytes, *, is_suspect: bool
    ) -> Comparison:
        """Parse only a page that may be a variant. Any other counts as new."""
        patterns = [found.link_pattern] if found.link_pattern else []
        for part in found.variations:
            if part.name and (part.name != "/" or self.is_fetched(part.base)):
                patterns += part.patterns[-1:]
        if not (is_suspect or any(map(self._stats.needs_comparison, patterns))):
            self._content.defer_page(found.key, body)
            return _UNCOMPARED
        for part in found.variations:
            self._get_base_hash(part)
        self._content.get_content_hash(found.source_key)
        link_kind = found.link_pattern.kind if found.link_pattern else None
        return self._content.compare_page(found.key, body, link_kind)

    def _get_base_hash(self, part: Variation) -> int | None:
        content_hash = self._content.get_content_hash(part.base)
        if content_hash is None and part.name == "/":
            return self._content.get_content_hash(part.base + "/")
        return content_hash

    def _has_promising_link(self, found: EntryPatterns, entries: Sequence[QueueEntry]) -> bool:
        """Return whether a new link leads out of the page's patterns, and into none that miss."""
        own_keys = {pattern.key for pattern in found.patterns}
        for entry in entries:
            if not entry.is_page or self.is_fetched(entry.record_key):
                continue
            if (other := self.find_patterns(entry)).link_pattern and (
                other.link_pattern.kind != PatternKind.NUMBERING
                or other.link_pattern.key in own_keys
            ):
                continue
            counts = [self._stats.get_counts(pattern) for pattern in other.patterns]
            if "?" in other.key:
                if any(count.miss_count or not count.gain_count for count in counts):
                    continue
            elif any(count.miss_count and not count.gain_count for count in counts):
                continue
            if own_keys.isdisjoint(pattern.key for pattern in other.patterns):
                return True
        return False

    def _count_gain(self, found: EntryPatterns) -> None:
        self._add_atoms(found)
        for part in found.variations:
            # The first URL of a base is fetched in any case, so it says nothing about `part`.
            is_first = part.name and self.add_part(part.name, part.base)
            is_first = is_first and not self.is_fetched(part.base)
            # A path with gains is exempt from the wider patterns, so it counts for them only once.
            is_exempt = self._has_gains(part)
            for pattern in part.patterns:
                is_neutral = is_first and self._stats.get_cause(pattern) != MissCause.NOINDEX
                if is_neutral or (is_exempt and pattern not in part.local_patterns):
                    self._stats.get_counts(pattern).pass_count += 1
                else:
                    self._stats.add_gain(pattern)
        if found.link_pattern:
            self._stats.add_gain(found.link_pattern)

    def _count_variation_misses(
        self, found: EntryPatterns, comparison: Comparison, cause: MissCause | None
    ) -> None:
        is_duplicate = comparison.novelty == Novelty.DUPLICATE
        is_excerpt = comparison.novelty <= Novelty.RECOMBINED and not comparison.has_new_title
        is_combined = len(split_query(found.key)[1]) > 1
        # Parameters may come in groups, such as `orderby` and `order`, so that no base exists.
        original_key = comparison.original_key or (is_excerpt and is_combined and found.source_key)
        added_names = list_changed_parameters(original_key, found.key) if original_key else []
        removable, replaceable = [], []
        for part in found.variations:
            has_sibling = bool(part.name) and not self.add_part(part.name, part.base)
            is_base_fetched = bool(part.name) and self.is_fetched(part.base)
            is_declared = cause == MissCause.NOINDEX or (
                cause and (is_base_fetched or not part.name)
            )
            # The values of a single filter of one listing are categories, which are real pages.
            repeats_base = is_base_fetched and (
                self._get_base_hash(part) == comparison.content_hash
                or (is_excerpt and (is_combined or not has_sibling))
            )
            is_added = part.name in added_names and not _is_record_id(part)
            if self._is_context(part) or is_declared or repeats_base or is_added:
                removable.append(part)
            elif has_sibling and (cause or (is_duplicate and not _is_record_id(part))):
                replaceable.append(part)
            elif comparison.novelty == Novelty.URL_ECHO and not cause:
                # A number is sampled on each path, so its echo says nothing about the others.
                patterns = part.local_patterns if _is_record_id(part) else part.patterns
                for pattern in patterns if has_sibling or not part.name else ():
                    self._stats.add_gain(pattern)
        suspects = removable or replaceable
        unproven = [part for part in suspects if not self._has_gains(part)]
        for part in unproven or suspects:
            for pattern in part.patterns:
                self._stats.add_miss(pattern, cause or MissCause.DUPLICATE)

    def _is_context(self, part: Variation) -> bool:
        """Return whether `part` is a return address, or a revision that other paths also have."""
        value_class = classify_value(part.value) if part.name not in ("", "/") else None
        is_shared = value_class == "token" and not self.add_part("token", part.value)
        return is_shared or value_class == "url"

    def _has_gains(self, part: Variation) -> bool:
        return self._stats.get_counts(part.patterns[0]).gain_count > 0

    def _count_link_miss(self, entry: QueueEntry, found: EntryPatterns, novelty: Novelty) -> None:
        pattern = found.link_pattern
        assert pattern
        has_new_atom = self._add_atoms(found)
        if pattern.kind == PatternKind.NUMBERING and novelty != Novelty.DUPLICATE:
            if entry.staleness + 1 >= MAX_STALENESS:
                self._stats.close_pattern(pattern, MissCause.NO_NEW_CONTENT)
            else:
                self._stats.reset_misses(pattern)
        elif novelty == Novelty.URL_ECHO and has_new_atom and entry.staleness < _MIN_ECHO_STALENESS:
            self._stats.reset_misses(pattern)
        else:
            self._stats.add_miss(pattern, MissCause.NO_NEW_CONTENT, entry.staleness - 1)

    def _add_atoms(self, found: EntryPatterns) -> bool:
        if not (pattern := found.link_pattern) or pattern.kind != PatternKind.COMBINATION:
            return False
        return any([self.add_part(pattern.key, atom) for atom in list_atoms(found.key)])  # noqa: C419


def _is_record_id(part: Variation) -> bool:
    """Records that look alike, such as deleted ones, say nothing about the other records."""
    return classify_value(part.value) == "number"
