"""The crawls in one MongoDB database."""

from contextlib import suppress

from pymongo.errors import DuplicateKeyError

from crawlers.storage.mongo import items
from crawlers.storage.mongo.documents import DocumentCodec
from crawlers.storage.mongo.indexes import EXISTS, create_indexes
from crawlers.storage.mongo.server import MongoServer
from crawlers.storage.mongo.store import CRAWLS, MongoStore, decode_row, get_row_collection
from crawlers.storage.rows import (
    FORMAT_VERSION,
    ROW_TYPES,
    CrawlInfo,
    ItemRow,
    check_format_version,
)
from crawlers.storage.store import CrawlCatalog

# The crawl's CrawlInfo is deleted last, so that an interrupted deletion can be repeated.
_COLLECTIONS = ["records", "bodies"]
_COLLECTIONS += [
    get_row_collection(row_type) for row_type in ROW_TYPES[::-1] if row_type is not ItemRow
]
_IS_CRAWL = {"crawl": EXISTS, "$expr": {"$eq": ["$crawl", "$key"]}}


class MongoCatalog(CrawlCatalog):
    def __init__(self, uri: str) -> None:
        self._server = MongoServer(uri)
        self.location = self._server.location

    def list_crawls(self) -> list[CrawlInfo]:
        self._check_version()
        with self._server.use_database() as database:
            return [
                decode_row(CrawlInfo, DocumentCodec(database, document["key"]).decode(document))
                for document in database[CRAWLS].find(_IS_CRAWL).sort("started_at")
            ]

    def open(self, name: str) -> MongoStore | None:
        self._check_version()
        store = MongoStore(self._server, name)
        return store if store.get_row(CrawlInfo, name) else None

    def create(self, info: CrawlInfo) -> MongoStore:
        if self._check_version() != FORMAT_VERSION:
            # Documents of an earlier format only lack fields, so they need no change.
            with self._server.use_database() as database:
                for collection in _COLLECTIONS:
                    create_indexes(database[collection])
                with suppress(DuplicateKeyError):
                    update = {"$max": {"version": FORMAT_VERSION}}
                    database.format.update_one({"_id": "crawlers"}, update, upsert=True)
        store = MongoStore(self._server, info.key)
        if not store.get_row(CrawlInfo, info.key):
            store.write(rows=[info])
        return store

    def delete(self, name: str) -> None:
        item_collections = MongoStore(self._server, name).get_collections()
        with self._server.use_database() as database:
            DocumentCodec(database, name).delete_blobs()
            for collection in item_collections:
                database[collection].delete_many({items.CRAWL: name})
            for collection in _COLLECTIONS:
                database[collection].delete_many({"crawl": name, "key": EXISTS})

    def close(self) -> None:
        self._server.close()

    def _check_version(self) -> int | None:
        """Return the format version, or None in a new database. Raise CrawlError if too new."""
        with self._server.use_database() as database:
            version: int | None = (database.format.find_one("crawlers") or {}).get("version")
        check_format_version(version or 0, self.location)
        return version
