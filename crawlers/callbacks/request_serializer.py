"""Turns a spider's requests into what the queue stores, without their secrets."""

from collections.abc import Callable
from typing import Any

from scrapy import Request, Spider

from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.secret_store import SecretStore, find_passwords
from crawlers.frontier.lease import SpiderRequest, get_current_lease
from crawlers.frontier.serialization import serialize_request
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import resolve_url, split_fragment, strip_userinfo
from crawlers.storage.shared_state import SharedState


class RequestSerializer:
    """Moves each request's secrets to `secret_store`, and shares which entry yielded them."""

    def __init__(
        self,
        spider: Spider,
        options: CrawlOptions,
        state: SharedState,
        secret_store: SecretStore,
        redactor: SecretRedactor,
    ) -> None:
        self._spider, self._follows_links, self._state = spider, options.follow, state
        self._secret_store, self._redactor = secret_store, redactor
        self._get_route: Callable[[str], Any] | None = getattr(spider, "get_route", None)

    def serialize_request(self, request: Request) -> SpiderRequest:
        """Raises TypeError if `request` cannot be queued, or if it holds a password."""
        if find_passwords(request):
            raise TypeError(
                f"The request for {request.url[:200]} holds a password, so it cannot be queued. "
                "Yield it from a callback or from start."
            )
        serialized = serialize_request(request, self._spider)
        self._secret_store.extract_secrets(request.url, serialized)
        if "secrets" in serialized and (lease := get_current_lease()):
            inherited_tags = (lease.entry.request or {}).get("secrets", {})
            for label, tag in serialized["secrets"].items() - inherited_tags.items():
                self._state.add_secret_source(label, tag, lease.entry)
        absolute_url = resolve_url(request.url, request.url) or request.url
        url = strip_userinfo(split_fragment(absolute_url)[0])
        is_like_link = len(serialized) == 1 and self._is_link_callback(request.callback, url)
        if self._redactor:
            url = self._redactor.redact_url(url)
        return SpiderRequest(url, None if is_like_link else serialized)

    def extract_secrets(self, request: Request) -> dict[str, str]:
        """Keep the secrets of a request that is not queued. Return their tags, by label."""
        serialized = serialize_request(request, self._spider)
        self._secret_store.extract_secrets(request.url, serialized, is_queued=False)
        tags: dict[str, str] = serialized.get("secrets", {})
        return tags

    def _is_link_callback(self, callback: object, url: str) -> bool:
        """Return whether following a link to `url` would call `callback` too."""
        if not (self._get_route and self._follows_links):
            return False
        return callback in (None, self._get_route(url) or self._spider.parse)
