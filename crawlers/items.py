"""The Scrapy items of a crawl, and the enumerations of their fields."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

PAGE = "page"
FILE = "file"
RESOURCE_KINDS = ("image", "script", "stylesheet", "og_image", "media", "font")


class ErrorCode(StrEnum):
    """The cause of a failed fetch, as stored in `FetchedItem.error`."""

    TIMEOUT = "timeout"
    DNS = "dns"
    TLS = "tls"
    CONNECTION = "connection"
    PROTOCOL = "protocol"
    TRUNCATED = "truncated"
    DECODING = "decoding"
    TOO_LARGE = "too_large"
    BAD_REDIRECT = "bad_redirect"
    REDIRECT_LOOP = "redirect_loop"
    TOO_MANY_REDIRECTS = "too_many_redirects"
    BROWSER = "browser"
    LOGIN_REQUIRED = "login_required"
    EXCEPTION = "exception"


class FinishReason(StrEnum):
    """The reason for which a run ended."""

    COMPLETED = "completed"
    PAGE_LIMIT = "page_limit"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"
    HOST_UNAVAILABLE = "host_unavailable"
    STOPPED = "stopped"
    FAILED = "failed"


class LinkStatus(StrEnum):
    """The result of checking an external link."""

    OK = "ok"
    BROKEN = "broken"
    UNCHECKED = "unchecked"
    """The result is inconclusive, as after status 403, status 503 or a timeout."""


def get_link_status(status: int | None, error: str | None) -> LinkStatus:
    """Classify an external link by its HTTP `status` and its `error` code."""
    if status in (404, 410) or error in (ErrorCode.DNS, ErrorCode.BAD_REDIRECT):
        return LinkStatus.BROKEN
    return LinkStatus.OK if status and status < 400 else LinkStatus.UNCHECKED


def get_timestamp() -> str:
    """Return the current time in the stored format: ISO 8601 in UTC, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


@dataclass(slots=True)
class Link:
    """One reference from a page or a stylesheet. `url` is the raw text when it is malformed."""

    url: str
    fragment: str | None = None
    kind: str = PAGE
    text: str | None = None
    rel: str | None = None
    region: str | None = None
    malformed: bool = False


def serialize_links(links: list[Link]) -> list[dict[str, Any]]:
    """Convert `links` to dicts. ItemAdapter's generic conversion costs more than a fetch."""
    return [
        {
            "url": link.url,
            "fragment": link.fragment,
            "kind": link.kind,
            "text": link.text,
            "rel": link.rel,
            "region": link.region,
            "malformed": link.malformed,
        }
        for link in links
    ]


@dataclass(slots=True, kw_only=True)
class FetchedItem:
    """The fields common to every requested URL, whether or not a response arrived."""

    url: str
    kind: str = PAGE
    method: str = "GET"
    status: int | None = None
    error: str | None = None
    error_detail: str | None = None
    redirect_to: str | None = None
    redirected_from: list[str] = field(default_factory=list)
    content_type: str | None = None
    size: int | None = None
    depth: int = 0
    found_on: str | None = None
    elapsed_ms: float | None = None
    fetched_at: str = field(default_factory=get_timestamp)
    tries: int = 1
    external: bool = False
    link_status: str | None = None
    noindex: bool = False
    nofollow: bool = False
    path: str | None = None
    sha256: str | None = None
    links: list[Link] = field(default_factory=list, metadata={"serializer": serialize_links})

    @property
    def failed(self) -> bool:
        """Whether the fetch ended in an error, or in a status of 400 or above."""
        return self.error is not None or (self.status or 0) >= 400

    @property
    def outcome(self) -> str:
        """The status and the error as one line, such as `status 200, truncated`."""
        status = f"status {self.status}" if self.status else None
        # The last line of a traceback names the exception.
        detail = f" ({self.error_detail.splitlines()[-1]})" if self.error_detail else ""
        return ", ".join(filter(None, (status, self.error))) + detail


@dataclass(slots=True, kw_only=True)
class Page(FetchedItem):
    """An HTML page, or a URL linked as a page whose fetch ended in a redirect or a failure."""

    title: str | None = None
    rendered: bool = False
    js_errors: list[dict[str, Any]] = field(default_factory=list)
    failed_requests: list[dict[str, Any]] = field(default_factory=list)
    action_errors: list[dict[str, Any]] = field(default_factory=list)
    load_ms: float | None = None
    lcp_ms: float | None = None
    cls: float | None = None
    screenshots: dict[str, str] = field(default_factory=dict)
    accessibility: list[dict[str, Any]] | None = None
    in_sitemap: bool | None = None
    """This field and those below are set on reading, as their data may be stored after the page."""
    lastmod: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Resource(FetchedItem):
    """An embedded resource such as an image, or a linked file that is not HTML."""
