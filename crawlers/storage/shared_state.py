"""What all workers of a crawl must know. The queue distributes it, and each store keeps a copy."""

import json
from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Self

from crawlers.items import get_timestamp
from crawlers.parsing.urls.scope import CrawlScope
from crawlers.storage.queue import END_REASON_KEY, EPOCH_KEY, UNREPLICATED_PREFIX
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import StateRow
from crawlers.storage.store import CrawlStore

# These keys and prefixes are part of the stored format.
_SITE_ROOT = "site:"
_START_REDIRECT = "landing:"
_START_REACHED = "reached"
_RANGE_PROGRESS = "counted:"
_PRIVATE = "private"
_CLOSED_PATTERN = "closed_pattern:"
_USED_PATTERN = "used_pattern:"
_UNSAFE_LINK = "unsafe:"
_BROWSER_ERROR = "no_browser"
_RENDERED_GROUP = "render:"
_TESTED_PATHS = "tested_paths:"
_APP_URL = "app:"
_SCRIPT_DEPENDENCIES = "inputs:"
_FORM_LOGIN = "form_login"
_BROWSER_LOGIN = "login_url"
_LOGIN_PROBE = "login_probe:"
_SECRET_SOURCE = "secret_from:"
_COOKIE_SOURCE = "cookies_from:"
_EXPECTED, _MET = "expected:", "met:"
_QUEUE_READY = UNREPLICATED_PREFIX + "ready"
_STOP_REQUEST = UNREPLICATED_PREFIX + "stop"
_UNAVAILABLE_HOST = UNREPLICATED_PREFIX + "unavailable"

_MAX_VALUES_FOR_SECRET_SOURCES = 10_000


class Expectation(StrEnum):
    """What a scraper declares, and should meet at least once in a crawl."""

    FIELD = "field"
    """An item field has a value."""
    ROUTE = "route"
    """A route matches a page."""
    TABLE = "table"
    """An `[items]` table gives an item."""


