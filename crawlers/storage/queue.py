"""One worker's interface to a crawl's queue.

An entry is waiting, delayed, leased to one worker, or finished. A page becomes *budgeted*, which
means that it counts towards `max_pages`, when it is first leased. It stays budgeted when it is
retried or reclaimed, so the limit is exact. Unbudgeted pages are leased after all other entries.
"""

import os
import secrets
import socket
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from enum import IntEnum

from crawlers.storage.queue_entry import QueueEntry

UNLIMITED = 2**50
RANKS_PER_LEVEL = 2**24
"""A rank is `level * RANKS_PER_LEVEL + offset`."""
DEFERRED = 10**12
"""A delay that lasts until no other entry is leasable, leased or delayed."""
HOSTS_PER_SYNC = 200
"""The number of hosts that one `sync` leases from. The next `sync` continues after them."""

UNREPLICATED_PREFIX = "queue:"
"""The prefix of state keys that are not copied between the queue and the stores."""
EPOCH_KEY = UNREPLICATED_PREFIX + "epoch"
"""The shared state key of a random token, which the first `join` of an empty queue sets."""
END_REASON_KEY = UNREPLICATED_PREFIX + "ended"
"""The shared state key of the `reason` that was passed to `end`."""


class EntryState(IntEnum):
    WAITING = 0
    DELAYED = 1
    LEASED = 2
    DONE = 3
    FAILED = 4
    SKIPPED = 5
    """Finished without a fetch. A skipped page does not count towards `max_pages`."""


class QueueOutOfSyncError(Exception):
    """The queue has lost this worker's last `sync`. Nothing was changed; call `join` again."""


@dataclass(slots=True)
class QueueChanges:
    """The writes of one `sync`, which applies them in the order of these fields."""

    acknowledged: list[tuple[str, EntryState, bool]] = field(default_factory=list)
    """Tuples of key, final state and `is_page`. The key need not be in the queue."""
    rescheduled: list[tuple[QueueEntry, float]] = field(default_factory=list)
    """Entries that this worker has leased, each with the seconds until it is leasable again."""
    enqueued: list[QueueEntry] = field(default_factory=list)
    """Entries to add if the key is new. A page replaces an unbudgeted one of higher rank."""
    suppressed: list[str] = field(default_factory=list)
    """Keys of pages to mark as skipped, unless they have ever been leased."""
    requeued: list[QueueEntry] = field(default_factory=list)
    """Entries to add as budgeted, if the key is new or finished."""
    restored: list[QueueEntry] = field(default_factory=list)
    """Entries to add as unbudgeted, if the key is new or skipped."""
    shared_state: dict[str, str] = field(default_factory=dict)
    pauses: dict[str, float] = field(default_factory=dict)
    """By host, the seconds for which no worker may send requests. A pause is never shortened."""
    pushed_urls: list[str] = field(default_factory=list)
    """The values of `SyncResult.pushed_urls` to acknowledge."""

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__dataclass_fields__)


@dataclass(slots=True)
class LeaseRequest:
    """The limits on the entries that one `sync` leases. The default leases none."""

    total: int = 0
    """The maximum number of entries."""
    pages: int = UNLIMITED
    """The maximum number of pages among them."""
    per_host: int = UNLIMITED
    """The maximum number of entries of each host that is not in `hosts`."""
    hosts: dict[str, tuple[int, int]] = field(default_factory=dict)
    """By host, the maximum number of entries and the maximum rank of an unbudgeted page."""
    rank_span: int = UNLIMITED
    """The maximum difference between the ranks of one host's unbudgeted pages."""
    by_level: bool = False
    """Lease no unbudgeted page while a page of a lower level is unfinished on any worker."""
    max_pages: int = UNLIMITED
    """The maximum number of budgeted pages in the whole crawl."""
    max_pause: float = UNLIMITED
    """A host with a longer pause, in seconds, is still leased, so that the worker can skip it."""
    pushed_count: int = 0
    """The maximum number of start URLs to return, of those that were pushed to Redis."""
    closes_pushes: bool = False
    """If no pushed URL is left, keep all workers from reading more, so that the crawl can end."""


@dataclass(slots=True)
class QueueCounts:
    """The numbers of entries by state, over all workers."""

    unbudgeted: int = 0
    """Waiting pages that `max_pages` can still exclude."""
    pending: int = 0
    """The other waiting and delayed entries."""
    leased: int = 0
    done: int = 0
    failed: int = 0
    budgeted: int = 0
    """Pages in any state that count towards `max_pages`."""
    elapsed: float = 0
    """Seconds during which any worker was running."""

    @property
    def waiting(self) -> int:
        """The number of unfinished entries, including the leased ones."""
        return self.unbudgeted + self.pending + self.leased

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[int]], elapsed: float) -> QueueCounts:
        """Sum `rows` of state, `is_page`, `is_unbudgeted` and entry count."""
        counts = cls(elapsed=elapsed)
        for state, is_page, is_unbudgeted, count in rows:
            if is_unbudgeted:
                counts.unbudgeted += count
            elif state != EntryState.SKIPPED:
                name = ("pending", "pending", "leased", "done", "failed")[state]
                setattr(counts, name, getattr(counts, name) + count)
                counts.budgeted += count * is_page
        return counts


