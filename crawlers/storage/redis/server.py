"""The connection to Redis, and its registry of crawls."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from scrapy.settings import BaseSettings, Settings
from scrapy_redis import connection, defaults  # type: ignore[import-untyped]

from crawlers.errors import BackendUnavailableError, CrawlError, UsageError
from crawlers.storage.jsontext import from_json, to_json
from crawlers.storage.repository import REDIS_ADDRESS_SETTINGS
from crawlers.storage.rows import CrawlInfo

_UNFINISHED_CRAWLS_KEY = "crawlers:crawls"
# Only the caller may retry, as a script may have run already. The timeouts detect a hung server.
_CLIENT_PARAMS = {
    "socket_connect_timeout": 4,
    "socket_timeout": 7,
    "retry_on_timeout": False,
    "retry": Retry(NoBackoff(), 0),
}
_RETRYABLE_ERRORS = (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError, OSError)


@cache
def _load_script(script: str) -> str:
    parts = (files(__package__).joinpath(f"{name}.lua") for name in ("common", script))
    return "".join(part.read_text("utf-8") for part in parts)


def get_key_prefix(name: str) -> str:
    return f"crawlers:{name}:"


class RedisServer:
    """A connection pool for `url`, or else for scrapy-redis's settings, such as `REDIS_HOST`.

    `location` is the address without credentials.
    """

    def __init__(self, url: str | None, settings: BaseSettings) -> None:
        params = _CLIENT_PARAMS | settings.getdict("REDIS_PARAMS")
        address_values = {name: settings[name] for name in REDIS_ADDRESS_SETTINGS}
        client_settings = Settings(address_values | {"REDIS_URL": url, "REDIS_PARAMS": params})
        try:
            self._client = connection.get_redis_from_settings(client_settings)
        except TypeError as error:
            raise UsageError(f"REDIS_PARAMS is not valid: {error}.") from None
        except ValueError:
            raise UsageError(
                "REDIS_URL is not valid. Use the form redis://:password@host:6379/0, "
                "with any / ? # or @ in the password percent-encoded."
            ) from None
        address = self._client.connection_pool.connection_kwargs
        # These are for the user's own values. The queue has its own format.
        address.update(decode_responses=False, encoding="utf-8")
        self.location = address.get("path") or f"{address.get('host')}:{address.get('port', 6379)}"
        self._start_urls_key = settings.get("REDIS_START_URLS_KEY", defaults.START_URLS_KEY)
        self._scripts: dict[str, Any] = {}

    @contextmanager
    def use_client(self) -> Iterator[Any]:
        """Yield the client, and convert its errors to a CrawlError that names the server."""
        try:
            yield self._client
        except redis.AuthenticationError:
            raise CrawlError(
                f"Redis at {self.location} refused the login. Check the credentials in REDIS_URL."
            ) from None
        except redis.OutOfMemoryError:
            raise CrawlError(
                f"Redis at {self.location} is out of memory. Raise its maxmemory, or delete "
                "crawls that are no longer needed."
            ) from None
        except _RETRYABLE_ERRORS as error:
            if isinstance(error, redis.ReadOnlyError):
                # After a failover, only a new connection reaches the new primary.
                self._client.connection_pool.disconnect(inuse_connections=False)
            cause = str(error).rstrip(".").rpartition(". ")[2]
            raise BackendUnavailableError(
                f"Cannot reach Redis at {self.location}: {cause}."
            ) from None
        except redis.RedisError as error:
            raise CrawlError(
                f"Redis at {self.location} rejected a command: {str(error)[:200]}"
            ) from None

    def run_script(self, script: str, info: CrawlInfo, arguments: list[bytes]) -> Any:
        """Run this package's file `script`.lua on the crawl `info`, and return its result."""
        if script == "join":
            self._check_eviction_policy()
        start_urls_key = self._start_urls_key % {"name": info.spider}
        keys = (get_key_prefix(info.key), _UNFINISHED_CRAWLS_KEY, start_urls_key)
        with self.use_client() as client:
            if script not in self._scripts:
                self._scripts[script] = client.register_script(_load_script(script))
            return self._scripts[script](keys, arguments)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold a lock across all machines. It expires after 15 seconds if its holder dies."""
        self._check_eviction_policy()
        lock = self._client.lock("crawlers:lock", timeout=15, sleep=0.02)
        with self.use_client():
            lock.acquire()
        try:
            yield
        finally:
            with suppress(redis.RedisError):
                lock.release()

    def register_crawl(self, info: CrawlInfo) -> None:
        """Add `info` to the unfinished crawls, so that other machines can join it by name."""
        with self.use_client() as client:
            client.hsetnx(_UNFINISHED_CRAWLS_KEY, info.key, to_json(info.to_dict()))

    def list_unfinished_crawls(self) -> list[CrawlInfo]:
        with self.use_client() as client:
            return [CrawlInfo(**from_json(text)) for text in client.hvals(_UNFINISHED_CRAWLS_KEY)]

    def find_ended_crawl(self, name: str) -> CrawlInfo | None:
        """Return the crawl `name` if it has ended and its end marker has not expired."""
        with self.use_client() as client:
            text = client.hget(get_key_prefix(name) + "ended", "info")
        return CrawlInfo(**from_json(text)) if text else None

    def close(self) -> None:
        self._client.close()

    def _check_eviction_policy(self) -> None:
        """Reject a server that may evict keys. Hosted servers often disable CONFIG, or INFO."""
        policy = None
        with self.use_client() as client:
            with suppress(redis.ResponseError):
                policy = client.info("memory").get("maxmemory_policy")
            with suppress(redis.ResponseError):
                policy = policy or client.config_get("maxmemory-policy").get("maxmemory-policy")
        if policy not in (None, "noeviction"):
            raise CrawlError(
                f"Redis at {self.location} has maxmemory-policy {policy}, so it may evict parts "
                "of the queue. Set maxmemory-policy to noeviction."
            )
