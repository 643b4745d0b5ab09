"""A queued URL. It is stored as JSON, and becomes a Scrapy request only when it is leased."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from crawlers.items import PAGE
from crawlers.parsing.urls.resolve import get_host

SITEMAP = "sitemap"
"""The `kind` of a sitemap's entry."""
CRASHES_BEFORE_ISOLATION, MAX_CRASHES = 2, 4
"""The values of `crash_count` from which an entry is fetched alone, and is recorded as failed."""

_STORED_NAMES = {
    "hop_count": "hops",
    "record_key_override": "stored_as",
}
_ATTRIBUTE_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}


@dataclass(slots=True)
class QueueEntry:
    """One unit of work. `key` is unique in the queue, and is usually the URL's fingerprint."""

    key: str
    url: str
    kind: str = PAGE
    depth: int = 0
    found_on: str | None = None
    rank: int = 0
    """Lower ranks are leased first, and equal ranks in insertion order."""
    external: bool = False
    """The URL is on another site, so it is checked and its links are not extracted."""
    hop_count: int = 0
    """The number of redirects, and for a sitemap also of indexes, that led to the URL."""
    redirected_from: list[str] = field(default_factory=list)
    start: str | None = None
    """The start URL that this is, or that redirected to it."""
    tries: int = 0
    staleness: int = 0
    """For trap detection: the number of consecutive ancestors that had no new content."""
    request: dict[str, Any] | None = None
    """The serialized request without its URL, if a spider yielded it."""
    record_key_override: str | None = None
    is_last_try: bool = False
    """The entry has used its retries, and its next failure is recorded."""
    outage_count: int = 0
    """The number of its requests that failed because the host was unavailable."""
    crash_count: int = 0
    """The number of workers that died with its lease. The Redis queue requires it to be last."""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        fields = {_ATTRIBUTE_NAMES.get(name, name): value for name, value in stored.items()}
        fields.pop("forebears", None)  # Only format 1 has it.
        return cls(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form, which omits the fields that are empty or 0."""
        return {
            _STORED_NAMES.get(name, name): value
            for name in self.__dataclass_fields__
            if (value := getattr(self, name))
        }

    @property
    def record_key(self) -> str:
        return self.record_key_override or self.key

    @property
    def host(self) -> str:
        return get_host(self.url)

    @property
    def is_page(self) -> bool:
        """Whether the entry counts towards the page limits."""
        return self.kind == PAGE and not self.external
