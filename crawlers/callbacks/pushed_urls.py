"""Enqueues the start URLs that other programs push to Redis."""

import json
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

from scrapy import FormRequest, Request
from scrapy.utils.misc import arg_to_iter

from crawlers.callbacks.request_serializer import RequestSerializer
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.spider_requests import RequestEnqueuer
from crawlers.frontier.start_urls import discover_start_urls
from crawlers.parsing.urls.resolve import parse_user_url, strip_userinfo
from crawlers.storage.queue import UNLIMITED, LeaseRequest, QueueCounts, SyncResult

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class PushConfig:
    batch_size: int
    max_waiting: int
    """A batch is read only while fewer pages than this are waiting."""
    idle_timeout: float | None
    """The seconds without work after which the run completes. With None, it never does."""
    parse_value: Callable[[bytes], Any]
    """Returns a URL, a request, several requests or None."""


def build_default_config(encoding: str) -> PushConfig:
    """Return the configuration of `keep_alive`, for a spider that is no RedisSpider."""
    return PushConfig(1000, UNLIMITED, None, partial(_parse_value, encoding=encoding))


def _parse_value(value: bytes, encoding: str) -> str | Request:
    """`value` is a URL or, as in scrapy-redis, JSON with `url`, `method`, `meta` and form data."""
    text = value.decode(encoding)
    fields = json.loads(text) if text.lstrip()[:1] == "{" else {"url": text}
    url = parse_user_url(fields.pop("url"))
    if not fields:
        return url
    method, meta = fields.pop("method", "GET"), fields.pop("meta", None)
    return FormRequest(url, method=method.upper(), meta=meta, formdata=fields, dont_filter=True)


class PushedUrlReader:
    """A value leaves Redis in the call that enqueues its requests, so a kill loses none."""

    def __init__(
        self,
        config: PushConfig,
        entry_factory: EntryFactory,
        request_serializer: RequestSerializer,
        request_enqueuer: RequestEnqueuer,
        batch_writer: BatchWriter,
        *,
        ends_crawl: bool,
    ) -> None:
        self._config, self._ends_crawl = config, ends_crawl
        self._entry_factory, self._batch_writer = entry_factory, batch_writer
        self._request_serializer, self._request_enqueuer = request_serializer, request_enqueuer
        self._active_at: float | None = None
        self.is_open = True
        """Whether the run must wait for more values."""

    def extend_request(self, request: LeaseRequest, counts: QueueCounts) -> None:
        """Ask for a batch of values, unless too many pages are still waiting."""
        config = self._config
        request.pushed_count = config.batch_size if counts.unbudgeted < config.max_waiting else 0
        request.closes_pushes = self._ends_crawl and self._has_timed_out()

    def apply_result(self, result: SyncResult) -> None:
        """Add the requests of the pushed values to the live batch. Raises HookError."""
        if self._active_at is None or result.pushed_urls or result.counts.waiting:
            self._active_at = monotonic()
        self.is_open = not self._has_timed_out() or (
            self._ends_crawl and not result.are_pushes_closed
        )
        if not (self.is_open or self._entry_factory.state.is_start_reached):
            # A run that got no working URL has not failed.
            self._entry_factory.state.mark_start_reached("")
        if not result.pushed_urls:
            return
        urls = [url for value in result.pushed_urls for url in self._enqueue_requests(value)]
        discovery = discover_start_urls(urls, self._entry_factory)
        self._batch_writer.add_pushed_urls(result.pushed_urls, discovery)
        self._batch_writer.request_commit()

    def _has_timed_out(self) -> bool:
        timeout, active_at = self._config.idle_timeout, self._active_at
        return timeout is not None and active_at is not None and monotonic() - active_at >= timeout

    def _enqueue_requests(self, value: str) -> list[str]:
        """Enqueue the requests of `value`, and return its plain URLs."""
        serialize_request = self._request_serializer.serialize_request
        try:
            parsed = self._config.parse_value(value.encode(errors="surrogateescape"))
            if isinstance(parsed, str):
                return [parsed]
            requests = [*map(serialize_request, arg_to_iter(parsed))]
        except Exception as error:
            # The rest of a JSON object may hold a password.
            logger.warning(
                "The pushed value %r is not a URL or a valid request, and is ignored (%s: %.200s). "
                "Push a URL, or a JSON object with a url.",
                "{...}" if value.lstrip()[:1] == "{" else strip_userinfo(value)[:200],
                type(error).__name__,
                error,
            )
            return []
        for request in requests:
            # An unfiltered request is sent as often as it is pushed.
            discovery = self._request_enqueuer.discover_start_request(request, secrets.token_hex(8))
            self._batch_writer.add_discovery(discovery)
        return []