class SharedState:
    """One worker's copy of the shared state.

    A change takes effect here at once, and reaches the other workers when `take_changes` has
    passed it to a commit.
    """

    def __init__(self, scope: CrawlScope | None = None) -> None:
        self.scope = scope or CrawlScope("host")
        self.scope_version = 0
        """Incremented whenever a root is added to `scope` or removed from it."""
        self.rendered_groups: set[str] = set()
        """The script groups whose pages must be rendered."""
        self.closed_patterns: dict[str, str] = {}
        """By the key of each URL pattern that leads to nothing new, what its samples had."""
        self.cookie_sources: dict[str, dict[str, str]] = {}
        """By origin and cookie name, the URL that first set the cookie, in the original order."""
        self._values: dict[str, str] = {}
        self._changes: dict[str, str] = {}

    @classmethod
    def from_store(cls, store: CrawlStore) -> Self:
        state = cls()
        state.apply_values(read_shared_values(store))
        return state

    def apply_values(self, values: Mapping[str, str]) -> None:
        """Apply what the queue returned, except where an uncommitted change is newer."""
        for key in sorted(values.keys() - self._changes.keys()):
            self._apply_value(key, values[key])

    def take_changes(self) -> dict[str, str]:
        changes, self._changes = self._changes, {}
        return changes

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    # Scope and start URLs

    def get_root_source(self, root: str) -> str | None:
        """Return the start URL that added `root`: `*` for several, or "" if it was removed."""
        return self._values.get(_SITE_ROOT + root)

    def set_root_source(self, root: str, source: str) -> None:
        self._set_value(_SITE_ROOT + root, source)

    def add_start_redirect(self, start_url: str, target_url: str) -> None:
        self._set_value(_START_REDIRECT + start_url, target_url)

    def iter_start_redirects(self) -> Iterator[tuple[str, str]]:
        """Yield each start URL that redirects to another origin, with its target."""
        return self._iter_values(_START_REDIRECT)

    @property
    def is_start_reached(self) -> bool:
        """Whether any start URL was crawled."""
        return _START_REACHED in self._values

    def mark_start_reached(self, url: str) -> None:
        self._set_default(_START_REACHED, url)

    def get_range_progress(self, url_range: str) -> int:
        """Return how many URLs of a numbered start URL have been enqueued."""
        return int(self._values.get(_RANGE_PROGRESS + url_range, 0))

    def set_range_progress(self, url_range: str, url_count: int) -> None:
        self._set_value(_RANGE_PROGRESS + url_range, str(url_count))

    @property
    def has_private_start(self) -> bool:
        """Whether a start URL has a private address."""
        return _PRIVATE in self._values

    def mark_private_start(self) -> None:
        self._set_default(_PRIVATE, "yes")

    # Links

    def close_pattern(self, key: str, cause: str) -> None:
        """`key` is the pattern's glob, and optionally a space and qualifiers."""
        self._set_value(_CLOSED_PATTERN + key, cause)

    def reopen_pattern(self, key: str) -> None:
        self._set_value(_CLOSED_PATTERN + key, "")

    def mark_pattern_used(self, key: str) -> None:
        self._set_default(_USED_PATTERN + key, "yes")

    def iter_used_patterns(self) -> Iterator[tuple[str, str]]:
        """Yield the glob and the cause of each closed pattern for which a URL was skipped."""
        for key, cause in self.closed_patterns.items():
            if _USED_PATTERN + key in self._values:
                yield key.partition(" ")[0], cause

    def add_expectation(self, kind: Expectation, name: str) -> None:
        self._set_default(f"{_EXPECTED}{kind} {name}", "1")

    def meet_expectation(self, kind: Expectation, name: str) -> None:
        self._set_default(f"{_MET}{kind} {name}", "1")

    def list_unmet_expectations(self, kind: Expectation) -> list[str]:
        names = (name for name, _ in self._iter_values(f"{_EXPECTED}{kind} "))
        return sorted(name for name in names if f"{_MET}{kind} {name}" not in self._values)

    def get_unsafe_link(self, digest: str) -> tuple[str, str] | None:
        """Return the skip reason and the rule of a link whose markup shows a change of state."""
        reason, _, rule = self._values.get(_UNSAFE_LINK + digest, "").partition(" ")
        return (reason, rule) if reason else None

    def add_unsafe_link(self, digest: str, reason: str, rule: str) -> None:
        self._set_default(_UNSAFE_LINK + digest, f"{reason} {rule}")

    # Rendering

    def get_browser_error(self) -> str | None:
        """Return why pages could not be rendered."""
        return self._values.get(_BROWSER_ERROR)

    def add_browser_error(self, message: str) -> None:
        self._set_default(_BROWSER_ERROR, message)

    def add_rendered_group(self, group: str, sample_url: str) -> None:
        self._set_value(_RENDERED_GROUP + group, sample_url)

    def remove_rendered_group(self, group: str) -> None:
        self._set_value(_RENDERED_GROUP + group, "")

    def was_group_rendered(self, group: str) -> bool:
        return _RENDERED_GROUP + group in self._values

    def get_tested_paths(self, code_digest: str) -> list[str] | None:
        """Return the paths that the scripts name, or None if they do not depend on the URL."""
        stored = self._values.get(_TESTED_PATHS + code_digest)
        return json.loads(stored) if stored else None

    def add_tested_paths(self, code_digest: str, paths: list[str]) -> None:
        self._set_default(_TESTED_PATHS + code_digest, json.dumps(paths))

    def get_app_url(self, origin: str) -> str | None:
        """Return the URL at which `origin` serves its single-page app."""
        return self._values.get(_APP_URL + origin)

    def add_app_url(self, origin: str, url: str) -> None:
        self._set_default(_APP_URL + origin, url)

    def get_script_dependencies(self, code_digest: str) -> dict[str, str] | None:
        """Return, by URL, the versions of what the scripts with `code_digest` loaded."""
        stored = self._values.get(_SCRIPT_DEPENDENCIES + code_digest)
        return json.loads(stored) if stored else None

    def set_script_dependencies(self, code_digest: str, versions: dict[str, str]) -> None:
        self._set_value(_SCRIPT_DEPENDENCIES + code_digest, json.dumps(versions))

    # Authentication

    @property
    def has_form_login(self) -> bool:
        return _FORM_LOGIN in self._values

    def get_form_login_entry(self) -> QueueEntry | None:
        """Return the entry whose callback submits the login form."""
        return self._get_entry(_FORM_LOGIN)

    def add_form_login_entry(self, entry: QueueEntry) -> None:
        self._set_default(_FORM_LOGIN, json.dumps(entry.to_dict()))

    def get_browser_login_url(self) -> str | None:
        """Return the page on which a page action logged in."""
        return self._values.get(_BROWSER_LOGIN)

    def add_browser_login_url(self, url: str) -> None:
        self._set_default(_BROWSER_LOGIN, url)

    def list_login_probe_urls(self) -> list[str]:
        """Return one page of each section that was accessible with the credentials."""
        return [url for _, url in self._iter_values(_LOGIN_PROBE)]

    def set_login_probe_url(self, section: str, url: str) -> None:
        self._set_value(_LOGIN_PROBE + section, url)

    def get_secret_source(self, label: str, tag: str) -> QueueEntry | None:
        """Return the entry whose callback first yielded the secret with `label` and `tag`."""
        return self._get_entry(f"{_SECRET_SOURCE}{label} {tag}")

    def add_secret_source(self, label: str, tag: str, entry: QueueEntry) -> None:
        key = f"{_SECRET_SOURCE}{label} {tag}"
        if key not in self._values and len(self._values) < _MAX_VALUES_FOR_SECRET_SOURCES:
            self._set_value(key, json.dumps(entry.to_dict()))

    def add_cookie_source(self, origin: str, name: str, url: str) -> None:
        index = len(self.cookie_sources.get(origin, ()))
        self._set_value(f"{_COOKIE_SOURCE}{origin} {index:02} {name}", url)

    # The queue itself. Stores do not keep these values.

    @property
    def queue_epoch(self) -> str:
        """A token that is new with each empty queue."""
        return self._values.get(EPOCH_KEY, "")

    @property
    def end_reason(self) -> str | None:
        return self._values.get(END_REASON_KEY)

    @property
    def is_queue_ready(self) -> bool:
        """Whether the queue has been built from a store that has the start URLs."""
        return _QUEUE_READY in self._values

    def mark_queue_ready(self) -> None:
        self._set_value(_QUEUE_READY, get_timestamp())

    @property
    def stop_request(self) -> str | None:
        """A token whose every change tells the running workers to stop."""
        return self._values.get(_STOP_REQUEST)

    def request_stop(self) -> None:
        self._set_value(_STOP_REQUEST, get_timestamp())

    @property
    def unavailable_host_report(self) -> tuple[str, str]:
        """A timestamp and a cause. Every change tells the running workers to pause."""
        timestamp, _, cause = self._values.get(_UNAVAILABLE_HOST, "").partition(" ")
        return timestamp, cause

    def report_unavailable_host(self, cause: str) -> None:
        self._set_value(_UNAVAILABLE_HOST, f"{get_timestamp()} {cause}")

    def _get_entry(self, key: str) -> QueueEntry | None:
        stored = self._values.get(key)
        return QueueEntry.from_dict(json.loads(stored)) if stored else None

    def _iter_values(self, prefix: str) -> Iterator[tuple[str, str]]:
        for key, value in self._values.items():
            if key.startswith(prefix):
                yield key.removeprefix(prefix), value

    def _set_default(self, key: str, value: str) -> None:
        if key not in self._values:
            self._set_value(key, value)

    def _set_value(self, key: str, value: str) -> None:
        if self._values.get(key) != value:
            self._changes[key] = value
            self._apply_value(key, value)

    def _apply_value(self, key: str, value: str) -> None:
        if key.startswith(_SITE_ROOT) and bool(value) != bool(self._values.get(key)):
            (self.scope.add_root if value else self.scope.remove_root)(key.removeprefix(_SITE_ROOT))
            self.scope_version += 1
        elif key.startswith(_RENDERED_GROUP):
            groups = self.rendered_groups
            (groups.add if value else groups.discard)(key.removeprefix(_RENDERED_GROUP))
        elif key.startswith(_CLOSED_PATTERN):
            self.closed_patterns[pattern_key := key.removeprefix(_CLOSED_PATTERN)] = value
            if not value:
                del self.closed_patterns[pattern_key]
        elif key.startswith(_COOKIE_SOURCE):
            # Version 0.1 stored the origin alone, without an index and a name.
            origin, _, rest = key.removeprefix(_COOKIE_SOURCE).partition(" ")
            self.cookie_sources.setdefault(origin, {}).setdefault(rest.partition(" ")[2], value)
        self._values[key] = value


def find_reopened_globs(changes: Mapping[str, str]) -> set[str]:
    """Return the globs of the URL patterns that `changes` reopen."""
    keys = (key for key, value in changes.items() if key.startswith(_CLOSED_PATTERN) and not value)
    return {key.removeprefix(_CLOSED_PATTERN).partition(" ")[0] for key in keys}


def read_shared_values(store: CrawlStore) -> dict[str, str]:
    rows = store.iter_rows(StateRow)
    return {row.key: row.value for row in rows if not row.key.startswith(UNREPLICATED_PREFIX)}
