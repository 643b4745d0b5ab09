"""Turns a spider's requests into queue entries.

A request is queued separately from a link to its URL, so that its callback runs even if the link
was followed first. It suppresses that link, and the two share one record.
"""

from collections import Counter
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from crawlers.caching import BoundedDict
from crawlers.frontier.discovery import Discovery, SeenCache
from crawlers.frontier.entries import EntryFactory
from crawlers.frontier.lease import SpiderRequest
from crawlers.frontier.request_identity import RequestIdentity
from crawlers.frontier.serialization import SKIP_DUPEFILTER
from crawlers.frontier.url_filter import DiscoverySource
from crawlers.items import PAGE, FetchedItem
from crawlers.options import CrawlOptions
from crawlers.parsing.redirects import is_redirected_as_get
from crawlers.parsing.secret_detection import is_password_name
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.jsontext import to_json_bytes
from crawlers.storage.queue import UNLIMITED
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import RequestRow, SkipRow

_MAX_START_URLS = 100_000
_START_SEPARATOR, _REQUEST_SEPARATOR = " start ", " request "
_UNCACHED_FIELDS = {"method", "body", "dont_filter", SKIP_DUPEFILTER}
"""A request that has one of these is not identified by its URL alone."""
_UNFILTERED_KEY_FIELDS = ("callback", "cb_kwargs", "meta", "headers", "cookies")


def get_item_page_key(entry: QueueEntry) -> str:
    """Return the key that a page's items belong to. A start request has one of its own."""
    return entry.key if _START_SEPARATOR in entry.key else entry.record_key


