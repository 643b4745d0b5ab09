"""State that belongs to one store, and is not distributed to other workers."""

import json
from typing import Any

from crawlers.items import get_timestamp
from crawlers.storage.queue import EPOCH_KEY, UNREPLICATED_PREFIX
from crawlers.storage.rows import StateRow
from crawlers.storage.store import CrawlStore

# These keys and prefixes are part of the stored format.
_START_URLS_STORED = UNREPLICATED_PREFIX + "starts_stored"
_USES_PROXY = UNREPLICATED_PREFIX + "proxy"
_REACHED_LIMIT = UNREPLICATED_PREFIX + "limit"
_ATTACHED_AT = UNREPLICATED_PREFIX + "attached_at"
_ANALYSIS_ARGUMENTS = UNREPLICATED_PREFIX + "analysis"
_PROBE_URL = UNREPLICATED_PREFIX + "probe_url "
_FEED = UNREPLICATED_PREFIX + "feed:"


class LocalState:
    """Methods block on the store. `build_*_row` returns a row to write together with others."""

    def __init__(self, store: CrawlStore) -> None:
        self._store = store

    def has_start_urls(self) -> bool:
        return self._read_value(_START_URLS_STORED) is not None

    def mark_start_urls_stored(self) -> None:
        self._write_value(_START_URLS_STORED, "yes")

    def uses_proxy(self) -> bool:
        return bool(self._read_value(_USES_PROXY))

    def set_uses_proxy(self, uses_proxy: bool) -> None:
        self._write_value(_USES_PROXY, "yes" if uses_proxy else "")

    def get_queue_epoch(self) -> str:
        """Return the epoch of the last queue that was built from this store, or ""."""
        return self._read_value(EPOCH_KEY) or ""

    def set_queue_epoch(self, epoch: str) -> None:
        self._write_value(EPOCH_KEY, epoch)

    def get_reached_limit(self) -> str | None:
        """Return the limit that ended the crawl before it was reopened."""
        return self._read_value(_REACHED_LIMIT)

    def set_reached_limit(self, reason: str) -> None:
        self._write_value(_REACHED_LIMIT, reason)

    def get_attached_at(self) -> str | None:
        """Return when fields were last attached to a page."""
        return self._read_value(_ATTACHED_AT)

    @staticmethod
    def build_attached_at_row() -> StateRow:
        return StateRow(_ATTACHED_AT, get_timestamp())

    def get_analysis_arguments(self) -> dict[str, Any]:
        arguments: dict[str, Any] = json.loads(self._read_value(_ANALYSIS_ARGUMENTS) or "{}")
        return arguments

    def set_analysis_arguments(self, arguments: dict[str, Any]) -> None:
        self._write_value(_ANALYSIS_ARGUMENTS, json.dumps(arguments))

    def get_probe_url(self, host: str) -> str | None:
        """Return a page that `host` has served."""
        return self._read_value(_PROBE_URL + host)

    @staticmethod
    def build_probe_url_row(host: str, url: str) -> StateRow:
        return StateRow(_PROBE_URL + host, url)

    def get_feed_state(self, machine: str, feed_digest: str | None = None) -> str | None:
        """Return a feed's cursor or, without `feed_digest`, the time of the unexported rows."""
        return self._read_value(_build_feed_key(machine, feed_digest))

    def set_feed_state(self, value: str, machine: str, feed_digest: str | None = None) -> None:
        self._write_value(_build_feed_key(machine, feed_digest), value)

    def _read_value(self, key: str) -> str | None:
        row = self._store.get_row(StateRow, key)
        return row.value if row else None

    def _write_value(self, key: str, value: str) -> None:
        self._store.write(rows=[StateRow(key, value)])


def _build_feed_key(machine: str, feed_digest: str | None) -> str:
    return f"{_FEED}{machine}:{feed_digest}" if feed_digest else _FEED + machine
