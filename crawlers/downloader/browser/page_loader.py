"""Renders one job in a tab: loads the page, waits for it, runs the actions, and scrolls."""

import asyncio

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PlaywrightTimeoutError

from crawlers.downloader.browser.messages import ActionPhase
from crawlers.downloader.browser.render_job import (
    DomSnapshot,
    RenderDeadline,
    RenderJob,
    RenderResult,
    summarize_error,
)
from crawlers.downloader.browser.spa_navigation import SpaNavigationValidator
from crawlers.downloader.browser.tab import BrowserTab
from crawlers.options import CrawlOptions
from crawlers.parsing.login_forms import is_login_form
from crawlers.parsing.urls.resolve import get_origin, is_different_page


class PageLoader:
    """One attempt at `job` in `tab`."""

    def __init__(
        self,
        tab: BrowserTab,
        job: RenderJob,
        options: CrawlOptions,
        spa_validator: SpaNavigationValidator,
    ) -> None:
        self._tab, self._job, self._options, self._spa_validator = tab, job, options, spa_validator
        self._result, self._deadline = RenderResult(job), RenderDeadline()

    async def load_page(self) -> RenderResult:
        """A page that is not idle in time is read as it is. One that hangs raises TimeoutError."""
        tab, job, options, result = self._tab, self._job, self._options, self._result
        snapshot_timeout = options.timeout / 5
        timeout = options.timeout - snapshot_timeout + options.wait + options.initial_wait
        try:
            async with self._deadline.enforce_timeout(
                timeout, options.host_unavailable_timeout, lambda: tab.network.is_busy
            ):
                snapshot = await self._try_route_change() or await self._load_document()
                tab.last_snapshot = snapshot
                if job.actions and not result.redirect_url:
                    snapshot = await self._run_actions(snapshot)
                while options.scroll and not result.has_navigated and await tab.scroll_down():
                    snapshot = await tab.wait_until_idle()
        except TimeoutError:
            tab.app_id, result.has_timed_out = None, True
            snapshot = await asyncio.wait_for(tab.take_snapshot(), snapshot_timeout)
            has_run_actions = tab.action_phase != ActionPhase.NOT_STARTED
            has_left_page = has_run_actions and is_different_page(job.url, snapshot.url)
            if has_left_page or not tab.is_document_served:
                raise
        # Only a page that was read counts. In a tab that died, every request seems to hang.
        tab.network.record_long_polls()
        for url in tab.network.list_pending_urls():
            result.add_failed_request(url, error="unanswered")
        if job.actions or result.redirect_url:
            tab.app_id = None
        result.snapshot = snapshot
        return result

    async def _try_route_change(self) -> DomSnapshot | None:
        """Navigate inside the tab's app. Return None if the page needs a full load."""
        tab, app_id, result = self._tab, self._job.app_id, self._result
        validator, previous = self._spa_validator, tab.last_snapshot
        if not (app_id and tab.app_id == app_id and previous and validator.can_navigate(app_id)):
            return None
        await tab.change_route(result, self._deadline)
        snapshot = await self._wait_until_ready(self._options.wait)
        is_valid = validator.validate_navigation(app_id, previous, snapshot)
        if is_valid and not (result.js_errors or result.failed_requests or result.redirect_url):
            return snapshot
        result.js_errors, result.failed_requests, result.action_errors = [], [], []
        result.redirect_url = None
        return None

    async def _load_document(self) -> DomSnapshot:
        tab, options, origin = self._tab, self._options, get_origin(self._job.url)
        initial_wait = 0 if origin in tab.loaded_origins else options.initial_wait
        tab.loaded_origins.add(origin)
        tab.app_id = self._job.app_id
        await tab.load_document(self._result, self._deadline)
        snapshot = await self._wait_until_ready(options.wait + initial_wait)
        if self._job.app_id:
            self._spa_validator.record_full_load(snapshot)
        return snapshot

    async def _wait_until_ready(self, extra_seconds: float) -> DomSnapshot:
        tab, options = self._tab, self._options
        snapshot = await tab.wait_until_idle()
        if self._result.redirect_url:
            return snapshot
        if selector := None if self._job.is_login else options.wait_for:
            try:
                element = tab.page.locator(f"css={selector}").first
                await element.wait_for(state="attached", timeout=options.timeout * 1000 / 2)
            except PlaywrightTimeoutError:
                self._result.add_action_error("wait_for", f"nothing matches {selector}")
        await asyncio.sleep(extra_seconds)
        return await tab.wait_until_idle() if selector or extra_seconds else snapshot

    async def _run_actions(self, before: DomSnapshot) -> DomSnapshot:
        """Return the snapshot after the actions, or `before` if they navigate to another page."""
        tab, actions, result = self._tab, self._job.actions, self._result
        tab.action_phase, after = ActionPhase.RUNNING, before
        for action in actions:
            tab.network.reset_polling_detection()
            try:
                await asyncio.wait_for(action.run(tab.page), self._options.timeout / 2)
            except Exception as error:
                if isinstance(error, Error) and "crashed" in error.message:
                    raise
                # A script that submits a form destroys its own execution context.
                if "context was destroyed" not in str(error):
                    result.add_action_error(action.name, summarize_error(error))
            tab.network.reset_polling_detection()
            after = await tab.wait_until_idle()
        tab.action_phase = ActionPhase.FINISHED
        ran_login_action = any(action.login_url for action in actions) and not result.action_errors
        attempted_login = ran_login_action or is_login_form(before.html)
        result.has_logged_in = attempted_login and not is_login_form(after.html)
        if is_different_page(before.url, after.url):
            result.action_url = after.url
            return before
        return after
