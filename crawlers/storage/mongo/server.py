"""The connection to MongoDB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pymongo import MongoClient, WriteConcern, errors
from pymongo.collection import Collection
from pymongo.database import Database

from crawlers.errors import BackendUnavailableError, CrawlError, UsageError

type Document = dict[str, Any]

_TIMEOUTS = {"serverSelectionTimeoutMS": 5000, "connectTimeoutMS": 5000, "socketTimeoutMS": 300_000}
_AUTH_ERROR_CODES = (13, 18)
# The server is shutting down or stepping down.
_RETRYABLE_CODES = (89, 91, 189, 262, 10107, 11600, 11602, 13435, 13436)
_DUPLICATE_KEY, _VALIDATION_FAILED = 11000, 121
_UPSERT_ATTEMPTS = 5


def write_in_bulk(collection: Collection[Document], operations: list[Any]) -> None:
    """Run idempotent operations in order.

    A duplicate key is transient if two workers upsert it at once, and permanent if it violates
    another program's unique index, so the number of attempts is bounded.
    """
    for attempt in range(1, _UPSERT_ATTEMPTS + 1):
        try:
            collection.bulk_write(operations)
            return
        except errors.BulkWriteError as error:
            failure = (error.details["writeErrors"] or [{}])[0]
            if failure.get("code") not in (_DUPLICATE_KEY, _VALIDATION_FAILED):
                raise
            if attempt == _UPSERT_ATTEMPTS:
                raise CrawlError(
                    f"An index or validator of the MongoDB collection {collection.full_name} "
                    f"rejects the crawl's documents: {failure['errmsg'][:200]}. Remove it, or "
                    "name another database in MONGO_URI."
                ) from None


class MongoServer:
    """A connection pool for `uri`. `location` is the URI without credentials."""

    def __init__(self, uri: str) -> None:
        timeouts: Document = {
            name: value for name, value in _TIMEOUTS.items() if name.lower() not in uri.lower()
        }
        try:
            # pymongo's warnings and errors quote parts of the URI, which can include the password.
            with warnings.catch_warnings(action="ignore"):
                self._client: MongoClient[Document] = MongoClient(
                    uri, appname="crawlers", **timeouts
                )
            database = self._client.get_default_database("crawlers")
        except errors.PyMongoError, ValueError:
            raise UsageError(
                "The MongoDB URI is not valid, or its host is unknown. Use the form "
                "mongodb://user:password@host:27017/database, with the password percent-encoded."
            ) from None
        # A page is acknowledged to the queue once it is written, so the write must be durable.
        concern = database.write_concern
        if concern.is_server_default:
            concern = WriteConcern(w="majority", j=True)
        self._database = database.with_options(write_concern=concern)
        addresses = self._client.topology_description.server_descriptions()
        hosts = ",".join(sorted(f"{host}:{port}" for host, port in addresses))
        self.location = f"mongodb://{hosts}/{database.name}"

    @contextmanager
    def use_database(self) -> Iterator[Database[Document]]:
        """Yield the database, and convert its errors to a CrawlError that names the server."""
        try:
            yield self._database
        except errors.ConnectionFailure as error:
            cause = str(error).partition(" (configured")[0].partition(", Timeout")[0]
            cause = cause.rpartition("] ")[2].rpartition(": ")[2][:200]
            raise BackendUnavailableError(
                f"Cannot reach MongoDB at {self.location}: {cause}."
            ) from None
        except errors.PyMongoError as error:
            details = getattr(error, "details", None) or {}
            failures = details.get("writeErrors") or details.get("writeConcernErrors")
            failure = failures[0] if failures else details
            if (code := failure.get("code")) in _AUTH_ERROR_CODES:
                raise CrawlError(
                    f"MongoDB at {self.location} refused the login. Check the URI's credentials."
                ) from None
            error_type = BackendUnavailableError if code in _RETRYABLE_CODES else CrawlError
            cause = str(failure.get("errmsg", error))[:200].rstrip(".")
            raise error_type(f"MongoDB at {self.location} rejected a command: {cause}.") from None

    def close(self) -> None:
        self._client.close()
