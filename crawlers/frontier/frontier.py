"""This worker's view of the queue: its leased entries, the counts, and the state of each host."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from crawlers.errors import BackendUnavailableError
from crawlers.frontier.lease import Lease
from crawlers.frontier.lease_buffer import LeaseBuffer
from crawlers.options import CrawlOptions
from crawlers.storage.queue import UNLIMITED, CrawlQueue, LeaseRequest, QueueCounts, SyncResult
from crawlers.storage.queue_entry import CRASHES_BEFORE_ISOLATION, QueueEntry


@dataclass(frozen=True, slots=True)
class HostOutage:
    started_at: float
    cause: str


class Frontier:
    def __init__(self, options: CrawlOptions, queue: CrawlQueue) -> None:
        self._options, self._queue = options, queue
        self._buffer = LeaseBuffer(options.concurrency)
        self._active_leases: set[Lease] = set()
        self._is_isolating = False
        self._paused_until: dict[str, float] = {}
        self._newly_paused_hosts: set[str] = set()
        self.outages: dict[str, HostOutage] = {}
        """By host. `OutageDetector` adds and removes them."""
        self.counts = QueueCounts()
        """Over all workers, as of the last commit."""

    @property
    def is_empty(self) -> bool:
        """Whether this worker holds no entry."""
        return not self._buffer

    @property
    def has_changes(self) -> bool:
        return bool(self._newly_paused_hosts)

    def start_lease(self, on_end: Callable[[Lease], None]) -> Lease | None:
        """Return the next lease to request, or None if no held entry may start now."""
        if not (entry := self._buffer.start_entry()):
            return None
        self._active_leases.add(lease := Lease(entry, on_end))
        return lease

    def finish_lease(self, lease: Lease) -> bool:
        """Release `lease`, and return whether its host is running out of entries."""
        self._active_leases.remove(lease)
        return self._buffer.finish_entry(lease.entry)

    def list_downloading_leases(self) -> list[Lease]:
        """Return the started leases that have not reached the spider middlewares."""
        return [lease for lease in self._active_leases if not lease.is_scraping]

    def move_to_background(self, entry: QueueEntry) -> None:
        """Let other entries start as if the started `entry` had finished. It stays leased."""
        self._buffer.move_to_background(entry)

    def drop_waiting_entries(self) -> list[str]:
        """Forget the entries that have not started, and return the keys of the others."""
        self._buffer.drop_waiting_entries()
        return self._buffer.list_keys()

    def build_lease_request(self, remaining_pages: int, *, has_priorities: bool) -> LeaseRequest:
        options, request = self._options, self._buffer.build_lease_request()
        request.pages = max(0, remaining_pages - self._buffer.page_count)
        request.max_pages = options.max_pages or UNLIMITED
        request.max_pause = options.max_delay
        request.by_level = options.depth is not None
        if self._is_isolating:
            request.total = 0 if self._buffer else 1
        if has_priorities:
            # If each page has its own priority, one rank at a time is one page at a time.
            request.rank_span = UNLIMITED
            request.hosts = {host: (limit, UNLIMITED) for host, (limit, _) in request.hosts.items()}
        return request

    def apply_sync_result(self, result: SyncResult) -> list[QueueEntry]:
        """Take the counts, pauses and leases. Return the entries that must be rescheduled.

        An entry that may have killed workers is held only alone, so that a crash identifies it.
        """
        self.counts = result.counts
        if result.pauses or self._paused_until:
            now, pauses = monotonic(), self._paused_until.items()
            self._paused_until = {host: until for host, until in pauses if until > now}
            for host, seconds in result.pauses.items():
                self._extend_pause(host, seconds)
        if not result.leases:
            return []
        is_alone = len(result.leases) == 1 and not self._buffer
        suspects = []
        for entry in result.leases:
            if entry.crash_count >= CRASHES_BEFORE_ISOLATION:
                suspects.append(entry)
            if is_alone or entry.crash_count < CRASHES_BEFORE_ISOLATION:
                self._buffer.add_entry(entry)
        self._is_isolating = bool(suspects)
        return [] if is_alone else suspects

    def pause_host(self, host: str, seconds: float) -> None:
        """Keep all workers from requesting `host` for `seconds`. A pause is never shortened."""
        self._extend_pause(host, seconds)
        self._newly_paused_hosts.add(host)

    def get_remaining_pause(self, host: str) -> float:
        """Return the seconds until `host` may be requested, or 0."""
        until = self._paused_until.get(host)
        return max(0, until - monotonic()) if until else 0

    def take_new_pauses(self) -> dict[str, float]:
        hosts, self._newly_paused_hosts = self._newly_paused_hosts, set()
        return {host: self.get_remaining_pause(host) for host in hosts}

    async def acquire_host_slot(self, host: str, interval: float) -> float:
        """Reserve `host` for `interval` seconds across all workers.

        Return 0 on success, or the seconds to wait before retrying.
        """
        try:
            return await asyncio.to_thread(self._queue.acquire_host_slot, host, interval)
        except BackendUnavailableError:
            return max(interval, 1)

    def describe_blocking_host(self) -> str | None:
        """Return a cause if every held entry waits for a host that is past the timeout."""
        if not (self.outages or self._paused_until):
            return None
        causes = [*map(self._describe_unavailable_host, self._buffer.list_hosts())]
        return causes[0] if causes and all(causes) else None

    def _describe_unavailable_host(self, host: str) -> str | None:
        timeout, outage = self._options.host_unavailable_timeout, self.outages.get(host)
        if (pause := self.get_remaining_pause(host)) > timeout:
            return f"{host} asks for a pause of {pause:,.0f} s"
        if outage and monotonic() - outage.started_at > timeout:
            return f"{host} has failed for {timeout:g} s: {outage.cause}"
        return None

    def _extend_pause(self, host: str, seconds: float) -> None:
        self._paused_until[host] = max(self._paused_until.get(host, 0), monotonic() + seconds)
