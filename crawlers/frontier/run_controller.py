"""Decides when and why a run ends. A run is one process's part of a crawl."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from crawlers.errors import CrawlError
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.hooks import CrawlHooks, CrawlProgress
from crawlers.frontier.lease import Lease
from crawlers.items import FinishReason
from crawlers.options import CrawlOptions
from crawlers.storage.queue import UNLIMITED
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.shared_state import SharedState

logger = logging.getLogger(__name__)

_SHUTDOWN_RETRY_TIMEOUT = 5
"""The seconds for which a stopping run still retries an unavailable backend."""


@dataclass(frozen=True, slots=True)
class RunOutcome:
    reason: FinishReason
    ends_crawl: bool = False
    """If false, the crawl is paused and can be resumed."""
    cause: str | None = None


class RunController:
    """Owns the deadlines, the page budget, the outcome and the error of a run."""

    def __init__(
        self,
        options: CrawlOptions,
        hooks: CrawlHooks,
        state: SharedState,
        frontier: Frontier,
        redact: Callable[[str], str],
    ) -> None:
        self._options, self._should_stop = options, hooks.should_stop
        self._state, self._frontier, self._redact = state, frontier, redact
        self.started_at = monotonic()
        self._run_deadline = self.started_at + (options.run_time or UNLIMITED)
        self._crawl_deadline = self.started_at + (options.max_time or UNLIMITED)
        self.retry_deadline = self._run_deadline + _SHUTDOWN_RETRY_TIMEOUT
        """When calls to an unavailable backend are no longer retried."""
        self.remaining_pages = options.run_pages or UNLIMITED
        self.fetched_count = self.failed_count = self.unchanged_count = 0
        self.committed_counts = 0, 0
        """`fetched_count` and `failed_count`, as far as `Frontier.counts` includes them."""
        self.has_start_requests = False
        """The spider's `start` may yield more requests."""
        self.is_awaiting_start = False
        """No request may start, because the spider's `start` may still have to log in."""
        self.is_persistent = False
        """The crawl stays open when the run completes, so the next run knows what was seen."""
        self.outcome: RunOutcome | None = None
        """Once it is set, no request starts."""
        self.error: CrawlError | None = None
        self.can_commit = True
        self.has_crashed = False
        """An unexpected exception ended the run, so its leases must count as those of a crash."""

    @property
    def has_failed(self) -> bool:
        """Whether the exit status is 1."""
        reason = self.outcome and self.outcome.reason
        return bool(self.error) or reason in (FinishReason.FAILED, FinishReason.HOST_UNAVAILABLE)

    @property
    def has_page_budget(self) -> bool:
        return self._frontier.counts.budgeted < (self._options.max_pages or UNLIMITED)

    def may_start_request(self) -> bool:
        return not (self.outcome or self.is_awaiting_start or self._is_past_deadline())

    def get_progress(self) -> CrawlProgress:
        counts, (committed_count, committed_failures) = self._frontier.counts, self.committed_counts
        uncommitted_count = self.fetched_count - committed_count
        return CrawlProgress(
            done=counts.done + counts.failed + uncommitted_count,
            failed=counts.failed + self.failed_count - committed_failures,
            waiting=max(0, counts.waiting - uncommitted_count),
            seconds=counts.elapsed,
        )

    def count_record(self, entry: QueueEntry, record: CrawlRecord) -> None:
        self.fetched_count += 1
        self.failed_count += record.item.failed
        self.unchanged_count += bool(record.unchanged_since)
        self.remaining_pages -= entry.is_page

    def call_stop_hook(self) -> None:
        """Stop the run if `should_stop` returns true. Raises HookError."""
        if self._should_stop and not self.outcome and self._should_stop(self.get_progress()):
            self.stop_run()

    def stop_run(
        self, reason: FinishReason = FinishReason.STOPPED, cause: str | None = None
    ) -> None:
        """Pause the crawl, unless the run already has an outcome."""
        self.outcome = self.outcome or RunOutcome(reason, cause=cause)

    def cancel_completion(self) -> None:
        """Keep a run open that was about to complete, because the spider gave it a request."""
        if self.outcome and self.outcome.reason == FinishReason.COMPLETED:
            self.outcome = None

    def record_error(self, error: CrawlError) -> None:
        """Make the run fail when it ends. Only the first error is reported."""
        if not self.error:
            error.args = (self._redact(str(error)),)
            self.error = error

    def fail_run(self, error: CrawlError, lease: Lease | None = None) -> None:
        """End the run now. Its results are still committed, but `lease` returns to the queue."""
        if lease:
            lease.delay = 0
        self.record_error(error)
        self.outcome = RunOutcome(FinishReason.FAILED)

    def abort_run(self, operation: str, error: Exception) -> None:
        """End the run without another commit, because `operation` raised `error`."""
        if not isinstance(error, CrawlError):
            logger.error("%s raised an exception", operation, exc_info=error)
            self.has_crashed, error = True, CrawlError(f"{operation} raised {error!r}.")
        self.can_commit = False
        self.fail_run(error)

    def shorten_retry_timeout(self) -> None:
        """Stop waiting for an unavailable backend within a few seconds."""
        self.retry_deadline = min(self.retry_deadline, monotonic() + _SHUTDOWN_RETRY_TIMEOUT)

    def update_outcome(self, *, is_idle: bool, has_start_urls: bool) -> None:
        """Call this after each commit. `is_idle` means that this worker has nothing left to do."""
        if max_time := self._options.max_time:
            deadline = monotonic() + max_time - self._frontier.counts.elapsed
            self._crawl_deadline = min(self._crawl_deadline, deadline)
        outcome = self.outcome
        if not (outcome and (outcome.ends_crawl or outcome.reason == FinishReason.FAILED)):
            self.outcome = self._find_outcome(is_idle, has_start_urls) or outcome

    def _find_outcome(self, is_idle: bool, has_start_urls: bool) -> RunOutcome | None:
        state, counts, keep_alive = self._state, self._frontier.counts, self._options.keep_alive
        if state.end_reason:
            return RunOutcome(FinishReason(state.end_reason), ends_crawl=True)
        if is_idle and state.is_queue_ready and not counts.pending and not counts.leased:
            if not (counts.unbudgeted or keep_alive or self.has_start_requests or has_start_urls):
                return RunOutcome(FinishReason.COMPLETED, ends_crawl=not self.is_persistent)
            if not self.has_page_budget:
                return RunOutcome(FinishReason.PAGE_LIMIT, ends_crawl=True)
        if self._is_past_deadline():
            return RunOutcome(FinishReason.TIME_LIMIT, monotonic() >= self._crawl_deadline)
        if is_idle and self.remaining_pages <= 0:
            return RunOutcome(FinishReason.PAGE_LIMIT)
        if not (self.outcome or keep_alive) and (cause := self._frontier.describe_blocking_host()):
            state.report_unavailable_host(cause)
            return RunOutcome(FinishReason.HOST_UNAVAILABLE, cause=cause)
        return None

    def _is_past_deadline(self) -> bool:
        return monotonic() >= min(self._run_deadline, self._crawl_deadline)
