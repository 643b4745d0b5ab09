"""Restores the secrets that were removed from a spider's request before it was queued."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from functools import partial

from scrapy import Request

from crawlers.auth.secret_store import SecretStore
from crawlers.caching import SingleFlightCache
from crawlers.downloader.failures import FetchError, RequestRescheduled
from crawlers.items import ErrorCode
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.shared_state import SharedState

type _SecretKey = tuple[str, str]

_MAX_REFETCHES = 10_000
_pending_keys: ContextVar[tuple[_SecretKey, ...]] = ContextVar("pending_secrets", default=())
"""The secrets that the current task is refetching. Waiting for one of them would deadlock."""


class SecretInjector:
    """If this run lacks a secret, `replay_entry` repeats the callback that first yielded it."""

    def __init__(
        self,
        secret_store: SecretStore,
        state: SharedState,
        replay_entry: Callable[[QueueEntry], Awaitable[dict[str, set[str]]]],
    ) -> None:
        self._secret_store, self._state, self._replay_entry = secret_store, state, replay_entry
        self._refetches = SingleFlightCache[_SecretKey, Exception | None](_MAX_REFETCHES)

    async def inject_secrets(self, request: Request, tags: Mapping[str, str]) -> Request:
        """Return `request`, or a copy, with the secrets in `tags`. Raises FetchError."""
        store = self._secret_store
        for key in tags.items():
            if not store.has_secret(*key) and key not in _pending_keys.get():
                source = self._state.get_secret_source(*key)
                refetch = source and partial(self._refetch_secret, source, *key)
                if refetch and (error := await self._refetches.get(key, refetch)):
                    raise error
            store.renew_secret(*key)
            if not store.has_secret(*key):
                field_path = key[0].partition(" ")[2]
                cause = f"{field_path} is never stored, and no callback of this run yielded it"
                raise FetchError(ErrorCode.LOGIN_REQUIRED, cause, is_final=True)
            request = store.inject_secret(request, *key)
        return request

    async def _refetch_secret(self, source: QueueEntry, label: str, tag: str) -> Exception | None:
        """A failure is returned, so that it is cached and `source` is replayed only once."""
        _pending_keys.set((*_pending_keys.get(), (label, tag)))
        try:
            tags_by_label = await self._replay_entry(source)
        except RequestRescheduled:
            raise
        except Exception as error:
            return error
        self._secret_store.renew_secret(label, tag, tags_by_label.get(label, set()))
        return None
