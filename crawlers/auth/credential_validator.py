"""Decides whether a site accepts the credentials in the options, which a run cannot renew."""

import re

from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.expiry import ExpiryProbe
from crawlers.downloader.failures import RequestRescheduled
from crawlers.errors import CrawlError
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.run_controller import RunController
from crawlers.options import CrawlOptions
from crawlers.storage.queue_entry import QueueEntry
from crawlers.terminal import get_command_name

_MAX_DENIED_PAGES = 50
"""A run with many start URLs pauses if this many are denied before any is fetched."""
_SECRET_HEADER_NAME = re.compile(r"auth|cookie|token|key|secret|pass|sess|jwt|sign", re.I)


class CredentialValidator:
    """Pauses the run if the credentials have expired or were never valid."""

    def __init__(
        self,
        options: CrawlOptions,
        credentials: SiteCredentials,
        probe: ExpiryProbe,
        run: RunController,
        frontier: Frontier,
        batch_writer: BatchWriter,
    ) -> None:
        self._options, self._credentials, self._probe = options, credentials, probe
        self._run, self._frontier, self._batch_writer = run, frontier, batch_writer
        self.option_names = [
            name for name in options.credentials if name not in ("scripts", "form_auth")
        ]
        """The options that hold credentials."""
        self._has_secret = self.option_names != ["headers"] or any(
            map(_SECRET_HEADER_NAME.search, options.headers)
        )
        self._denied_entry: QueueEntry | None = None
        self._denied_count = 0
        self._is_accepted = False

    def sends_secret_to(self, url: str) -> bool:
        """Return whether a request for `url` has more than headers such as `X-Api-Version`."""
        return self._has_secret and self._applies_to(url)

    async def check_denied_page(self, entry: QueueEntry, url: str, status: int) -> bool:
        """Return whether a later run should retry `url`, which responded with a login challenge.

        Raises CrawlError if the credentials have expired.
        """
        options, probe = self._options, self._probe
        if not self._applies_to(url):
            return False
        if self._run.outcome:
            raise RequestRescheduled
        if await probe.has_expired(url):
            raise self.build_expiry_error(url)
        if not self._has_secret:
            return False
        # Behind Basic authentication, the application may have a login form of its own.
        may_be_inner_form = self.option_names == ["auth"] and status != 401
        if await probe.is_accepted() or (may_be_inner_form and await probe.requires_http_auth(url)):
            self._is_accepted = True
            return bool(options.login)
        self._denied_entry = entry
        self._denied_count += 1
        is_only_start = entry.start and len(options.url) == 1 and not options.url_file
        are_all_denied = self._denied_count >= _MAX_DENIED_PAGES and not self._frontier.counts.done
        if not probe.has_accessible_page and (is_only_start or are_all_denied):
            raise self.build_expiry_error(url)
        return True

    def check_finished_run(self) -> None:
        """Fail the run if most pages were denied, and none showed that the credentials work."""
        entry, counts = self._denied_entry, self._frontier.counts
        if not entry or self._is_accepted or self._denied_count <= self._probe.accessible_count:
            return
        if self._run.outcome and counts.failed > counts.done:
            # The next run requeues all denied pages when it makes its first request.
            self._batch_writer.requeue_entries([entry])
            self._run.fail_run(self.build_expiry_error(entry.url))

    def build_expiry_error(self, denied_url: str) -> CrawlError:
        url = self._credentials.redactor.redact(denied_url)
        if self._options.login:
            return CrawlError(
                f"The login has expired: {url} denies access. Save a new one with "
                f"`{get_command_name()} login {url} -o {self._options.login}`."
            )
        return CrawlError(
            f"The login has expired or is not accepted: {url} denies access. Run the same command "
            f"with a new value for {' or '.join(self.option_names) or 'the credentials'}."
        )

    def _applies_to(self, url: str) -> bool:
        return bool(
            self._options.login or (self.option_names and self._credentials.applies_to(url))
        )
