"""Finds the stored response of a spider's request whose queue key has changed.

The key of a request with `dont_filter` depends on its callback, `cb_kwargs`, `meta` and headers,
which a user edits between a crawl and its replay.
"""

from hashlib import blake2b

from crawlers.storage.jsontext import to_json_bytes
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import RequestRow
from crawlers.storage.store import CrawlStore


def get_request_digest(entry: QueueEntry) -> bytes:
    """Return a digest of the URL, method and body of the request of `entry`."""
    request = entry.request or {}
    parts = [entry.url, request.get("method"), request.get("body")]
    return blake2b(to_json_bytes(parts), digest_size=16).digest()


def index_stored_requests(store: CrawlStore) -> dict[bytes, str | None]:
    """Return the record key of each request digest, or None if it has several. This blocks."""
    record_keys: dict[bytes, str | None] = {}
    for row in store.iter_rows(RequestRow):
        entry = QueueEntry.from_dict(row.entry)
        digest = get_request_digest(entry)
        if record_keys.setdefault(digest, entry.record_key) != entry.record_key:
            record_keys[digest] = None
    return record_keys
