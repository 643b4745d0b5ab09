"""The SQLite implementation of CrawlQueue."""

import hashlib
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import orjson
from filelock import FileLock, Timeout

from crawlers.errors import translate_os_errors
from crawlers.storage.cache import is_locked_on_read_only_mount
from crawlers.storage.jsontext import to_json
from crawlers.storage.queue import (
    DEFERRED,
    END_REASON_KEY,
    EPOCH_KEY,
    HOSTS_PER_SYNC,
    RANKS_PER_LEVEL,
    UNLIMITED,
    CrawlQueue,
    EntryState,
    LeaseRequest,
    QueueChanges,
    QueueCounts,
    SyncResult,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.sqlite.database import SqliteDatabase, load_statements
from crawlers.storage.sqlite.queue.lease_selection import select_leases

_SQL = load_statements(__package__)


class SqliteQueue(CrawlQueue):
    """A queue in which a worker is alive while it holds its lock file.

    The operating system releases the lock when the process dies, so leases need no timeout.
    """

    def __init__(self, database: SqliteDatabase) -> None:
        super().__init__()
        self._database = database
        if not database.has_table("queue"):
            database.apply_schema(__package__)
        self._liveness_lock = FileLock(self._get_lock_path(self.worker_id), thread_local=False)
        self._state_version = 0
        self._last_host = ""
        self._next_reclaim_at = 0.0

    def atomic(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def join(self, retained_keys: Collection[str] = ()) -> None:
        if not self._liveness_lock.is_locked:
            with translate_os_errors(f"write to {self._database.path.parent}"):
                self._liveness_lock.acquire()
        with self.atomic():
            retained = to_json([*retained_keys])
            self._execute("release_leases", worker=self.worker_id, retained_keys=retained)
            self._reclaim_leases()
            self._execute("start_clock", now=time.time())
            self._database.write("INSERT OR IGNORE INTO queue_workers VALUES (?)", [self.worker_id])
            epoch = (EPOCH_KEY, secrets.token_hex(8))
            self._database.write("INSERT OR IGNORE INTO queue_notes VALUES (NULL, ?, ?)", epoch)
        self._state_version = 0

    def sync(self, changes: QueueChanges, request: LeaseRequest) -> SyncResult:
        now = time.time()
        with self.atomic():
            self._execute("advance_clock", now=now)
            if not self._database.read(_SQL["has_shared_state"], [END_REASON_KEY]):
                self._apply_changes(changes, now)
            if now > self._next_reclaim_at:
                self._next_reclaim_at = now + 1
                self._reclaim_leases()
            snapshot = self._read_snapshot()
            leases = self._lease_entries(request, snapshot) if request.total else []
            if not leases and _is_idle(request, snapshot):
                self._execute("requeue_deferred", deferred=DEFERRED)
                leases = self._lease_entries(request, snapshot)
            if leases:
                snapshot = self._read_snapshot()
        self._state_version = snapshot["version"] or 0
        counts = _parse_counts(snapshot)
        return SyncResult(leases, snapshot["shared_state"], counts, snapshot["pauses"])

    def acquire_host_slot(self, host: str, interval: float) -> float:
        with self.atomic():
            self._database.write("DELETE FROM queue_turns WHERE until <= ?", (time.time(),))
            values = {"host": host, "now": time.time()}
            if until := self._database.read_value(_SQL["select_host_available_at"], values):
                return float(max(0.001, until - time.time()))
            reservation = (host, time.time() + interval)
            self._database.write("INSERT INTO queue_turns VALUES (?, ?)", reservation)
        return 0

    def leave(self) -> None:
        try:
            self._remove_worker(self.worker_id)
        finally:
            self._liveness_lock.release()
            self._get_lock_path(self.worker_id).unlink(missing_ok=True)

    def end(self, reason: str) -> None:
        with self.atomic():
            self._database.write_rows(_SQL["set_shared_state"], [(END_REASON_KEY, reason)])
            self._database.write("DELETE FROM queue")
            self._database.write("DELETE FROM queue_counts WHERE state < 3")

    def delete(self) -> None:
        with self.atomic():
            for table in ("queue", "queue_counts", "queue_notes", "queue_clock"):
                self._database.write(f"DELETE FROM {table}")

    def iter_unfinished(self) -> Iterator[tuple[QueueEntry, EntryState]]:
        return map(_decode_entry, self._database.iter_rows(_SQL["select_unfinished"], {}))

    def find_entry(self, key: str) -> tuple[QueueEntry, EntryState] | None:
        rows = self._database.read("SELECT * FROM queue WHERE key = ? AND state < 3", (key,))
        return _decode_entry(rows[0]) if rows else None

    def get_counts(self) -> QueueCounts:
        return _parse_counts(self._read_snapshot())

    def list_workers(self) -> list[str]:
        return [worker for worker in self._read_snapshot()["workers"] if self._is_alive(worker)]

    def close(self) -> None:
        self._liveness_lock.release()
        self._database.close()

    def _execute(self, statement: str, **values: Any) -> None:
        self._database.write(_SQL[statement], values)

    def _read_json(self, statement: str, **values: Any) -> Any:
        return orjson.loads(self._database.read_value(_SQL[statement], values))

    def _read_snapshot(self) -> Any:
        return self._read_json("select_snapshot", version=self._state_version, now=time.time())

    def _apply_changes(self, changes: QueueChanges, now: float) -> None:
        rows_by_statement: dict[str, list[Any]] = {
            "acknowledge": changes.acknowledged,
            "reschedule": [
                (entry.key, self.worker_id, now + delay, to_json(entry.to_dict()))
                for entry, delay in changes.rescheduled
            ],
            "enqueue": [(*_encode_entry(entry), entry.is_page) for entry in changes.enqueued],
            "suppress": [(key, EntryState.SKIPPED, True) for key in changes.suppressed],
            "requeue": [*map(_encode_entry, changes.requeued)],
            "restore": [(*_encode_entry(entry), entry.is_page) for entry in changes.restored],
            "set_shared_state": [*changes.shared_state.items()],
            "pause_hosts": [(host, now + seconds) for host, seconds in changes.pauses.items()],
        }
        for statement, rows in rows_by_statement.items():
            self._database.write_rows(_SQL[statement], rows)
        self._execute("requeue_due", now=now)

    def _lease_entries(self, request: LeaseRequest, snapshot: Any) -> list[QueueEntry]:
        capacities = {host: capacity for host, (capacity, _) in request.hosts.items()}
        paused = dict.fromkeys(_list_paused_hosts(request, snapshot), 0)
        limits = {
            "host_count": HOSTS_PER_SYNC,
            "capacities": to_json(capacities | paused),
            "per_host": min(request.total, max([request.per_host, *capacities.values()])),
        }
        host_queues = self._read_json("select_candidates", last_host=self._last_host, **limits)
        if not host_queues and self._last_host:
            host_queues = self._read_json("select_candidates", last_host="", **limits)
        self._last_host = max(host_queues)[0] if len(host_queues) == HOSTS_PER_SYNC else ""
        level_end = (snapshot["min_rank"] or 0) | (RANKS_PER_LEVEL - 1)
        max_rank = level_end if request.by_level else UNLIMITED
        budget = max(0, request.max_pages - _parse_counts(snapshot).budgeted)
        if not (ids := select_leases(host_queues, request, budget, max_rank)):
            return []
        self._execute("lease", worker=self.worker_id, ids=to_json(ids))
        return [*map(QueueEntry.from_dict, self._read_json("select_entries", ids=to_json(ids)))]

    def _reclaim_leases(self) -> None:
        """Release the leases of dead workers, and increment each entry's `crash_count`."""
        for worker in self._read_snapshot()["workers"]:
            if not self._is_alive(worker):
                self._execute("increment_crash_count", worker=worker)
                self._remove_worker(worker)
                self._get_lock_path(worker).unlink(missing_ok=True)

    def _remove_worker(self, worker: str) -> None:
        with self.atomic():
            self._execute("release_leases", worker=worker, retained_keys="[]")
            self._database.write("DELETE FROM queue_workers WHERE worker = ?", (worker,))

    def _is_alive(self, worker: str) -> bool:
        if worker == self.worker_id:
            return self._liveness_lock.is_locked
        if not (path := self._get_lock_path(worker)).exists():
            return False
        try:
            with FileLock(path, blocking=False):
                return False
        except Timeout, PermissionError:
            return True
        except OSError:
            return is_locked_on_read_only_mount(path)

    def _get_lock_path(self, worker: str) -> Path:
        digest = hashlib.sha256(worker.encode()).hexdigest()[:12]
        return Path(f"{self._database.path}-worker-{digest}")


def _is_idle(request: LeaseRequest, snapshot: Any) -> bool:
    """Return whether only delayed entries can explain that `request` got no lease."""
    counts = _parse_counts(snapshot)
    is_blocked = counts.leased or _list_paused_hosts(request, snapshot)
    return bool(request.total and request.pages and counts.pending and not is_blocked)


def _list_paused_hosts(request: LeaseRequest, snapshot: Any) -> list[str]:
    return [host for host, seconds in snapshot["pauses"].items() if seconds <= request.max_pause]


def _encode_entry(entry: QueueEntry) -> tuple[Any, ...]:
    return entry.key, entry.is_page, entry.rank, entry.host, to_json(entry.to_dict())


def _decode_entry(row: Any) -> tuple[QueueEntry, EntryState]:
    return QueueEntry.from_dict(orjson.loads(row["entry"])), EntryState(row["state"])


def _parse_counts(snapshot: Any) -> QueueCounts:
    return QueueCounts.from_rows(snapshot["counts"], snapshot["elapsed"])
