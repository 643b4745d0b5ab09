"""Records in the crawl's store which rows each appended feed holds, so that it gets each once."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from crawlers.extensions.feed_files import FileExtent, compute_digest
from crawlers.items import get_timestamp
from crawlers.storage.jsontext import to_json
from crawlers.storage.local_state import LocalState
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.rows import ItemRow, RunRow
from crawlers.storage.sqlite.store import SqliteStore


@dataclass
class FeedPosition:
    """A feed holds the rows whose time is before `since`, and those with a digest in `written`."""

    since: str
    written: list[str] = field(default_factory=list)


class FeedCursor:
    """One export of the rows that a feed lacks."""

    def __init__(self, crawl: CrawlHandle, machine: str, feed_digest: str) -> None:
        self._local_state, self._feed_id = LocalState(crawl.store), (machine, feed_digest)
        stored = self._local_state.get_feed_state(*self._feed_id)
        assert stored, "FeedCursorStore.register_feeds stores the cursor."
        state = json.loads(stored)
        extents = [FileExtent(**extent) for extent in state.get("extents", ())]
        was_committed = extents and all(extent.is_written() for extent in extents)
        self._current = FeedPosition(**state["next" if was_committed else "current"])
        self._written = set(self._current.written)
        self.since = self._current.since
        # A running worker may still store rows with an earlier time, so `since` cannot advance.
        export_time = get_timestamp()
        has_workers = not crawl.store.get_info().reason and crawl.queue.list_workers()
        self._next = FeedPosition(self.since if has_workers else export_time)

    def accept_row(self, key: str, timestamp: str) -> bool:
        """Return whether the feed lacks a row. Call it for every row from `since` on."""
        digest = compute_digest(f"{key} {timestamp}")
        if timestamp >= self._next.since:
            self._next.written.append(digest)
        return digest not in self._written

    def accept_item(self, item: ItemRow) -> bool:
        """Return whether the feed lacks an item. Call it for every item."""
        is_recent = item.scraped_at >= self.since
        if item.found_on is not None:
            return is_recent and self.accept_row(item.key, item.scraped_at)
        # A spider's `start` yields its items again in each run, so they are compared by content.
        digest = compute_digest(f"{item.key} {to_json(item.fields)}")
        if is_recent or digest in self._written:
            self._next.written.append(digest)
        return is_recent and digest not in self._written

    def prepare(self, extents: list[FileExtent]) -> None:
        """After this, the cursor counts as advanced once the files hold all of `extents`."""
        self._save_state(current=self._current, next=self._next, extents=extents)

    def commit(self) -> None:
        self._save_state(current=self._next)

    def _save_state(self, **state: object) -> None:
        self._local_state.set_feed_state(json.dumps(state, default=asdict), *self._feed_id)


class FeedCursorStore:
    """The cursors of one machine. A new feed starts with the pending rows, which no feed has."""

    def __init__(self, crawl: CrawlHandle, run_row: RunRow) -> None:
        self._crawl, self._run_row, self._state = crawl, run_row, LocalState(crawl.store)
        # A crawl file is on one machine, even if each container gives that another host name.
        self._machine = "" if isinstance(crawl.store, SqliteStore) else run_row.machine

    def register_feeds(self, uris: Collection[str]) -> None:
        """Call this before the run fetches anything, so that a kill leaves the start recorded."""
        state, machine = self._state, self._machine
        pending_since = state.get_feed_state(machine)
        if pending_since is None:
            pending_since = self._find_first_killed_run()
        pending_since = pending_since or self._run_row.started_at
        state.set_feed_state(pending_since, machine)
        new_cursor = json.dumps({"current": asdict(FeedPosition(pending_since))})
        # A URI may contain a password, so only its digest is stored.
        for digest in map(compute_digest, uris):
            if state.get_feed_state(machine, digest) is None:
                state.set_feed_state(new_cursor, machine, digest)

    def open_cursor(self, uri: str) -> FeedCursor:
        return FeedCursor(self._crawl, self._machine, compute_digest(uri))

    def clear_pending_rows(self) -> None:
        """Call this when all of the run's feeds are written."""
        self._state.set_feed_state("", self._machine)

    def _find_first_killed_run(self) -> str:
        """Return the start of the killed runs directly before this one, or else its own start."""
        since, machine = self._run_row.started_at, self._run_row.machine
        runs = (run for run in self._crawl.store.iter_rows(RunRow) if run.machine == machine)
        for run in sorted(runs, key=lambda run: run.started_at, reverse=True):
            if run.started_at < since:
                if run.reason:
                    break
                since = run.started_at
        return since