class RequestEnqueuer:
    def __init__(
        self,
        options: CrawlOptions,
        entry_factory: EntryFactory,
        seen_cache: SeenCache,
        identity: RequestIdentity,
    ) -> None:
        self._identity = identity
        self._entry_factory, self._seen_cache = entry_factory, seen_cache
        self._follows_links = options.follow or options.discovers_sitemaps
        self._start_counts: BoundedDict[str, int] = BoundedDict(_MAX_START_URLS)
        self.start_token = ""
        """If it is set, unfiltered start requests differ from those of earlier runs."""

    def discover_start_request(self, request: SpiderRequest, token: str = "") -> Discovery:
        """For a request that no page led to. A `token` replaces `start_token`."""
        count = self._start_counts.put(request.url, self._start_counts.get(request.url, 0) + 1)
        token = token or self.start_token
        repetition = f"{token} {count}" if token else count
        discovery, outcome = Discovery(), self._entry_factory.create_start_entry(request.url)
        self._add_request(discovery, outcome, request.serialized, None, repetition)
        return discovery

    def discover_requests(self, parent: QueueEntry, requests: Iterable[SpiderRequest]) -> Discovery:
        discovery = Discovery(scope_version=self._entry_factory.state.scope_version)
        cached_depths = self._seen_cache.get_depths()
        uses_cache = not self._identity.has_custom_fingerprinter
        counts = Counter[str]()
        for url, serialized in requests:
            depth = 0 if serialized and "depth_reset" in serialized else parent.depth + 1
            if serialized and uses_cache and _UNCACHED_FIELDS.isdisjoint(serialized):
                seen_key = _REQUEST_SEPARATOR, url
                is_cached = cached_depths.get(seen_key, UNLIMITED) <= depth
                if is_cached or seen_key in discovery.seen_depths:
                    continue
                discovery.seen_depths[seen_key] = depth
            counts[url] += 1
            source = _get_source(serialized)
            outcome = self._entry_factory.create_entry(url, PAGE, depth, parent.url, source)
            self._add_request(discovery, outcome, serialized, f"{parent.key} {counts[url]}")
        return discovery

    def discover_redirect(
        self, parent: QueueEntry, item: FetchedItem, referrer: str | None
    ) -> Discovery:
        """Send the request of `parent` on to `item.redirect_to`, as a browser would."""
        assert parent.request and item.redirect_to
        serialized = dict(parent.request)
        reason = item.status if (item.status or 0) >= 300 else "meta refresh"
        serialized["redirect_reasons"] = [*serialized.get("redirect_reasons", ()), reason]
        if referrer is not None:
            serialized["headers"] = {
                name: values
                for name, values in serialized.get("headers", {}).items()
                if name.title() != "Referer"
            } | ({"Referer": [referrer]} if referrer else {})
        if is_redirected_as_get(serialized.get("method", "GET"), item.status):
            headers = serialized.get("headers", {}).items()
            serialized["headers"] = {
                name: values for name, values in headers if not name.startswith("Content-")
            }
            # Many POST requests redirect to one URL, which responds differently to each.
            serialized["dont_filter"] = True
            del serialized["method"]
            serialized.pop("body", None)
        origin = get_origin(parent.url)
        if get_origin(item.redirect_to) not in (origin, origin.replace("http:", "https:", 1)):
            # The proxy's credentials are not the site's, and without them the target goes direct.
            tags = serialized.pop("secrets", {})
            if proxy_tags := select_proxy_tags(tags):
                serialized["secrets"] = proxy_tags
            serialized.pop("cookies", None)
        is_start = _START_SEPARATOR in parent.key and not parent.request.get("method")
        discovery, source = Discovery(), _get_source(parent.request)
        outcome = self._entry_factory.create_redirect_entry(parent, item.redirect_to, source)
        self._add_request(
            discovery, outcome, serialized, None if is_start else parent.key, parent.key
        )
        return discovery

    def _add_request(
        self,
        discovery: Discovery,
        outcome: QueueEntry | SkipRow,
        serialized: dict[str, Any] | None,
        cause: str | None,
        repetition: int | str = 1,
    ) -> None:
        """`cause` and `repetition` distinguish equal unfiltered requests. A start has no cause."""
        discovery.add_outcome(outcome)
        if isinstance(entry := outcome, SkipRow):
            return
        if serialized is not None and not entry.external:
            link_key, record_key, identity = entry.key, entry.record_key, self._identity
            is_unfiltered = serialized.get("dont_filter") or serialized.get(SKIP_DUPEFILTER)
            is_custom = identity.has_custom_fingerprinter and not is_unfiltered
            key_parts = self._list_key_parts(entry.url, serialized, is_custom=is_custom)
            if is_unfiltered:
                key_parts += [cause, repetition, *map(serialized.get, _UNFILTERED_KEY_FIELDS)]
            separator = _START_SEPARATOR if cause is None and is_unfiltered else _REQUEST_SEPARATOR
            digest = blake2b(to_json_bytes(key_parts), digest_size=8).hexdigest()
            entry.key = identity.get_url_key(entry.url, link_key) + separator + digest
            entry.request = serialized
            replaces_link = "method" not in serialized and not (cause and is_unfiltered)
            is_link_page = "body" not in serialized and identity.is_same_page(entry.url, link_key)
            entry.record_key_override = record_key if replaces_link and is_link_page else None
            if is_custom:
                # Requests for one URL may differ, and requests for two may be duplicates.
                entry.key = f"fingerprint{separator}{digest}"
                entry.record_key_override = record_key + separator + digest
            if replaces_link and self._follows_links:
                discovery.suppressed_keys.append(link_key)
            if priority := serialized.get("priority"):
                url_filter = self._entry_factory.url_filter
                entry.rank = url_filter.get_rank(entry.url, entry.depth, priority=priority)
        discovery.rows.append(RequestRow(entry.key, entry.to_dict()))

    def _list_key_parts(
        self, url: str, serialized: dict[str, Any], *, is_custom: bool
    ) -> list[Any]:
        """The tag of a value that was removed as a possible secret stands in for that value."""
        tags = serialized.get("secrets", {})
        if is_custom:
            return [self._identity.compute_custom_fingerprint(url, serialized), *tags.values()]
        # A queued body has no real password, but a field such as `ski_pass` is removed too.
        field_tags = (
            tags[label] for label in tags if is_password_name(label.partition(" body ")[2])
        )
        return [serialized.get("method"), serialized.get("body"), *field_tags]


def _get_source(serialized: dict[str, Any] | None) -> DiscoverySource:
    allows_offsite = serialized and (
        serialized.get("dont_filter") or serialized.get("meta", {}).get("allow_offsite")
    )
    return DiscoverySource.OFFSITE_REQUEST if allows_offsite else DiscoverySource.REQUEST


def select_proxy_tags(tags: dict[str, str]) -> dict[str, str]:
    """Return those of a request's secret tags that stand for its `meta["proxy"]`."""
    return {label: tag for label, tag in tags.items() if label.endswith(" meta proxy")}
