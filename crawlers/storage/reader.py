"""Reads records without blocking the event loop."""

import asyncio
from copy import copy
from dataclasses import replace

from crawlers.caching import wait_for_shared_task
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.store import WITH_BODY, CrawlStore


class AsyncRecordReader:
    """Combines the lookups of one event loop iteration into one query, run in a thread."""

    def __init__(self, store: CrawlStore) -> None:
        self._store = store
        self._pending_keys: list[str] = []
        self._lookup_task: asyncio.Task[dict[str, CrawlRecord]] | None = None

    async def get_record(self, key: str) -> CrawlRecord | None:
        """Return the record of `key` with its links and body, or None if there is none."""
        self._pending_keys.append(key)
        self._lookup_task = self._lookup_task or asyncio.create_task(self._lookup_pending_keys())
        record = (await wait_for_shared_task(self._lookup_task)).get(key)
        # Several callers may ask for one key, and each changes its item.
        return record and replace(record, item=copy(record.item))

    async def _lookup_pending_keys(self) -> dict[str, CrawlRecord]:
        await asyncio.sleep(0)
        keys, self._pending_keys, self._lookup_task = self._pending_keys, [], None
        return await asyncio.to_thread(self._store.lookup_records, keys, WITH_BODY)
