"""For the option `since`: sends conditional requests, and turns a 304 into the stored response."""

import asyncio
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.auth.redaction import REDACTED
from crawlers.downloader.context import get_context
from crawlers.downloader.stored_responses import DownloadLinker, build_stored_response
from crawlers.errors import BackendUnavailableError
from crawlers.items import PAGE
from crawlers.parsing.link_relations import read_link_headers
from crawlers.parsing.media_types import is_unreliable, list_file_types
from crawlers.storage.queue_entry import SITEMAP, QueueEntry
from crawlers.storage.reader import AsyncRecordReader
from crawlers.storage.rows import MAY_NEED_BROWSER, NEEDS_BROWSER, CrawlRecord
from crawlers.storage.store import CrawlStore

_CONDITIONS_BY_VALIDATOR = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_ETAG_CODING_SUFFIX = re.compile(r'(?:--?|;)(?:gzip|br|zstd|deflate)"$')
_EXTRACTION_OPTIONS = ("render", "user_agent")
"""If these differ between two crawls, one body may give different records."""


class RecrawlMiddleware:
    """Sends the validators of the previous crawl's record, if that record can be reused."""

    def __init__(
        self,
        previous_store: CrawlStore,
        downloads: DownloadLinker,
        download_globs: Sequence[str],
        *,
        can_reuse_extraction: bool,
    ) -> None:
        self._previous_store, self._reader = previous_store, AsyncRecordReader(previous_store)
        self._downloads = downloads
        self._download_globs, self._can_reuse_extraction = download_globs, can_reuse_extraction

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not (previous_store := addon.repository.open_previous_store(addon.crawl.store)):
            raise NotConfigured
        previous_options, options = previous_store.get_info().options, addon.crawl_info.options
        middleware = cls(
            previous_store,
            DownloadLinker(
                addon.repository.paths.get_files_directory(options["since"]), addon.files_directory
            ),
            addon.options.download,
            can_reuse_extraction=all(
                previous_options.get(name) == options.get(name) for name in _EXTRACTION_OPTIONS
            ),
        )
        crawler.signals.connect(middleware.close, signals.spider_closed)
        return middleware

    async def process_request(self, request: Request) -> None:
        context = get_context(request)
        entry = context.lease.entry if context.lease else None
        if not entry or entry.external or entry.kind == SITEMAP or context.is_unconditional:
            return
        has_condition = any(name in request.headers for name in _CONDITIONS_BY_VALIDATOR.values())
        if request.method != "GET" or has_condition:
            return
        try:
            previous = await self._reader.get_record(entry.record_key)
        except BackendUnavailableError:
            return
        if previous and self._is_reusable(previous, entry, request):
            for validator, condition in _CONDITIONS_BY_VALIDATOR.items():
                if value := previous.get_header(validator):
                    value = _list_etags(value) if validator == "etag" else value
                    request.headers[condition] = value.encode(errors="replace")
                    context.previous_record = previous

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        context = get_context(request)
        previous, context.previous_record = context.previous_record, None
        if not previous:
            return response
        for condition in _CONDITIONS_BY_VALIDATOR.values():
            request.headers.pop(condition, None)
        if response.status != 304:
            return response
        item, headers = previous.item, response.headers.to_tuple_list()
        if _get_directives(headers, item.url) != _get_directives(previous.headers, item.url):
            # A 304 need not repeat such a header, so only the full response shows a change.
            context.is_unconditional = True
            return request.replace()
        is_download = self._is_download(previous)
        item.path = (
            await asyncio.to_thread(self._downloads.link_file, item.path) if is_download else None
        )
        context.unchanged_record = previous
        context.set_body_size(item.size)
        is_checked = previous.script_group not in (NEEDS_BROWSER, MAY_NEED_BROWSER)
        context.can_reuse_extraction = self._can_reuse_extraction and is_checked
        return _build_updated_response(request, previous, headers)

    def close(self) -> None:
        self._previous_store.close()

    def _is_reusable(self, previous: CrawlRecord, entry: QueueEntry, request: Request) -> bool:
        item = previous.item
        if item.status != 200 or item.error or item.external or item.url != request.url:
            return False
        if REDACTED.encode() in (previous.body or b""):
            # The links of a redacted body cannot be followed.
            return False
        # A rendered page may have changed although its HTML has not.
        if getattr(item, "rendered", False) or (entry.start and item.kind != PAGE):
            return False
        if self._is_download(previous):
            if not self._downloads.get_source_path(item.path).is_file():
                return False
        elif self._download_globs and (
            item.path or (not previous.body and is_unreliable(item.content_type or ""))
        ):
            # Only the first bytes of the body show whether it must be saved.
            return False
        should_read_body = get_context(request).should_read_body
        needs_body = should_read_body is None or should_read_body(item.content_type or "")
        return not needs_body or bool(previous.body) or item.size == 0

    def _is_download(self, record: CrawlRecord) -> bool:
        return any(
            fnmatchcase(media_type, glob)
            for glob in self._download_globs
            for media_type in list_file_types(
                record.item.content_type or "", record.item.path or ""
            )
        )


def _list_etags(etag: str) -> str:
    """Return the If-None-Match value for `etag`.

    Apache appends the content coding to the ETag that it sends, but compares with the original.
    """
    original = _ETAG_CODING_SUFFIX.sub('"', etag)
    return etag if original == etag else f"{etag}, {original}"


def _build_updated_response(
    request: Request, record: CrawlRecord, headers_of_304: list[tuple[str, str]]
) -> Response:
    """Return the response of `record`, with its headers updated from the 304."""
    new_headers = [
        header
        for header in headers_of_304
        if not header[0].lower().startswith(("content-", "transfer-"))
    ]
    new_names = {name.lower() for name, _ in new_headers}
    kept_headers = [header for header in record.headers if header[0].lower() not in new_names]
    return build_stored_response(request, record, kept_headers + new_headers, record.body or b"")


def _get_directives(headers: list[tuple[str, str]], url: str) -> set[object]:
    """Return the values of the headers that affect a page's record or its analysis."""
    links = read_link_headers(headers, url)
    return {
        *(value for name, value in headers if name.lower() in ("x-robots-tag", "refresh")),
        *((link.url, link.rel, link.text) for link in links if link.kind == PAGE),
    }
