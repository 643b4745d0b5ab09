"""What the user sees of a run: an opening line, progress, a summary, and the mail of `notify`."""

import asyncio
import logging
import sys
from collections import deque
from time import monotonic
from typing import Self

from scrapy import signals as scrapy_signals
from scrapy.crawler import Crawler

from crawlers import signals
from crawlers.addon import get_addon
from crawlers.audit.summary import summarize_crawl
from crawlers.errors import BackendUnavailableError, CrawlError
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.run_controller import RunController, RunOutcome
from crawlers.items import FinishReason
from crawlers.options import CrawlOptions
from crawlers.storage.repository import CrawlHandle
from crawlers.terminal import (
    StatusLine,
    escape_controls,
    escape_log_output,
    format_count,
    get_command_name,
)

logger = logging.getLogger(__name__)

_LIMIT_ARGUMENTS = {
    RunOutcome(FinishReason.PAGE_LIMIT, ends_crawl=True): "max_pages",
    RunOutcome(FinishReason.PAGE_LIMIT): "run_pages",
    RunOutcome(FinishReason.TIME_LIMIT, ends_crawl=True): "max_time",
    RunOutcome(FinishReason.TIME_LIMIT): "run_time",
}


class ProgressExtension:
    def __init__(
        self,
        crawler: Crawler,
        options: CrawlOptions,
        crawl: CrawlHandle,
        frontier: Frontier,
        run: RunController,
        *,
        is_new_crawl: bool,
        has_callbacks: bool,
    ) -> None:
        self._crawler, self._options, self._crawl = crawler, options, crawl
        self._frontier, self._run = frontier, run
        self._is_new_crawl, self._export_kind = is_new_crawl, "items" if has_callbacks else "pages"
        self._had_ended = crawl.store.get_info().reason is not None
        self._has_other_workers = not is_new_crawl and bool(crawl.queue.list_workers())
        settings = crawler.settings
        self._is_shown = settings.getbool("CRAWL_PROGRESS", True)
        self._has_log_file = bool(settings["LOG_FILE"])
        self._status_line = StatusLine(0)
        self._is_live = self._is_shown and self._status_line.is_terminal
        self._interval = 0.2 if self._is_live else settings.getfloat("CRAWL_PROGRESS_INTERVAL", 5)
        self._progress_task: asyncio.Task[None] | None = None
        if self._has_log_file:
            logger.setLevel(logging.INFO)
        crawler.signals.connect(self.announce_run, scrapy_signals.spider_opened)
        crawler.signals.connect(self.report_outcome, scrapy_signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        return cls(
            crawler,
            addon.options,
            addon.crawl,
            addon.frontier,
            addon.run,
            is_new_crawl=addon.is_new_crawl,
            has_callbacks=addon.hooks.has_callbacks,
        )

    def announce_run(self) -> None:
        # Scrapy replaces its log handler after it has created the extensions.
        escape_log_output()
        name, counts = self._crawl.name, self._frontier.counts
        if self._had_ended:
            self._announce(f"The crawl {name} has already ended. Use another name to crawl again.")
        elif self._is_new_crawl:
            self._announce(f"Starting the crawl {name}")
        else:
            self._announce(
                f"{'Joining' if self._has_other_workers else 'Resuming'} the crawl {name}: "
                f"{counts.done + counts.failed:,} done, {counts.waiting:,} waiting."
                + ("" if self._options.crawl else " -a fresh=true starts a new one.")
            )
        self._progress_task = asyncio.create_task(self._show_progress())

    def report_outcome(self) -> None:
        if self._progress_task:
            self._progress_task.cancel()
        run, summary = self._run, ""
        is_unreadable = isinstance(run.error, BackendUnavailableError)
        try:
            if run.outcome and not is_unreadable and (self._is_shown or self._options.notify):
                self._announce(summary := "\n".join(self._build_summary(run.outcome)))
        except CrawlError as error:
            run.record_error(error)
        has_just_ended = run.outcome and run.outcome.ends_crawl and not self._had_ended
        if self._options.notify and (run.has_failed or has_just_ended):
            self._send_notification(summary)

    async def _show_progress(self) -> None:
        counts = self._frontier.counts
        samples = deque([(monotonic(), counts.done + counts.failed)], 15 if self._is_live else 2)
        while True:
            await asyncio.sleep(self._interval)
            counts = self._frontier.counts
            samples.append((now := monotonic(), done_count := counts.done + counts.failed))
            rate = max(0, done_count - samples[0][1]) / (now - samples[0][0])
            line = (
                f"{done_count:,} done, {counts.waiting:,} waiting, {counts.failed:,} failed, "
                f"{rate:,.1f} pages/s"
            )
            if not self._crawler.engine.running:
                line += "; finishing requests in flight"
            (self._status_line.update if self._is_live else self._print_text)(line)

    def _build_summary(self, outcome: RunOutcome) -> list[str]:
        store, command = self._crawl.store, get_command_name()
        limit = _LIMIT_ARGUMENTS.get(outcome)
        cause = f"{limit} was reached" if limit else outcome.cause
        lines = [
            f"Crawl {'ended' if outcome.ends_crawl else 'paused'}: {outcome.reason}"
            + (f" ({cause})" if cause else "")
            + f". This run took {monotonic() - self._run.started_at:.1f} s.",
            *summarize_crawl(store, has_ended=outcome.ends_crawl),
            f"Data: {store.location}",
        ]
        if outcome.ends_crawl:
            export = f"{command} export {self._export_kind} -o {self._export_kind}.csv"
            return [*lines, f"Next: {command} report, {export}, or {command} why URL"]
        waiting = format_count(self._frontier.counts.waiting, "URL")
        lines.append(f"Next: run the same command to continue; {waiting} waiting.")
        if outcome.reason == FinishReason.HOST_UNAVAILABLE:
            lines.append(
                f"If the host is gone for good, `{command} queue clear HOST` skips its URLs."
            )
        return lines

    def _send_notification(self, summary: str) -> None:
        from crawlers.extensions.mail import send_mail

        error, outcome = self._run.error, self._run.outcome
        reason = outcome.reason if outcome and not error else FinishReason.FAILED
        subject = f"Crawl {self._crawl.name}: {reason}"
        text = escape_controls(f"Error: {error}\n\n{summary}" if error else summary)
        try:
            send_mail(self._crawler.settings, self._options.notify, subject, text)
        except CrawlError as mail_error:
            logger.error("%s", mail_error)

    def _announce(self, text: str) -> None:
        self._crawler.signals.send_catch_log(signals.message_shown, text=text)
        self._print_text(text)

    def _print_text(self, text: str) -> None:
        if self._is_shown:
            self._status_line.clear()
            print(escape_controls(text), file=sys.stderr, flush=True)
            if self._has_log_file:
                logger.info("%s", escape_controls(text))
