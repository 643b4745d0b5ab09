"""Builds the one record of a fetched URL."""

import re
from dataclasses import replace
from functools import lru_cache
from string import punctuation
from typing import TYPE_CHECKING
from urllib.parse import quote

from scrapy import Request
from scrapy.http import HtmlResponse, Response, TextResponse

from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError
from crawlers.downloader.redirect_policy import RedirectPolicy
from crawlers.downloader.responses import REDIRECT_STATUSES, get_markup, get_response_media_type
from crawlers.downloader.sinks import DownloadSink
from crawlers.frontier.lease import build_empty_record
from crawlers.frontier.redaction import redact_record
from crawlers.items import FILE, PAGE, ErrorCode, Page, Resource, get_link_status
from crawlers.parsing.css import read_css
from crawlers.parsing.feeds import read_feed
from crawlers.parsing.html import HtmlDocument, parse_refresh_header, read_html
from crawlers.parsing.limits import MAX_LINKS
from crawlers.parsing.link_relations import read_link_headers
from crawlers.parsing.media_types import SVG, get_media_type
from crawlers.parsing.robots import parse_directives
from crawlers.parsing.urls.resolve import resolve_url, split_fragment, strip_userinfo
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord

if TYPE_CHECKING:
    from crawlers.auth.redaction import SecretRedactor

_EXTRACTED_FIELDS = ("links", "title", "redirect_to", "noindex", "nofollow", "js_errors")
_DISCOVERY_FIELDS = ("url", "redirected_from", "depth", "found_on", "fetched_at")
_TEXT_MEDIA_TYPE = re.compile(r"text/.*|.*[/+](xml|json|javascript)|")
_COOKIE_VALUE = re.compile(r"^([^=;]*=)?[^;]*")


@lru_cache(maxsize=256)
def is_text(media_type: str) -> bool:
    """Return whether bodies of `media_type` are stored. One without a type may be HTML."""
    return _TEXT_MEDIA_TYPE.fullmatch(media_type) is not None


def get_redirect_target(response: Response) -> str | None:
    """Return the absolute URL, or None for another status or a missing or malformed Location."""
    location = _get_location(response) if response.status in REDIRECT_STATUSES else None
    target = resolve_url(response.url, location) if location else None
    return target and strip_userinfo(split_fragment(target)[0])


def parse_document(response: Response, request: Request, *, scripts: bool = False) -> HtmlDocument:
    """Return the parsed body of `response`, which is cached in the context of `request`."""
    context = get_context(request)
    if context.parsed_body is None or context.parsed_body[0] is not response.body:
        markup = get_markup(response, get_response_media_type(response)) or ""
        encoding = getattr(response, "encoding", "utf-8")
        document = read_html(markup, response.url, encoding, scripts=scripts)
        context.parsed_body = response.body, document
    return context.parsed_body[1]


class RecordBuilder:
    """Builds redacted records. `agent_tokens` select the robots directives that apply."""

    def __init__(
        self,
        agent_tokens: frozenset[str],
        redactor: SecretRedactor,
        redirect_policy: RedirectPolicy,
    ) -> None:
        self._redirect_policy = redirect_policy
        self._agent_tokens, self._redactor = agent_tokens, redactor

    def build_from_response(
        self, entry: QueueEntry, request: Request, response: Response
    ) -> CrawlRecord:
        context = get_context(request)
        if (replayed := context.replayed_record) and response.body == (replayed.body or b""):
            return _copy_record(entry, replayed)
        record = _build_record(entry, request, context, response)
        item, previous = record.item, context.unchanged_record
        _set_body(record, context, response)
        directives = [value for name, value in record.headers if name.lower() == "x-robots-tag"]
        if response.status in REDIRECT_STATUSES:
            _set_redirect_target(item, response)
        elif previous and record.unchanged_since and context.can_reuse_extraction:
            directives = []
            for name in _EXTRACTED_FIELDS:
                if hasattr(item, name) and hasattr(previous.item, name):
                    setattr(item, name, getattr(previous.item, name))
        elif not entry.external and response.status < 400:
            directives += self._extract_fields(entry, item, request, response)
            if header_links := read_link_headers(record.headers, response.url):
                item.links = item.links + header_links
        record.script_group, record.render_reason = context.script_group, context.render_reason
        record.served_body = context.served_body
        if context.browser_fields:
            for name, value in context.browser_fields.items():
                setattr(item, name, item.links + value if name == "links" else value)
        if directives:
            rules = parse_directives(directives, self._agent_tokens)
            item.noindex, item.nofollow = "noindex" in rules, "nofollow" in rules
        if len(item.links) > MAX_LINKS:
            item.links, item.error = item.links[:MAX_LINKS], ErrorCode.TOO_LARGE
            item.error_detail = f"only its first {MAX_LINKS:,} links were extracted"
        if item.redirect_to:
            self._redirect_policy.check_redirect(item, response, entry.hop_count)
        if self._redactor and record.body and isinstance(response, TextResponse):
            return self._finalize_record(record, response.encoding)
        return self._finalize_record(record)

    def build_from_failure(
        self, entry: QueueEntry, request: Request, error: BaseException
    ) -> CrawlRecord:
        context = get_context(request)
        record = _build_record(entry, request, context, getattr(error, "response", None))
        item = record.item
        item.size = context.body_size
        if isinstance(error, FetchError):
            item.error, item.error_detail = error.code, str(error)
        else:
            item.error, item.error_detail = ErrorCode.EXCEPTION, repr(error)
        return self._finalize_record(record)

    def _extract_fields(
        self, entry: QueueEntry, item: Page | Resource, request: Request, response: Response
    ) -> list[str]:
        """Fill in `item` from the body, and return the content of its robots meta tags."""
        if isinstance(response, HtmlResponse):
            document, tokens = parse_document(response, request), self._agent_tokens
            item.links, item.redirect_to = document.links, document.refresh_to
            if entry.depth == 0:
                # Other pages often name a feed of their own, which would double the requests.
                item.links = item.links + document.feed_links
            if not item.redirect_to and (header := response.headers.get(b"Refresh")):
                item.redirect_to = parse_refresh_header(header, response.url)
            item.redirect_to = self._redirect_policy.select_refresh_target(
                request, response, item.redirect_to
            )
            if isinstance(item, Page):
                item.title = document.title
            return [value for name, value in document.metas if name == "robots" or name in tokens]
        if item.content_type == "text/css" and isinstance(response, TextResponse):
            item.links = read_css(response.text, response.url)
        elif item.content_type == SVG:
            item.links = parse_document(response, request).links
        elif isinstance(response, TextResponse) and entry.kind == PAGE and not entry.start:
            # A start URL that is a feed is read as a sitemap.
            item.links = read_feed(response.body, response.url)
        return []

    def _finalize_record(self, record: CrawlRecord, encoding: str = "latin-1") -> CrawlRecord:
        item = record.item
        if item.external:
            item.link_status = get_link_status(item.status, item.error)
        if self._redactor:
            redact_record(record, self._redactor, encoding)
        return record


