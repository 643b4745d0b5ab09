"""For the option `replay`: responds to every request from a stored crawl."""

import asyncio
from collections.abc import Callable
from typing import Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from crawlers.addon import get_addon
from crawlers.auth.secret_store import find_passwords
from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.downloader.stored_requests import get_request_digest, index_stored_requests
from crawlers.downloader.stored_responses import DownloadLinker, build_stored_response
from crawlers.downloader.stored_sitemaps import build_stored_sitemaps
from crawlers.errors import UsageError
from crawlers.items import ErrorCode
from crawlers.parsing.urls.resolve import get_origin
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue_entry import SITEMAP, QueueEntry
from crawlers.storage.reader import AsyncRecordReader
from crawlers.storage.rows import CrawlRecord, RobotsFile
from crawlers.storage.store import CrawlStore


class ReplayMiddleware:
    """It comes last, and passes no request on to the download handler."""

    def __init__(
        self, source: CrawlStore, downloads: DownloadLinker, get_fingerprint: Callable[[str], str]
    ) -> None:
        self._source, self._reader = source, AsyncRecordReader(source)
        self._downloads, self._get_fingerprint = downloads, get_fingerprint
        self._sitemaps = SingleFlightCache[None, dict[str, bytes]](1)
        self._record_keys = SingleFlightCache[None, dict[bytes, str | None]](1)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        if not (name := addon.options.replay):
            raise NotConfigured
        if not (source := addon.repository.catalog.open(name)):
            raise UsageError(f"The crawl {name!r}, which replay names, has been deleted.")
        crawler.signals.connect(source.close, signals.spider_closed)
        files_directory = addon.repository.paths.get_files_directory(name)
        downloads = DownloadLinker(files_directory, addon.files_directory)
        return cls(source, downloads, addon.entry_factory.fingerprinter.get_fingerprint)

    async def process_request(self, request: Request) -> Response:
        context = get_context(request)
        entry = context.lease.entry if context.lease else None
        if entry and entry.kind == SITEMAP:
            return await self._replay_sitemap(request)
        if not entry and request.url == f"{get_origin(request.url)}/robots.txt":
            row = await asyncio.to_thread(self._source.get_row, RobotsFile, get_origin(request.url))
            return Response(request.url, body=row.text.encode("latin-1") if row else b"")
        record = await self._reader.get_record(entry.record_key) if entry else None
        if not record and entry and entry.request and (key := await self._find_record_key(entry)):
            record = await self._reader.get_record(key)
        if not record and request.method == "GET":
            record = await self._reader.get_record(self._get_fingerprint(request.url))
        if record:
            return await self._replay_record(request, context, record)
        if not entry and find_passwords(request):
            # A login is never stored, but its callback leads to the pages that are.
            return HtmlResponse(request.url, request=request)
        raise RequestSkipped(SkipReason.NOT_IN_REPLAY)

    async def _find_record_key(self, entry: QueueEntry) -> str | None:
        record_keys = await self._record_keys.get(
            None, lambda: asyncio.to_thread(index_stored_requests, self._source)
        )
        return record_keys.get(get_request_digest(entry))

    async def _replay_sitemap(self, request: Request) -> Response:
        bodies = await self._sitemaps.get(
            None, lambda: asyncio.to_thread(build_stored_sitemaps, self._source)
        )
        body = bodies.get(request.url, b"")
        return Response(request.url, 200 if body else 404, body=body, request=request)

    async def _replay_record(
        self, request: Request, context: RequestContext, record: CrawlRecord
    ) -> Response:
        item, body = record.item, record.body or b""
        has_file = bool(item.path) and self._downloads.get_source_path(item.path).is_file()
        if not body and item.size and not item.failed and context.should_read_body is None:
            if not has_file:
                raise RequestSkipped(SkipReason.NOT_IN_REPLAY, "its body was not stored")
            body = await asyncio.to_thread(self._downloads.get_source_path(item.path).read_bytes)
        is_kept = has_file and context.lease
        item.path = (
            await asyncio.to_thread(self._downloads.link_file, item.path) if is_kept else None
        )
        response = build_stored_response(request, record, record.headers, body)
        if item.error and not (body or item.redirect_to):
            failed_response = response if item.status else None
            raise FetchError(ErrorCode(item.error), item.error_detail or "", failed_response)
        if item.error == ErrorCode.EXCEPTION:
            # The callback raised, so the record has no links.
            context.served_body, context.render_reason = record.served_body, record.render_reason
            context.browser_fields = {"rendered": True} if record.served_body else None
        else:
            context.replayed_record = record
        return response
