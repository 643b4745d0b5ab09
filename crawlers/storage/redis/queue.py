"""The Redis implementation of CrawlQueue. `common.lua` documents the keys."""

import secrets
import threading
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from itertools import batched, chain
from time import monotonic
from typing import Any

import orjson

from crawlers.errors import CrawlError
from crawlers.items import get_timestamp
from crawlers.storage.jsontext import to_json
from crawlers.storage.queue import (
    DEFERRED,
    END_REASON_KEY,
    EPOCH_KEY,
    HOSTS_PER_SYNC,
    CrawlQueue,
    EntryState,
    LeaseRequest,
    QueueChanges,
    QueueCounts,
    QueueOutOfSyncError,
    SyncResult,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.redis.server import RedisServer, get_key_prefix
from crawlers.storage.rows import CrawlInfo

_WORKER_TIMEOUT = 15
_END_MARKER_TTL = 30 * 86_400


def _hash_key(key: str) -> str:
    # 84 bits. 14 characters are the most that fit in a 16-byte Redis allocation.
    return b64encode(blake2b(key.encode(), digest_size=12).digest()).decode()[:14]


def _encode_entry(entry: QueueEntry) -> tuple[Any, ...]:
    entry_json = to_json(entry.to_dict())
    return _hash_key(entry.key), int(entry.is_page), entry.rank, entry.host, entry_json


def _parse_counts(flat_hash: Iterable[str], elapsed: float) -> QueueCounts:
    """Parse the hash `counts`, given as alternating fields and values."""
    rows = [[*map(int, field), int(count)] for field, count in batched(flat_hash, 2, strict=True)]
    return QueueCounts.from_rows(rows, elapsed)


class RedisQueue(CrawlQueue):
    """A queue in which a worker is dead after `worker_timeout` seconds without a heartbeat.

    A thread sends the heartbeats, so a busy or slow worker keeps its leases.
    """

    def __init__(
        self, server: RedisServer, info: CrawlInfo, worker_timeout: int = _WORKER_TIMEOUT
    ) -> None:
        super().__init__()
        self._server = server
        self._info = replace(info, reason=None, ended_at=None)
        self._prefix = get_key_prefix(info.key)
        self._worker_timeout = worker_timeout
        self._sequence = self._state_version = 0
        self._last_host = ""
        self._last_sync_at = 0.0
        self._stop_event: threading.Event | None = None

    def join(self, retained_keys: Collection[str] = ()) -> None:
        self._run_script(
            "join",
            retained_ids=[*map(_hash_key, retained_keys)],
            epoch_key=EPOCH_KEY,
            epoch=secrets.token_hex(8),
            name=self._info.key,
            info=to_json(self._info.to_dict()),
        )
        self._sequence = self._state_version = 0
        if self._stop_event is None:
            self._stop_event = event = threading.Event()
            threading.Thread(target=self._send_heartbeats, args=[event], daemon=True).start()

    def sync(self, changes: QueueChanges, request: LeaseRequest) -> SyncResult:
        status, *payload = self._run_script(
            "sync",
            acknowledged=[
                (_hash_key(key), state, int(is_page))
                for key, state, is_page in changes.acknowledged
            ],
            rescheduled=[
                (_hash_key(entry.key), to_json(entry.to_dict()), delay)
                for entry, delay in changes.rescheduled
            ],
            enqueued=[*map(_encode_entry, changes.enqueued)],
            suppressed=[*map(_hash_key, changes.suppressed)],
            requeued=[*map(_encode_entry, changes.requeued)],
            restored=[*map(_encode_entry, changes.restored)],
            shared_state=changes.shared_state,
            pauses=changes.pauses,
            request=request,
            sequence=self._sequence,
            state_version=self._state_version,
            last_host=self._last_host,
            deferred=DEFERRED,
            hosts_per_sync=HOSTS_PER_SYNC,
            reads_pushed_head=self.reads_pushed_head,
            raw_values=[value.encode(errors="surrogateescape") for value in changes.pushed_urls],
        )
        if status == b"ended":
            reason, counts_json = payload
            counts = _parse_counts(orjson.loads(counts_json), 0)
            counts.unbudgeted = counts.pending = counts.leased = 0
            return SyncResult([], {END_REASON_KEY: reason.decode()}, counts)
        if status != b"ok":
            raise QueueOutOfSyncError
        snapshot_json, entries_json, pushed_urls, are_pushes_closed = payload
        snapshot = orjson.loads(snapshot_json)
        self._sequence += 1
        self._state_version, self._last_host = snapshot["state_version"], snapshot["last_host"]
        self._last_sync_at = monotonic()
        return SyncResult(
            [QueueEntry.from_dict(entry) for entry in orjson.loads(entries_json)],
            snapshot["shared_state"],
            _parse_counts(snapshot["counts"], snapshot["elapsed"]),
            snapshot["pauses"],
            [value.decode(errors="surrogateescape") for value in pushed_urls],
            bool(are_pushes_closed),
        )

    def acquire_host_slot(self, host: str, interval: float) -> float:
        return int(self._run_script("acquire_host_slot", host=host, interval=interval)) / 1000

    def leave(self) -> None:
        self.close()
        self._run_script("leave")

    def end(self, reason: str) -> None:
        info = to_json(replace(self._info, reason=reason, ended_at=get_timestamp()).to_dict())
        self._run_script(
            "delete", name=self._info.key, reason=reason, info=info, marker_ttl=_END_MARKER_TTL
        )

    def delete(self) -> None:
        self._run_script("delete", name=self._info.key)

    def iter_unfinished(self) -> Iterator[tuple[QueueEntry, EntryState]]:
        cursor = None
        while cursor != 0:
            with self._server.use_client() as client:
                cursor, entries = client.hscan(self._prefix + "entries", cursor or 0, count=2000)
            yield from self._decode_entries(entries)

    def find_entry(self, key: str) -> tuple[QueueEntry, EntryState] | None:
        with self._server.use_client() as client:
            entry = client.hget(self._prefix + "entries", _hash_key(key))
        return next(self._decode_entries({_hash_key(key): entry} if entry else {}), None)

    def get_counts(self) -> QueueCounts:
        with self._server.use_client() as client:
            counts = client.hgetall(self._prefix + "counts")
            elapsed = client.hget(self._prefix + "clock", "elapsed")
        return _parse_counts(map(bytes.decode, chain(*counts.items())), float(elapsed or 0))

    def list_workers(self) -> list[str]:
        with self._server.use_client() as client:
            cutoff = client.time()[0] - self._worker_timeout
            names = client.zrangebyscore(self._prefix + "workers", cutoff, "+inf")
        return sorted(name.decode() for name in names)

    def close(self) -> None:
        if self._stop_event:
            self._stop_event.set()
            self._stop_event = None

    def _decode_entries(self, entries: dict[Any, bytes]) -> Iterator[tuple[QueueEntry, EntryState]]:
        with self._server.use_client() as client:
            metadata = client.hmget(self._prefix + "places", [*entries]) if entries else []
        for entry, meta in zip(entries.values(), metadata, strict=True):
            if meta:
                yield QueueEntry.from_dict(orjson.loads(entry)), EntryState(orjson.loads(meta)[0])

    def _run_script(self, script: str, raw_values: Collection[bytes] = (), **arguments: Any) -> Any:
        arguments |= {"worker": self.worker_id, "worker_timeout": self._worker_timeout}
        return self._server.run_script(script, self._info, [orjson.dumps(arguments), *raw_values])

    def _send_heartbeats(self, stop_event: threading.Event) -> None:
        interval = self._worker_timeout / 8
        while not stop_event.wait(interval):
            if monotonic() - self._last_sync_at > interval:
                with suppress(CrawlError):
                    self._run_script("heartbeat")
