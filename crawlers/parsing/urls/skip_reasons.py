"""The reasons for which a URL is not fetched."""

from enum import StrEnum


class SkipReason(StrEnum):
    """A skip reason. Its value is stored, and shown by the summary and `scrapy why`."""

    MALFORMED = "malformed"
    NOT_HTTP = "not_http"
    TOO_LONG = "too_long"
    RESOURCE = "resource"
    NOT_FOLLOWED = "not_followed"
    EXCLUDED = "excluded"
    OFF_SITE = "off_site"
    OUTSIDE_PATH = "outside_path"
    NOT_INCLUDED = "not_included"
    DEPTH = "depth"
    NOFOLLOW = "nofollow"
    LOGOUT = "logout"
    UNSAFE_ACTION = "unsafe_action"
    SPIDER = "spider"
    SAME_PAGE = "same_page"
    DUPLICATE = "duplicate"
    TRAP = "trap"
    ROBOTS = "robots"
    ROBOTS_UNREACHABLE = "robots_unreachable"
    HOST_UNAVAILABLE = "host_unavailable"
    PRIVATE = "private_address"
    NOT_IN_REPLAY = "not_in_replay"
    MIDDLEWARE = "middleware"
    CLEARED = "cleared"
    PAGE_LIMIT = "page_limit"
    TIME_LIMIT = "time_limit"

    @property
    def advice(self) -> str:
        """The cause, and the option or command with which such URLs are fetched."""
        return _ADVICE[self]

    @property
    def is_learned(self) -> bool:
        """Whether the skip follows from other URLs' responses, and later ones may reverse it."""
        return self in (SkipReason.DUPLICATE, SkipReason.TRAP)

    @property
    def is_retryable(self) -> bool:
        return self in (SkipReason.ROBOTS_UNREACHABLE, SkipReason.HOST_UNAVAILABLE)


MAX_URL_LENGTH = 8000

_ADVICE = {
    SkipReason.MALFORMED: "not a valid URL",
    SkipReason.NOT_HTTP: "not http or https",
    SkipReason.TOO_LONG: f"longer than {MAX_URL_LENGTH:,} characters",
    SkipReason.RESOURCE: "an image, script or other resource; resources=all fetches them",
    SkipReason.NOT_FOLLOWED: "not followed by a plain spider, follow=false or sitemaps=only",
    SkipReason.EXCLUDED: "matches an exclude pattern; an always pattern overrides it",
    SkipReason.OFF_SITE: "on another site; see scope=domain and external=check",
    SkipReason.OUTSIDE_PATH: "outside the start URL's directory, because scope=path",
    SkipReason.NOT_INCLUDED: "matches no include pattern; add one, or an always pattern",
    SkipReason.DEPTH: "more links away from a start URL than depth allows; raise depth",
    SkipReason.NOFOLLOW: "the link or its page is marked nofollow; follow_nofollow=true follows it",
    SkipReason.LOGOUT: "it would end the login; an always pattern allows it",
    SkipReason.UNSAFE_ACTION: "it may change data on the site; an always pattern allows it",
    SkipReason.SPIDER: "rejected by the spider's should_crawl",
    SkipReason.SAME_PAGE: "a duplicate of another URL according to the spider's identity_of",
    SkipReason.DUPLICATE: "similar URLs led to nothing new; an always pattern allows it",
    SkipReason.TRAP: "in a crawler trap with no new content; an always pattern allows it",
    SkipReason.ROBOTS: "forbidden by robots.txt; robots=false ignores it",
    SkipReason.ROBOTS_UNREACHABLE: "robots.txt could not be read; see `queue retry`",
    SkipReason.HOST_UNAVAILABLE: "the host stayed unavailable; see `queue retry` and max_delay",
    SkipReason.PRIVATE: "a loopback, private or link-local address; see allow_private=true",
    SkipReason.NOT_IN_REPLAY: "the replayed crawl has no response for it; crawl without replay",
    SkipReason.MIDDLEWARE: "rejected by a downloader middleware",
    SkipReason.CLEARED: "removed by `queue clear`",
    SkipReason.PAGE_LIMIT: "still queued when max_pages was reached",
    SkipReason.TIME_LIMIT: "still queued when max_time was reached",
}
