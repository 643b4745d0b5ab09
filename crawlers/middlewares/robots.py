"""Obeys each origin's robots.txt."""

import logging
from dataclasses import dataclass, field
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload

from crawlers.addon import get_addon
from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret import PLACEHOLDER_PREFIX
from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import RequestContext, get_context
from crawlers.downloader.failures import FetchError, RequestRescheduled, RequestSkipped
from crawlers.downloader.robots_reporter import RobotsReporter
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.retryable import is_retryable_status
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.robots import MAX_ROBOTS_SIZE, RobotsRules, get_agent_tokens, read_robots
from crawlers.parsing.urls.resolve import get_host, get_origin
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.storage.rows import RobotsFile
from crawlers.storage.store import CrawlStore

logger = logging.getLogger(__name__)

_EXEMPT_KEY = "dont_obey_robotstxt"
_MAX_REDIRECTS = 5
_MAX_ORIGINS = 5000
_RULES_TTL, _FAILURE_TTL = 86_400, 600


@dataclass(frozen=True, slots=True)
class _RobotsResult:
    rules: RobotsRules | FetchError | RequestSkipped
    """The rules, or the exception for every request to the origin."""
    ttl: float
    attempt: tuple[int, bool]
    """The outage count and last-try flag of the entry for which the file was requested."""
    body: bytes = b""
    """Kept only if a spider's request may have a User-Agent of its own."""
    rules_by_tokens: dict[frozenset[str], RobotsRules] = field(default_factory=dict)


