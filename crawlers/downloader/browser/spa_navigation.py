"""For `render=spa`: checks that a route change gave the same page as a full load would."""

from collections import Counter

from crawlers.caching import BoundedDict
from crawlers.downloader.browser.render_job import DomSnapshot

_MAX_CONSECUTIVE_FAILURES = 5
_MAX_LINES = 100_000


class SpaNavigationValidator:
    """Compares pages by the hashes of their lines of text."""

    def __init__(self) -> None:
        self._first_urls = BoundedDict[int, str](_MAX_LINES)
        """By line, the first URL that showed it."""
        self._shared_lines: set[int] = set()
        """Lines that two URLs showed, and that therefore belong to no single route."""
        self._failure_counts: Counter[str] = Counter()

    def can_navigate(self, app_id: str) -> bool:
        return self._failure_counts[app_id] < _MAX_CONSECUTIVE_FAILURES

    def record_full_load(self, snapshot: DomSnapshot) -> None:
        for line in _hash_lines(snapshot):
            if self._record_line(line, snapshot.url) != snapshot.url:
                self._shared_lines.add(line)

    def validate_navigation(self, app_id: str, before: DomSnapshot, after: DomSnapshot) -> bool:
        """Return False if the app did not react, or may still show part of the previous route."""
        if after.text == before.text:
            self._failure_counts[app_id] += 1
            return False
        self._failure_counts[app_id] = 0
        stale_lines = (_hash_lines(before) & _hash_lines(after)) - self._shared_lines
        for line in stale_lines:
            # If the full load that follows shows the line too, it is shared.
            self._record_line(line, before.url)
        return not stale_lines and not after.is_loading

    def _record_line(self, line: int, url: str) -> str:
        return self._first_urls.get(line) or self._first_urls.put(line, url)


def _hash_lines(snapshot: DomSnapshot) -> set[int]:
    lines = filter(None, map(str.strip, snapshot.text.splitlines()))
    return {*map(hash, lines), *map(hash, snapshot.identifying_elements)}