@dataclass(slots=True)
class SyncResult:
    """The state of the queue after a `sync`."""

    leases: list[QueueEntry]
    """The newly leased entries. The worker must acknowledge, reschedule or release each."""
    shared_state: dict[str, str]
    """The values that were set since this worker's last `sync`, or all values after `join`."""
    counts: QueueCounts
    pauses: dict[str, float] = field(default_factory=dict)
    """By host, the remaining seconds of its pause."""
    pushed_urls: list[str] = field(default_factory=list)
    """Pushed start URLs. Each is returned again until `QueueChanges.pushed_urls` lists it."""
    are_pushes_closed: bool = False
    """`LeaseRequest.closes_pushes` took effect."""


class CrawlQueue(ABC):
    """A queue with leases and acknowledgements, which all workers of a crawl share.

    A worker calls `join`, then `sync` repeatedly, then `leave` and `close`. The methods that only
    read need no `join`.

    Methods block. They raise BackendUnavailableError while the server is unreachable, and the
    caller may then retry. Any other failure is a CrawlError, which stops the run.
    """

    reads_pushed_head = False
    """Read a list of pushed URLs from its head, as a RedisSpider does, and not from its tail."""

    def __init__(self) -> None:
        self.worker_id = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}"

    @abstractmethod
    def join(self, retained_keys: Collection[str] = ()) -> None:
        """Register this worker as alive until it calls `leave` or dies.

        Release its leases, except those of `retained_keys`. After a failed `sync`, the caller
        joins again with the keys that it still has, which frees the leases of a lost response.
        """

    @abstractmethod
    def sync(self, changes: QueueChanges, request: LeaseRequest) -> SyncResult:
        """Atomically apply `changes`, reclaim dead workers' leases, and lease up to `request`.

        The caller fetches the result's `leases`, and applies its `shared_state` and `pauses`.
        An empty `leases` does not mean that the crawl is complete: the caller checks `counts`.

        Reclaiming a lease increments the entry's `crash_count`. The same `changes` can safely be
        applied twice. After `end`, they are ignored and `shared_state` has `END_REASON_KEY`.

        Raise QueueOutOfSyncError if the queue has lost data. The caller then calls `join`, and
        rebuilds the queue from the store if needed.
        """

    @abstractmethod
    def acquire_host_slot(self, host: str, interval: float) -> float:
        """Reserve `host` for `interval` seconds across all workers.

        Return 0 on success, and the caller sends one request. If `host` is reserved or paused,
        return the seconds that the caller must wait before it calls again.
        """

    @abstractmethod
    def leave(self) -> None:
        """Unregister this worker and release its leases, without changing their `crash_count`."""

    @abstractmethod
    def end(self, reason: str) -> None:
        """Delete all entries, and report `reason` to each worker in its next `sync`.

        Any number of workers may call this.
        """

    @abstractmethod
    def delete(self) -> None:
        """Delete the entries, the shared state and the end reason. `join` starts a new queue."""

    @abstractmethod
    def iter_unfinished(self) -> Iterator[tuple[QueueEntry, EntryState]]:
        """Yield each waiting, delayed or leased entry with its state, in no defined order.

        The caller lists them, or stores them as skips before `end`. This is not a snapshot: an
        entry that changes during the iteration may be missed or repeated.
        """

    @abstractmethod
    def find_entry(self, key: str) -> tuple[QueueEntry, EntryState] | None:
        """Return the unfinished entry `key` and its state.

        Return None if `key` is unknown or finished. The store has the outcome of a finished one.
        """

    @abstractmethod
    def get_counts(self) -> QueueCounts:
        """Return the current counts, for a status display. They are undefined after `end`."""

    @abstractmethod
    def list_workers(self) -> list[str]:
        """Return the `worker_id` of each live worker. An empty list means that nothing runs."""

    @abstractmethod
    def close(self) -> None:
        """Release local resources. Without a prior `leave`, the worker is treated as dead."""

    def atomic(self) -> AbstractContextManager[None]:
        """Return a context in which the store's writes and `sync` commit together.

        It has no effect unless both use one database, so the caller writes before it syncs.
        """
        return nullcontext()
