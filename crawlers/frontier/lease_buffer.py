"""The entries that one worker has leased, and the order in which they start."""

from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from time import monotonic

from crawlers.storage.queue import UNLIMITED, LeaseRequest
from crawlers.storage.queue_entry import QueueEntry

MAX_LEASES = 5000
_MAX_PREFETCH = 500
_LEVEL_BLOCK_TIMEOUT = 2.0
"""The seconds for which a slow page blocks pages two levels deeper, which it may link to."""


@dataclass(slots=True)
class _HostQueue:
    waiting: list[tuple[int, int, QueueEntry]] = field(default_factory=list)
    """A heap of rank, sequence number and entry."""
    started: dict[str, tuple[QueueEntry, float]] = field(default_factory=dict)
    background_keys: set[str] = field(default_factory=set)
    """Started entries that block no other entry. They are not in `started`."""
    finished_count: int = 0
    """Since the last lease request."""


class LeaseBuffer:
    def __init__(self, concurrency: int) -> None:
        # More start than may be in flight, so that one is ready as soon as a response arrives.
        self._max_started = 2 * concurrency
        self._host_queues: dict[str, _HostQueue] = {}
        self._startable: dict[str, _HostQueue] = {}
        self._sequence = count()
        self._keys: set[str] = set()
        self.page_count = 0

    def __len__(self) -> int:
        return len(self._keys)

    def list_keys(self) -> list[str]:
        return list(self._keys)

    def list_hosts(self) -> list[str]:
        return [
            host
            for host, queue in self._host_queues.items()
            if queue.waiting or queue.started or queue.background_keys
        ]

    def add_entry(self, entry: QueueEntry) -> None:
        if entry.key in self._keys:
            return
        self._keys.add(entry.key)
        self.page_count += entry.is_page
        host = entry.host
        queue = self._host_queues.get(host) or self._host_queues.setdefault(host, _HostQueue())
        heappush(queue.waiting, (entry.rank, next(self._sequence), entry))
        self._startable[host] = queue

    def drop_waiting_entries(self) -> None:
        for queue in self._host_queues.values():
            for _, _, entry in queue.waiting:
                self._keys.remove(entry.key)
                self.page_count -= entry.is_page
            queue.waiting.clear()

    def start_entry(self) -> QueueEntry | None:
        """Return the next entry to fetch, choosing hosts round-robin."""
        while self._startable:
            host = next(iter(self._startable))
            queue = self._startable.pop(host)
            if queue.waiting and len(queue.started) < self._max_started:
                entry = heappop(queue.waiting)[2]
                queue.started[entry.key] = entry, monotonic()
                self._startable[host] = queue
                return entry
        return None

    def move_to_background(self, entry: QueueEntry) -> None:
        queue = self._startable[entry.host] = self._host_queues[entry.host]
        queue.started.pop(entry.key, None)
        queue.background_keys.add(entry.key)

    def finish_entry(self, entry: QueueEntry) -> bool:
        """Remove a started entry, and return whether its host is idle or short of entries."""
        queue = self._startable[entry.host] = self._host_queues[entry.host]
        queue.started.pop(entry.key, None)
        queue.background_keys.discard(entry.key)
        queue.finished_count += 1
        self._keys.remove(entry.key)
        self.page_count -= entry.is_page
        # The engine starts requests after a download or a commit, and no download may be left.
        return not queue.started or len(queue.waiting) < self._max_started // 2

    def build_lease_request(self) -> LeaseRequest:
        """Request only enough entries to keep each host busy until the next commit.

        No other worker can fetch a leased entry, and no shorter path can lower its depth.
        """
        base_limit = self._max_started * 3 // 2
        total = max(0, MAX_LEASES - len(self))
        request = LeaseRequest(total=total, per_host=base_limit, rank_span=1)
        cutoff = monotonic() - _LEVEL_BLOCK_TIMEOUT
        for host, queue in list(self._host_queues.items()):
            entries = [entry for _, _, entry in queue.waiting]
            held_count = len(entries) + len(queue.started)
            entries += [entry for entry, since in queue.started.values() if since > cutoff]
            lowest_rank = min((entry.rank for entry in entries if entry.is_page), default=UNLIMITED)
            limit = base_limit + min(2 * queue.finished_count, _MAX_PREFETCH) - held_count
            request.hosts[host] = max(0, limit), lowest_rank + 1
            queue.finished_count = 0
            if not (held_count or queue.background_keys):
                del self._host_queues[host]
        return request
