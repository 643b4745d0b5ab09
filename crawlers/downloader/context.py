"""All that this project's components attach to a request, as one typed value in its `meta`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scrapy import Request

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse

    from crawlers.downloader.cancellation import CancellationToken
    from crawlers.downloader.sinks import BodySink
    from crawlers.frontier.lease import Lease
    from crawlers.parsing.html import HtmlDocument
    from crawlers.storage.rows import CrawlRecord

CONTEXT_KEY = "crawlers.context"


@dataclass(slots=True, eq=False)
class RequestContext:
    """Copies of a request share its context, so credentials are cleared after each attempt."""

    lease: Lease | None = None
    """None for a subrequest, such as one for robots.txt, a login or the browser."""
    found_on: str | None = None
    """A URL that was fetched before, and that led to this request."""

    # Download options
    is_external: bool = False
    """The host is only checked, not crawled."""
    is_probe: bool = False
    """The request tests whether its host is available."""
    crawl_delay: float = 0
    should_read_body: Callable[[str], bool] | None = None
    """Takes the media type. If it is None, every body is read."""
    max_read_size: int | None = None
    """Read this many bytes of the body, and ignore the rest."""
    open_sink: Callable[[str, str | None], BodySink | None] | None = None
    """Takes the media type and the suggested file name."""
    cancellation: CancellationToken | None = None
    """Set if the browser made the request."""
    websocket_protocols: Sequence[str] | None = None
    """If it is set, a WebSocket is opened."""
    may_render: bool = False
    """Render this subrequest if a leased request would be rendered."""
    is_dry_run_page: bool = False
    """A page that a command such as `scrapy fetch` requests. It has no lease, but may log in."""
    is_unconditional: bool = False
    """Send no validators of an earlier crawl."""

    # Authentication
    is_anonymous: bool = False
    """Add no credentials."""
    browser_cookies: str | None = None
    """The Cookie header that the browser would send."""
    secret_headers: dict[str, str] | None = None
    secret_query: str = ""
    secret_tags: dict[str, str] | None = None
    """By label, the secrets that `SecretStore` must inject."""
    has_restored_secrets: bool = False
    login_generation: int | None = None
    """How often the run had logged in when the request was sent."""

    # Results
    outage_count: int = 0
    host_slot: tuple[str, float] | None = None
    """The host and the send time, while the throttle counts the request as in flight."""
    elapsed_seconds: float = 0
    body_size: int | None = None
    """The size of a body that is not in the response, if it is known."""
    has_body_size: bool = False
    """`body_size` was set, so it applies even if it is None."""
    content_encoding: str | None = None
    """The Content-Encoding header, which a response loses when its body is decoded."""
    sink: BodySink | None = None
    """It has the whole body. The component that set `open_sink` closes it."""
    websocket: ClientWebSocketResponse | None = None
    parsed_body: tuple[bytes, HtmlDocument] | None = None
    previous_record: CrawlRecord | None = None
    """The earlier crawl's record, whose validators were sent."""
    unchanged_record: CrawlRecord | None = None
    """The earlier crawl's record, from which the response was built after a 304."""
    replayed_record: CrawlRecord | None = None
    """For `replay`: the stored record from which the response was built."""
    can_reuse_extraction: bool = False
    """Parsing the body of `unchanged_record` again would give what that record has."""
    script_group: str | None = None
    render_reason: str | None = None
    served_body: bytes | None = None
    """Set if the body of the response is a rendered DOM."""
    browser_fields: dict[str, Any] | None = None
    """Values for the fields of the page. `links` are added to those of its DOM."""
    has_browser_login: bool = False
    """A page action logged in while this page was rendered."""

    def set_body_size(self, size: int | None) -> None:
        self.body_size, self.has_body_size = size, True


def get_context(request: Request) -> RequestContext:
    """Return the context of `request`, and attach an empty one if it has none."""
    context: RequestContext | None = request.meta.get(CONTEXT_KEY)
    if context is None:
        context = request.meta[CONTEXT_KEY] = RequestContext()
    return context
