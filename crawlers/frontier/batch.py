"""Results and queue changes that are committed together."""

from dataclasses import dataclass, field

from crawlers.frontier.discovery import Discovery
from crawlers.storage.queue import EntryState, QueueChanges
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord, StoredRow


@dataclass(slots=True)
class WriteBatch:
    records: list[CrawlRecord] = field(default_factory=list)
    rows: list[StoredRow] = field(default_factory=list)
    changes: QueueChanges = field(default_factory=QueueChanges)
    estimated_bytes: int = 0

    def __bool__(self) -> bool:
        return bool(self.records or self.rows or self.changes)

    def add_discovery(self, discovery: Discovery, *, requeue: bool = False) -> None:
        """With `requeue`, entries that are already finished are fetched again."""
        self.rows += discovery.rows
        changes = self.changes
        changes.enqueued += discovery.entries
        changes.requeued += discovery.entries if requeue else ()
        changes.suppressed += discovery.suppressed_keys
        for key in discovery.finished_sitemap_keys:
            changes.acknowledged.append((key, EntryState.SKIPPED, False))

    def acknowledge_entry(self, entry: QueueEntry, record: CrawlRecord | None) -> None:
        """Mark `entry` as finished: as skipped if it has no `record`."""
        state = EntryState.SKIPPED
        if record:
            state = EntryState.FAILED if record.item.failed else EntryState.DONE
        self.changes.acknowledged.append((entry.key, state, entry.is_page))

    def list_released_keys(self) -> list[str]:
        """Return the keys of the leases that this batch ends."""
        acknowledged = [key for key, _, _ in self.changes.acknowledged]
        return acknowledged + [entry.key for entry, _ in self.changes.rescheduled]