class RobotsMiddleware:
    def __init__(
        self,
        options: CrawlOptions,
        agent_tokens: frozenset[str],
        client: SubrequestClient,
        frontier: Frontier,
        batch_writer: BatchWriter,
        store: CrawlStore,
        redactor: SecretRedactor,
        reporter: RobotsReporter,
        *,
        reads_user_agent: bool,
    ) -> None:
        self._reporter, self._reads_user_agent = reporter, reads_user_agent
        self._options, self._agent_tokens, self._client = options, agent_tokens, client
        self._frontier, self._batch_writer, self._store = frontier, batch_writer, store
        self._redactor = redactor
        self._max_crawl_delay = options.host_unavailable_timeout
        self._cache = SingleFlightCache[str, _RobotsResult](_MAX_ORIGINS, lambda result: result.ttl)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon, user_agent = get_addon(crawler), crawler.settings["ROBOTSTXT_USER_AGENT"]
        return cls(
            addon.options,
            get_agent_tokens([user_agent]) if user_agent else addon.agent_tokens,
            addon.client,
            addon.frontier,
            addon.batch_writer,
            addon.crawl.store,
            addon.redactor,
            RobotsReporter(crawler),
            reads_user_agent=addon.hooks.has_callbacks and not user_agent,
        )

    async def process_request(self, request: Request) -> None:
        context, obeys = get_context(request), self._options.robots
        lease = context.lease
        needs_sitemaps = lease and lease.entry.start and self._options.discovers_sitemaps
        if request.meta.get(_EXEMPT_KEY) or not (obeys or needs_sitemaps):
            return
        rules = await self._get_rules(request, context)
        if not isinstance(rules, RobotsRules):
            if obeys:
                raise rules.with_traceback(None)
            return
        if lease and needs_sitemaps:
            lease.robots_sitemaps = rules.sitemaps
        if obeys:
            url = request.url
            if PLACEHOLDER_PREFIX in url:
                url = self._redactor.restore_placeholders(url, url)
            if line := rules.find_disallow_rule(url):
                self._reporter.count_forbidden_request()
                raise RequestSkipped(SkipReason.ROBOTS, line)
            if rules.crawl_delay > self._max_crawl_delay:
                raise RequestSkipped(
                    SkipReason.HOST_UNAVAILABLE, f"Crawl-delay: {rules.crawl_delay:g}"
                )
            context.crawl_delay = rules.crawl_delay

    async def _get_rules(
        self, request: Request, context: RequestContext
    ) -> RobotsRules | FetchError | RequestSkipped:
        origin = get_origin(request.url)
        entry = context.lease.entry if context.lease else None
        attempt = (entry.outage_count, entry.is_last_try) if entry else (0, False)
        if attempt > (0, False) and (cached := self._cache.peek(origin)):
            # A cached failure does not hold for a later attempt.
            is_failure = not isinstance(cached.rules, RobotsRules)
            if is_failure and cached.attempt < attempt:
                self._cache.discard(origin)
        result = await self._cache.get(origin, lambda: self._load_rules(origin, request, attempt))
        if result.body and entry and (user_agent := request.headers.get(b"User-Agent")):
            # A header that names no crawler must not lift the rules for this one.
            tokens = get_agent_tokens([user_agent.decode("latin-1")]) or self._agent_tokens
            if tokens not in result.rules_by_tokens:
                result.rules_by_tokens[tokens] = read_robots(result.body, tokens)
            return result.rules_by_tokens[tokens]
        return result.rules

    async def _load_rules(
        self, origin: str, request: Request, attempt: tuple[int, bool]
    ) -> _RobotsResult:
        ttl, (_, is_last_try), context = _RULES_TTL, attempt, get_context(request)
        try:
            body = await self._download_file(f"{origin}/robots.txt", request, is_last_try)
            if not context.is_external:
                text = self._redactor.redact_bytes(body).decode("latin-1")
                self._batch_writer.add_rows([RobotsFile(origin, text)])
        except (FetchError, RequestSkipped) as failure:
            ttl = _FAILURE_TTL
            # A failure at the start of a resumed run must not skip all waiting URLs.
            stored = await self._batch_writer.run_in_thread(self._store.get_row, RobotsFile, origin)
            if not stored:
                return _RobotsResult(failure, ttl, attempt)
            body = stored.text.encode("latin-1")
        rules = read_robots(body, self._agent_tokens)
        if 0 < rules.crawl_delay <= self._max_crawl_delay and self._options.robots:
            await self._frontier.acquire_host_slot(get_host(origin), rules.crawl_delay)
            if rules.crawl_delay > 1 and not context.is_external:
                logger.warning(
                    "%s/robots.txt asks for %g s between requests.", origin, rules.crawl_delay
                )
        return _RobotsResult(rules, ttl, attempt, body if self._reads_user_agent else b"")

    async def _download_file(self, url: str, page_request: Request, is_last_try: bool) -> bytes:
        """Return the body, which is empty if the file does not exist."""
        if not self._client.is_running:
            raise RequestRescheduled
        parent = get_context(page_request)
        context = RequestContext(
            found_on=parent.found_on, is_external=parent.is_external, max_read_size=MAX_ROBOTS_SIZE
        )
        meta = {_EXEMPT_KEY: True, "retry_times": self._options.retries if is_last_try else 0}
        request = build_subrequest(url, context, meta=meta)
        self._reporter.count_event("request_count")
        try:
            response = await self._client.follow_redirects(request, _MAX_REDIRECTS)
        except StopDownload as stop:
            assert stop.response
            response = stop.response
        except FetchError as error:
            self._reporter.count_event(f"exception_count/{type(error)}")
            if error.response and error.response.status >= 400:
                response = error.response
            elif (
                error.code in (ErrorCode.DNS, ErrorCode.TLS)
                or error.is_unsent
                or parent.is_external
            ):
                # No request could be sent, so each URL's record gets this same error.
                raise FetchError(
                    error.code, str(error), is_unsent=error.is_unsent, is_final=True
                ) from None
            else:
                raise RequestSkipped(SkipReason.ROBOTS_UNREACHABLE, f"{url}: {error}") from None
        await self._reporter.report_response(page_request, response)
        if is_retryable_status(response.status):
            raise RequestSkipped(
                SkipReason.ROBOTS_UNREACHABLE, f"{url} gave status {response.status}"
            )
        return response.body if response.status < 300 else b""