def _build_record(
    entry: QueueEntry, request: Request, context: RequestContext, response: Response | None
) -> CrawlRecord:
    """Return a record with the fields that do not depend on the body."""
    if response is None:
        record = build_empty_record(entry)
    else:
        headers, media_type = _read_headers(response)
        is_file = (
            entry.kind == PAGE
            and response.status < 300
            and not ("html" in media_type or isinstance(response, HtmlResponse))
            and (media_type or response.body or context.sink)
        )
        record = build_empty_record(replace(entry, kind=FILE) if is_file else entry)
        if context.content_encoding and b"Content-Encoding" not in response.headers:
            headers.append(("Content-Encoding", context.content_encoding))
        record.headers = headers
        record.item.status, record.item.content_type = response.status, media_type or None
    record.item.method = request.method
    if context.elapsed_seconds:
        record.item.elapsed_ms = round(context.elapsed_seconds * 1000, 1)
    return record


def _copy_record(entry: QueueEntry, stored: CrawlRecord) -> CrawlRecord:
    """Return `stored` with the fields that depend on how `entry` was found."""
    empty = build_empty_record(entry)
    for name in _DISCOVERY_FIELDS:
        setattr(stored.item, name, getattr(empty.item, name))
    return replace(stored, key=empty.key, entry=empty.entry, unchanged_since=None)


def _read_headers(response: Response) -> tuple[list[tuple[str, str]], str]:
    """Return the headers without cookie values and passwords, and the media type."""
    headers, media_type = [], ""
    # `Headers.items` would look up each name again.
    for raw_name, raw_values in dict.items(response.headers):
        name = raw_name.decode(errors="replace")
        lower_name = name.lower()
        for raw_value in raw_values:
            value = raw_value.decode(errors="replace")
            if lower_name == "content-type":
                media_type = get_media_type(value) or media_type
            elif lower_name == "set-cookie":
                value = _COOKIE_VALUE.sub(r"\1", value, 1)
            elif lower_name in ("location", "refresh"):
                value = strip_userinfo(value)
            headers.append((name, value))
    return headers, media_type


def _set_body(record: CrawlRecord, context: RequestContext, response: Response) -> None:
    """Set the body, its size and its file, and whether it equals that of the previous crawl."""
    item, previous, body = record.item, context.unchanged_record, response.body
    record.body = (is_text(item.content_type or "") and body) or None
    item.size = context.body_size if context.has_body_size else len(body)
    if isinstance(context.sink, DownloadSink):
        item.path, item.sha256 = str(context.sink.path), context.sink.sha256.hexdigest()
    if previous and body == (previous.body or b"") and "playwright" not in response.flags:
        record.unchanged_since = previous.unchanged_since or previous.item.fetched_at
        item.path, item.sha256 = previous.item.path, previous.item.path and previous.item.sha256
    elif previous:
        item.size = len(body)


def _get_location(response: Response) -> str:
    # Browsers percent-encode the raw bytes, whatever their encoding.
    return quote(response.headers.get("Location") or b"", safe=punctuation + " ")


def _set_redirect_target(item: Page | Resource, response: Response) -> None:
    item.redirect_to = get_redirect_target(response)
    if item.redirect_to is None:
        item.error = ErrorCode.BAD_REDIRECT
        item.error_detail = f"Location is {strip_userinfo(_get_location(response)) or 'missing'}"
