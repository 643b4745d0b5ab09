"""Keeps the crawl going while a sample is rendered."""

from scrapy import Request
from scrapy.http import Response

from crawlers.downloader.context import get_context
from crawlers.downloader.record_builder import RecordBuilder
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.duplicates import DuplicateDetector
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.links import LinkFollower
from crawlers.storage.queue_entry import QueueEntry


class EarlyLinkEnqueuer:
    """`link_follower` is None if the spider has callbacks, which must see each page first."""

    def __init__(
        self,
        record_builder: RecordBuilder,
        link_follower: LinkFollower | None,
        batch_writer: BatchWriter,
        frontier: Frontier,
        duplicate_detector: DuplicateDetector,
    ) -> None:
        self._record_builder, self._link_follower = record_builder, link_follower
        self._batch_writer, self._frontier = batch_writer, frontier
        self._duplicate_detector = duplicate_detector

    def enqueue_links_early(self, entry: QueueEntry, request: Request, response: Response) -> None:
        """Enqueue the links of the unrendered `response` before the lease of `entry` ends."""
        if not (lease := get_context(request).lease):
            return
        if self._link_follower:
            record = self._record_builder.build_from_response(entry, request, response)
            discovery = self._link_follower.discover_links(entry, record.item, record.body)
            self._duplicate_detector.learn_from_lease(lease, record, discovery)
            self._batch_writer.add_discovery(discovery)
        self._frontier.move_to_background(entry)
        self._batch_writer.request_commit()
