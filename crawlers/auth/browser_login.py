"""Logs in with a page action, in the browser."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scrapy.http import HtmlResponse

from crawlers.auth.form_login import FORM_STILL_SHOWN
from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.browser.render_job import BrowserUnavailableError
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.errors import CrawlError
from crawlers.parsing.login_forms import is_login_form
from crawlers.parsing.urls.resolve import resolve_url
from crawlers.storage.shared_state import SharedState

if TYPE_CHECKING:
    from crawlers.downloader.browser.renderer import PageRenderer


class BrowserLogin:
    """The login strategy of a crawl with page actions."""

    def __init__(
        self,
        renderer: PageRenderer,
        client: SubrequestClient,
        state: SharedState,
        redactor: SecretRedactor,
        start_urls: Sequence[str],
    ) -> None:
        self._renderer, self._client, self._state = renderer, client, state
        self._redactor, self._start_urls = redactor, start_urls
        self._login_actions = [action for action in renderer.actions if action.login_url]
        self.has_actions = bool(renderer.actions)
        self.declared_url = self._login_actions[0].login_url if self._login_actions else None
        """The `LOGIN_URL` of the first action that has one."""
        self.login_count = 0

    def get_login_url(self, base_url: str) -> str | None:
        """Return the login page, if it is known. `base_url` stands in for a start URL."""
        if self.declared_url:
            return resolve_url((*self._start_urls, base_url)[0], self.declared_url)
        return self._state.get_browser_login_url() if self.has_actions else None

    async def log_in(self, url: str) -> str | None:
        """Run the actions for `url`. Return the cause of a failure, or None.

        Raises CrawlError if there is no browser.
        """
        try:
            request = build_subrequest(url, meta={"dont_obey_robotstxt": True})
            response = await self._client.follow_redirects(request)
            actions = self._login_actions or [
                action for action in self._renderer.actions if action.matches_url(response.url)
            ]
            if not isinstance(response, HtmlResponse) or not actions:
                return "it is not an HTML page that matches the URLS of an action"
            result = await self._renderer.render_login_page(response, actions)
        except BrowserUnavailableError as error:
            raise CrawlError(str(error)) from None
        except (FetchError, RequestSkipped) as error:
            return str(error)
        # A site that still accepts the previous login does not show its form.
        has_previous_login = self._state.get_browser_login_url() is not None
        if result.has_logged_in or (has_previous_login and not is_login_form(result.snapshot.html)):
            self.record_login(url)
            return None
        failures = (f"{error['action']}: {error['error']}" for error in result.action_errors)
        return next(failures, FORM_STILL_SHOWN)

    def record_login(self, url: str) -> None:
        """Count a login on the page `url`, and share that page with the other workers."""
        self.login_count += 1
        self._state.add_browser_login_url(self._redactor.redact_url(url))
