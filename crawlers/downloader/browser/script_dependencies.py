"""What the scripts of sampled pages loaded. While that is unchanged, a recrawl needs no samples."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from contextlib import closing
from hashlib import blake2b
from itertools import starmap
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import IgnoreRequest

from crawlers.caching import SingleFlightCache
from crawlers.downloader.context import RequestContext
from crawlers.downloader.failures import FetchError
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.frontier.url_filter import UrlFilter
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.shared_state import SharedState
from crawlers.storage.store import CrawlStore

if TYPE_CHECKING:
    from crawlers.auth.redaction import SecretRedactor

UNREPEATABLE = "?"
"""Replaces the URL of a dependency that a recrawl cannot request again."""
_MAX_DEPENDENCIES = 100
_MAX_CACHED_CHECKS = 50_000


def compute_version(body: bytes, headers: Iterable[tuple[str, str]] = ()) -> str:
    """Return the digest of `body` and, on a second line, the ETag in `headers`."""
    etags = (value for name, value in headers if name.lower() == "etag")
    return f"{blake2b(body, digest_size=8).hexdigest()}\n{next(etags, '')}"


def load_previous_state(repository: CrawlRepository, store: CrawlStore) -> SharedState:
    """Return the state of the crawl that `since` names, or an empty state. This blocks."""
    if not (previous_store := repository.open_previous_store(store)):
        return SharedState()
    with closing(previous_store):
        return SharedState.from_store(previous_store)


class ScriptDependencyCache:
    """Its keys are `ScriptSignature.code` digests."""

    def __init__(
        self,
        state: SharedState,
        load_state: Callable[[], Coroutine[Any, Any, SharedState]],
        client: SubrequestClient,
        url_filter: UrlFilter,
        redactor: SecretRedactor,
    ) -> None:
        self._state, self._load_previous_state = state, load_state
        self._client, self._url_filter, self._redactor = client, url_filter, redactor
        self._previous_state = SingleFlightCache[None, SharedState](1)
        self._checks = SingleFlightCache[str, bool](_MAX_CACHED_CHECKS)

    def add_dependencies(self, code_digest: str, versions: dict[str, str]) -> None:
        """Store `versions`, which is keyed by URL, for the next crawl."""
        if any(self._redactor.redact_url(url) != url for url in versions):
            versions = {UNREPEATABLE: ""}
        versions = (self._state.get_script_dependencies(code_digest) or {}) | versions
        if len(versions) > _MAX_DEPENDENCIES:
            versions = {UNREPEATABLE: ""}
        self._state.set_script_dependencies(code_digest, versions)

    async def are_unchanged(self, code_digest: str) -> bool:
        """Return whether each dependency still has the version that the previous crawl saw."""
        return await self._checks.get(code_digest, lambda: self._check_dependencies(code_digest))

    async def _check_dependencies(self, code_digest: str) -> bool:
        previous_state = await self._previous_state.get(None, self._load_previous_state)
        versions = previous_state.get_script_dependencies(code_digest)
        if versions is None or UNREPEATABLE in versions:
            return False
        if are_current := all(await asyncio.gather(*starmap(self._is_current, versions.items()))):
            self.add_dependencies(code_digest, versions)
        return are_current

    async def _is_current(self, url: str, version: str) -> bool:
        if self._url_filter.check_subrequest(url) or not self._client.is_running:
            return False
        digest, _, etag = version.partition("\n")
        context = RequestContext(is_external=not self._url_filter.is_on_site(url))
        request = build_subrequest(url, context, headers={"If-None-Match": etag or None})
        try:
            response = await self._client.download(request)
        except FetchError, IgnoreRequest:
            return False
        return response.status == 304 or compute_version(response.body).startswith(digest)
