"""Step 5 of a URL's path: builds the `Page` or `Resource` of each response."""

from collections.abc import AsyncIterator, Callable
from io import BytesIO
from traceback import format_exception
from typing import IO, Any, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from crawlers.addon import get_addon
from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.context import get_context
from crawlers.downloader.record_builder import RecordBuilder
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.discovery import Discovery
from crawlers.frontier.hooks import HookError
from crawlers.frontier.lease import Lease, get_current_lease
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.sitemaps import SitemapEnqueuer
from crawlers.parsing.sitemaps import (
    MalformedSitemapError,
    NotASitemapError,
    SitemapEntry,
    read_sitemap,
)
from crawlers.parsing.urls.resolve import get_origin, resolve_url
from crawlers.spiders.site import SiteSpider
from crawlers.storage.queue_entry import SITEMAP

_SITEMAP_CHUNK_SIZE = 2000


class ExtractionMiddleware:
    """After the callback, it has the spider discover links, and yields the record's item."""

    def __init__(
        self,
        record_builder: RecordBuilder,
        discover_links: Callable[[Lease], Discovery],
        sitemap_enqueuer: SitemapEnqueuer,
        batch_writer: BatchWriter,
        run: RunController,
        redactor: SecretRedactor,
        *,
        reads_sitemaps: bool,
        yields_records: bool,
    ) -> None:
        self._record_builder, self._discover_links = record_builder, discover_links
        self._sitemap_enqueuer, self._batch_writer = sitemap_enqueuer, batch_writer
        self._run, self._redactor = run, redactor
        self._reads_sitemaps, self._yields_records = reads_sitemaps, yields_records

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, spider = get_addon(crawler), crawler.spider
        middleware = cls(
            addon.record_builder,
            spider.discover_links
            if isinstance(spider, SiteSpider)
            else addon.link_follower.discover_lease_links,
            addon.sitemap_enqueuer,
            addon.batch_writer,
            addon.run,
            addon.redactor,
            reads_sitemaps=addon.options.sitemaps != "off",
            # The pipelines and feeds of a spider with callbacks expect only its own items.
            yields_records=not addon.hooks.has_callbacks,
        )
        crawler.signals.connect(middleware.record_exception, signals.spider_error)
        crawler.signals.connect(middleware.record_exception, signals.item_error)
        return middleware

    def process_spider_input(self, response: Response) -> None:
        if (request := response.request) and (lease := get_context(request).lease):
            lease.start_scraping()
            if lease.robots_sitemaps and self._redactor:
                base_url, hrefs = get_origin(response.url) + "/", lease.robots_sitemaps
                lease.robots_sitemaps = [self._redact_href(base_url, href) for href in hrefs]
            lease.record = self._record_builder.build_from_response(lease.entry, request, response)

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        lease = get_current_lease()
        if lease and response is not None and response.request and response.status == 200:
            context = get_context(response.request)
            sink, context.sink = context.sink, None
            if (lease.entry.kind == SITEMAP or lease.entry.start) and self._reads_sitemaps:
                await self._read_sitemap(lease, sink.file if sink else BytesIO(response.body))
            if sink:
                sink.close()
        async for output in result:
            yield output
        if lease and lease.record and lease.entry.kind != SITEMAP:
            try:
                lease.discovery = self._discover_links(lease)
            except HookError as error:
                self._run.fail_run(error, lease)
                return
            except Exception:
                # Stored links would raise the exception again whenever the queue is rebuilt.
                lease.record.item.links, lease.record.item.redirect_to = [], None
                raise
            if self._yields_records:
                yield lease.record.item

    def record_exception(self, failure: Failure) -> None:
        if lease := get_current_lease():
            lease.record_exception(self._redactor.redact("".join(format_exception(failure.value))))

    def _redact_href(self, base_url: str, href: str) -> str:
        if not self._redactor.may_contain_secret(href):
            return href
        url = resolve_url(base_url, href)
        return self._redactor.redact_url(url) if url else self._redactor.redact(href)

    def _redact_entry(self, base_url: str, listed: SitemapEntry) -> SitemapEntry:
        return listed._replace(
            href=self._redact_href(base_url, listed.href),
            references=tuple(
                (self._redact_href(base_url, href), kind) for href, kind in listed.references
            ),
        )

    async def _read_sitemap(self, lease: Lease, file: IO[bytes]) -> None:
        """Stream the sitemap into the queue, one chunk per commit."""
        chunk: list[SitemapEntry] = []
        url_count = 0
        try:
            for url_count, listed in enumerate(read_sitemap(file), 1):
                if self._redactor:
                    listed = self._redact_entry(lease.entry.url, listed)
                chunk.append(listed)
                if url_count % _SITEMAP_CHUNK_SIZE == 0:
                    await self._batch_writer.wait_until_batch_taken()
                    self._enqueue_listed_urls(lease, chunk)
                    chunk = []
        except (NotASitemapError, MalformedSitemapError) as error:
            lease.sitemap_error = str(error)
        self._enqueue_listed_urls(lease, chunk)
        if url_count or not lease.sitemap_error:
            lease.sitemap_url_count = url_count

    def _enqueue_listed_urls(self, lease: Lease, listed: list[SitemapEntry]) -> None:
        try:
            discovery = self._sitemap_enqueuer.discover_listed_urls(lease.entry, listed)
        except HookError as error:
            self._run.fail_run(error, lease)
        else:
            self._batch_writer.add_discovery(discovery)
