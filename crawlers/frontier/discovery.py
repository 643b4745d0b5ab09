"""What found URLs lead to, and the cache of those that were already handled."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from crawlers.caching import BoundedDict
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import SkipRow, StoredRow
from crawlers.storage.shared_state import SharedState

CUSTOM_IDENTITY_PREFIX = "same "
"""Starts the key of an entry whose identity comes from the spider's `identity_of`."""

_MAX_SEEN_COUNT = 100_000


@dataclass(slots=True)
class Discovery:
    """Queue entries and rows that have no effect until they are added to a batch."""

    entries: list[QueueEntry] = field(default_factory=list)
    rows: list[StoredRow] = field(default_factory=list)
    suppressed_keys: list[str] = field(default_factory=list)
    """The keys of links that a spider's request replaces."""
    finished_sitemap_keys: list[str] = field(default_factory=list)
    seen_depths: dict[Hashable, int] = field(default_factory=dict)
    """The update for `SeenCache`, which is valid while the scope has `scope_version`."""
    scope_version: int = 0

    def add_outcome(self, outcome: QueueEntry | SkipRow) -> None:
        """Add what `EntryFactory` returned."""
        if isinstance(outcome, SkipRow):
            self.rows.append(outcome)
            return
        self.entries.append(outcome)
        if outcome.record_key_override and outcome.key.startswith(CUSTOM_IDENTITY_PREFIX):
            # Stores hide this skip if the URL turns out to be the one that is fetched.
            identity = outcome.key.removeprefix(CUSTOM_IDENTITY_PREFIX)
            key, url, found_on = outcome.record_key, outcome.url, outcome.found_on
            self.rows.append(SkipRow(key, url, SkipReason.SAME_PAGE, identity, found_on))


class SeenCache:
    """The lowest depth at which each link has reached a batch.

    It only saves work, because the queue itself ignores a key that it already has.
    """

    def __init__(self, state: SharedState) -> None:
        self._state = state
        self._depths: BoundedDict[Hashable, int] = BoundedDict(_MAX_SEEN_COUNT)
        self._scope_version = state.scope_version

    def get_depths(self) -> Mapping[Hashable, int]:
        if self._scope_version != self._state.scope_version:
            self.clear_cache()
        return self._depths

    def add_discovery(self, discovery: Discovery) -> None:
        if discovery.scope_version == self._scope_version:
            self._depths.put_all(discovery.seen_depths)

    def clear_cache(self) -> None:
        self._depths.clear()
        self._scope_version = self._state.scope_version
