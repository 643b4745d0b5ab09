"""Passes the result of each lease to the batch, completely or not at all."""

import logging
from collections.abc import Callable
from traceback import format_exception

from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.discovery import Discovery
from crawlers.frontier.duplicates import DuplicateDetector
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.hooks import CrawlHooks, HookError
from crawlers.frontier.lease import Lease
from crawlers.frontier.links import is_crawled_start
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.sitemaps import SitemapEnqueuer
from crawlers.frontier.spider_requests import RequestEnqueuer, get_item_page_key
from crawlers.storage.queue_entry import SITEMAP
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.shared_state import SharedState

logger = logging.getLogger(__name__)


class ResultCollector:
    def __init__(
        self,
        hooks: CrawlHooks,
        state: SharedState,
        frontier: Frontier,
        batch_writer: BatchWriter,
        run: RunController,
        sitemap_enqueuer: SitemapEnqueuer,
        request_enqueuer: RequestEnqueuer,
        duplicate_detector: DuplicateDetector,
        redact: Callable[[str], str],
    ) -> None:
        self._duplicate_detector = duplicate_detector
        self._hooks, self._state, self._redact = hooks, state, redact
        self._frontier, self._batch_writer, self._run = frontier, batch_writer, run
        self._sitemap_enqueuer, self._request_enqueuer = sitemap_enqueuer, request_enqueuer

    def collect_result(self, lease: Lease) -> None:
        """End `lease`. If a user's hook raises, the entry stays in the queue and the run fails."""
        try:
            try:
                self._add_result(lease)
            except HookError:
                raise
            except Exception as error:
                self._replace_result(lease, error)
                self._add_result(lease)
        except HookError as error:
            self._run.fail_run(error)
        except Exception as error:
            self._run.abort_run(f"Handling {lease.entry.url}", error)
        if self._frontier.finish_lease(lease):
            self._batch_writer.request_commit()

    def collect_exception(self, lease: Lease, error: Exception) -> None:
        """End a lease for which no request could be built."""
        self._replace_result(lease, error)
        self.collect_result(lease)

    def _replace_result(self, lease: Lease, error: Exception) -> None:
        logger.error("Handling %s raised an exception", lease.entry.url, exc_info=error)
        lease.record = lease.skip = lease.discovery = None
        lease.record_exception(self._redact("".join(format_exception(error))))

    def _add_result(self, lease: Lease) -> None:
        entry, record = lease.entry, lease.record
        if record and record.script_group in self._state.rendered_groups:
            # A sample has shown meanwhile that this page must be rendered.
            lease.delay = 0
        self._duplicate_detector.finish_lease(lease)
        if lease.delay is not None:
            self._batch_writer.reschedule_entry(entry, lease.delay)
            return
        discoveries = []
        if entry.start or entry.kind == SITEMAP:
            discoveries.append(self._sitemap_enqueuer.discover_from_lease(lease))
        if entry.kind == SITEMAP:
            self._batch_writer.add_result(lease, discoveries)
            return
        if lease.has_raised:
            lease.item_rows = []
        elif lease.spider_requests:
            discoveries.append(
                self._request_enqueuer.discover_requests(entry, lease.spider_requests)
            )
        if record:
            discoveries += self._finish_record(lease, record)
        self._batch_writer.add_result(lease, discoveries)
        if record:
            self._run.count_record(entry, record)
            self._run.call_stop_hook()

    def _finish_record(self, lease: Lease, record: CrawlRecord) -> list[Discovery]:
        """Prepare `record` for the store, and return what its links and redirect lead to."""
        entry, item, hooks = lease.entry, record.item, self._hooks
        if hooks.has_callbacks:
            # The page's items went through the pipelines, and its record did not.
            lease.keep_record = True
            if lease.has_raised:
                item.links, lease.discovery = [], None
            elif not item.failed:
                record.item_page_key = get_item_page_key(entry)
        discoveries = [lease.discovery] if lease.discovery else []
        if entry.request and item.redirect_to and not item.error and not lease.is_redirect_handled:
            discoveries.append(
                self._request_enqueuer.discover_redirect(entry, item, lease.redirect_referrer)
            )
        if is_crawled_start(entry, item):
            self._state.mark_start_reached(item.url)
        if lease.keep_record and hooks.on_record:
            hooks.on_record(record)
        return discoveries
