"""Builds the request for a lease, and handles its failure."""

import re
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.exceptions import IgnoreRequest, StopDownload
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlers.downloader.context import CONTEXT_KEY, RequestContext, get_context
from crawlers.downloader.failures import RequestRescheduled, RequestSkipped
from crawlers.downloader.record_builder import RecordBuilder, is_text
from crawlers.downloader.sinks import DOWNLOADS_DIRECTORY, BodySink, DownloadSink, build_file_name
from crawlers.errors import CrawlError
from crawlers.frontier.entries import build_final_skip
from crawlers.frontier.hooks import CrawlHooks
from crawlers.frontier.lease import Lease
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.serialization import deserialize_request, get_callbacks
from crawlers.options import CrawlOptions
from crawlers.parsing.sitemap_source import MAX_SITEMAP_SIZE
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.queue_entry import SITEMAP, QueueEntry

if TYPE_CHECKING:
    from crawlers.callbacks.runner import CallbackRunner

_SITEMAP_MEDIA_TYPE = re.compile(r"(text|application)/((rss\+|atom\+)?xml|(x-)?gzip|plain)")
_SITEMAP_URL = re.compile(r"sitemap|\.xml(\.gz)?$", re.I)


class RequestFactory:
    """Each request gets a `RequestContext`, and an errback that puts the failure in its lease."""

    def __init__(
        self,
        options: CrawlOptions,
        hooks: CrawlHooks,
        run: RunController,
        record_builder: RecordBuilder,
        callback_runner: CallbackRunner,
        files_directory: Path,
    ) -> None:
        self._options, self._hooks, self._run = options, hooks, run
        self._record_builder, self._callback_runner = record_builder, callback_runner
        self._downloads_directory = files_directory / DOWNLOADS_DIRECTORY

    def build_request(self, lease: Lease) -> Request:
        """Raises HookError if `on_request` fails."""
        entry, hooks = lease.entry, self._hooks
        is_sitemap = entry.kind == SITEMAP
        context = RequestContext(lease, entry.found_on, entry.external)
        context.should_read_body = _reject_body if entry.external or is_sitemap else is_text
        if not entry.external and (self._options.download or is_sitemap or entry.start):
            context.open_sink = partial(self._open_sink, entry)
        meta = {CONTEXT_KEY: context, "verbatim_url": True, "depth": entry.depth}
        if (hooks.has_callbacks or entry.request) and entry.is_page:
            request = self._build_spider_request(entry, context, meta)
        else:
            request = Request(entry.url, _ignore_response, meta=meta, errback=self._handle_failure)
        if hooks.on_request and not is_sitemap:
            hooks.on_request(request)
        return request

    def _build_spider_request(
        self, entry: QueueEntry, context: RequestContext, meta: dict[str, Any]
    ) -> Request:
        if entry.request or self._callback_runner.get_route(entry.url):
            context.should_read_body = None
        if entry.redirected_from:
            meta["redirect_urls"] = [*entry.redirected_from]
            meta["redirect_times"] = len(entry.redirected_from)
        if entry.tries:
            meta["retry_times"] = entry.tries
        if not entry.request:
            return Request(entry.url, meta=meta, errback=self._handle_failure)
        context.secret_tags = entry.request.get("secrets")
        request = deserialize_request(entry.url, entry.request, self._callback_runner.spider)
        if entry.tries:
            # A request from `get_retry_request` has used some retries before it was queued.
            meta["retry_times"] += request.meta.get("retry_times", 0)
        if entry.start:
            request.meta.setdefault("is_start_request", True)
        if reasons := entry.request.get("redirect_reasons"):
            meta["redirect_reasons"] = [*reasons]
        request.meta.update(meta)
        request.errback = self._handle_failure
        return request

    def _open_sink(
        self, entry: QueueEntry, media_type: str, suggested_name: str | None
    ) -> BodySink | None:
        options = self._options
        if entry.kind == SITEMAP:
            return BodySink(MAX_SITEMAP_SIZE)
        if any(fnmatchcase(media_type, glob) for glob in options.download):
            file_name = build_file_name(entry.key, entry.url, suggested_name, media_type)
            return DownloadSink(options.max_download, self._downloads_directory / file_name)
        has_sitemap_url = "html" not in media_type and _SITEMAP_URL.search(entry.url)
        may_be_sitemap = has_sitemap_url or _SITEMAP_MEDIA_TYPE.fullmatch(media_type)
        if entry.start and options.sitemaps != "off" and may_be_sitemap:
            return BodySink(MAX_SITEMAP_SIZE)
        return None

    def _handle_failure(self, failure: Failure) -> Any:
        """Set the result of the lease, and return the output of the spider's errback, if any."""
        request: Request = failure.request  # type: ignore[attr-defined]
        lease, error = get_context(request).lease, failure.value
        assert lease and error is not None
        lease.start_scraping()
        if isinstance(error, RequestRescheduled):
            lease.delay = error.delay
        elif isinstance(error, CrawlError):
            self._run.fail_run(error, lease)
        elif isinstance(error, RequestSkipped):
            lease.skip = build_final_skip(lease.entry, error.reason, error.rule)
        elif isinstance(error, StopDownload):
            lease.skip = build_final_skip(lease.entry, SkipReason.MIDDLEWARE, "StopDownload")
        elif isinstance(error, IgnoreRequest):
            lease.skip = build_final_skip(lease.entry, SkipReason.MIDDLEWARE, str(error) or None)
        else:
            lease.record = self._record_builder.build_from_failure(lease.entry, request, error)
        if lease.delay is not None or "errback" not in (serialized := lease.entry.request or {}):
            return None
        request.errback = get_callbacks(serialized, self._callback_runner.spider)[1]
        assert request.errback
        return self._callback_runner.iter_outputs(request.errback(failure))


def _reject_body(media_type: str) -> bool:
    return False


def _ignore_response(response: Response) -> None:
    pass
