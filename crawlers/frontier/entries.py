"""Turns a URL into a queue entry, or into the row that says why it is skipped."""

from collections.abc import Mapping

from crawlers.frontier.discovery import CUSTOM_IDENTITY_PREFIX
from crawlers.frontier.hooks import NO_HOOKS, CrawlHooks
from crawlers.frontier.url_filter import DiscoverySource, FilterResult, UrlFilter
from crawlers.items import PAGE
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_origin, strip_userinfo
from crawlers.parsing.urls.scope import CrawlScope
from crawlers.parsing.urls.skip_reasons import MAX_URL_LENGTH, SkipReason
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord, SkipRow
from crawlers.storage.shared_state import SharedState


class EntryFactory:
    """Start URLs and their redirects also add their sites to the scope in `state`."""

    def __init__(
        self, options: CrawlOptions, hooks: CrawlHooks, state: SharedState, url_filter: UrlFilter
    ) -> None:
        self._resource_kinds = options.resources
        self._get_custom_identity = hooks.identity_of
        self.state = state
        self.url_filter = url_filter
        self.fingerprinter = options.build_fingerprinter()
        self._start_urls = {
            self.fingerprinter.rewrite_url(strip_userinfo(url)) for url in options.url
        }

    def create_entry(
        self,
        found_url: str,
        kind: str,
        depth: int,
        found_on: str | None,
        source: DiscoverySource,
        link_result: FilterResult | None = None,
    ) -> QueueEntry | SkipRow:
        """`link_result` is that of `UrlFilter.check_link`, and applies if the URL is allowed."""
        url = self.fingerprinter.rewrite_url(found_url)
        if url is None:
            return self.create_skip(found_url, SkipReason.MALFORMED, "rewrite", found_on)
        result = self.url_filter.check_url(url, kind, depth, source)
        if not result.reason and link_result:
            result = link_result
        if result.reason:
            return self.create_skip(url, result.reason, result.rule, found_on)
        key = self.fingerprinter.get_fingerprint(url)
        rank = self.url_filter.get_rank(url, depth, source)
        entry = QueueEntry(key, url, kind, depth, found_on, rank, result.external)
        get_identity = self._get_custom_identity
        if get_identity and entry.is_page and (identity := get_identity(url)) is not None:
            entry.key, entry.record_key_override = f"{CUSTOM_IDENTITY_PREFIX}{identity}", key
        return entry

    def create_start_entry(self, start_url: str) -> QueueEntry | SkipRow:
        url = self.fingerprinter.rewrite_url(start_url)
        if url and url.startswith(HTTP_PREFIXES):
            self._add_root(url)
        outcome = self.create_entry(start_url, PAGE, 0, None, DiscoverySource.START)
        if isinstance(outcome, QueueEntry):
            outcome.start = outcome.url
        return outcome

    def create_redirect_entry(
        self,
        parent: QueueEntry,
        target_url: str,
        source: DiscoverySource = DiscoverySource.REDIRECT,
    ) -> QueueEntry | SkipRow:
        """A redirect is a link at the same depth, so every rule applies to it."""
        url = self.fingerprinter.rewrite_url(target_url) or ""
        is_http = url.startswith(HTTP_PREFIXES)
        is_logout = is_http and self.url_filter.check_subrequest(url) == SkipReason.LOGOUT
        start = None if is_logout else parent.start
        # One path of a long `url_file` that redirects to another site does not add that site.
        if start and is_http and (start in self._start_urls or start == get_origin(start) + "/"):
            self._record_start_redirect(start, parent.url, url)
        source = DiscoverySource.START if start else source
        outcome = self.create_entry(target_url, parent.kind, parent.depth, parent.url, source)
        if isinstance(outcome, QueueEntry):
            outcome.staleness = parent.staleness
            outcome.hop_count = parent.hop_count + 1
            outcome.redirected_from = [*parent.redirected_from, parent.url]
            outcome.start = None if outcome.external else start
            if outcome.key == parent.key:
                # `identity_of` makes both URLs one page, and only the target has its content.
                outcome.key, outcome.record_key_override = outcome.record_key, None
        return outcome

    def create_skip(
        self, url: str, reason: SkipReason, rule: str | None, found_on: str | None
    ) -> SkipRow:
        url = url[: MAX_URL_LENGTH + 1]
        is_invalid = reason in (SkipReason.MALFORMED, SkipReason.TOO_LONG)
        key = url if is_invalid else self.fingerprinter.get_fingerprint(url)
        return SkipRow(key, url, reason, rule, found_on)

    def create_malformed_skip(self, href: str, found_on: str) -> SkipRow:
        return self.create_skip(strip_userinfo(href), SkipReason.MALFORMED, None, found_on)

    def restore_entry(self, record: CrawlRecord) -> QueueEntry:
        """Return the entry that `record` came from, without its tries and its trap state."""
        item = record.item
        kind = item.kind if item.kind in self._resource_kinds else PAGE
        rank = self.url_filter.get_rank(item.url, item.depth)
        entry = QueueEntry(
            record.key, item.url, kind, item.depth, item.found_on, rank, item.external
        )
        entry.redirected_from = item.redirected_from
        if record.entry:
            entry.key, entry.request = record.entry["key"], record.entry["request"]
            entry.record_key_override = record.key
        if item.depth == 0 and not item.external:
            entry.start = item.found_on or item.url
        return entry

    def _record_start_redirect(self, start_url: str, source_url: str, target_url: str) -> None:
        root = self.state.scope.get_root(source_url)
        if target_url == source_url + "/" and self.state.get_root_source(root) == source_url:
            # /docs is a directory, so `scope=path` does not mean its parent.
            self.state.set_root_source(root, "")
        self._add_root(target_url, restore=True)
        if get_origin(target_url) != get_origin(start_url):
            self.state.add_start_redirect(start_url, target_url)

    def _add_root(self, url: str, *, restore: bool = False) -> None:
        """With `restore`, a root that was removed is added again."""
        root = self.state.scope.get_root(url)
        known_source = self.state.get_root_source(root)
        if known_source is None or (restore and not known_source):
            self.state.set_root_source(root, url)
        elif known_source not in (url, ""):
            self.state.set_root_source(root, "*")


def build_entry_factory(
    options: CrawlOptions, hooks: CrawlHooks = NO_HOOKS, shared_values: Mapping[str, str] = {}
) -> EntryFactory:
    """Return a factory with its own `SharedState`, which starts with `shared_values`."""
    state = SharedState(CrawlScope(options.scope, options.ignore_case))
    state.apply_values(shared_values)
    return EntryFactory(options, hooks, state, UrlFilter(options, hooks, state))


def build_final_skip(entry: QueueEntry, reason: SkipReason, rule: str | None = None) -> SkipRow:
    """Return the row for an entry that was queued, and is not going to be fetched."""
    stored = entry.to_dict() if reason.is_retryable or reason.is_learned else None
    key, url = entry.record_key, entry.url
    return SkipRow(key, url, reason, rule, entry.found_on, final=True, entry=stored)
