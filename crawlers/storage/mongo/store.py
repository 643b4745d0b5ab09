"""The MongoDB implementation of CrawlStore."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import batched, chain
from typing import Any

from pymongo import DeleteMany, ReplaceOne, UpdateOne

from crawlers.storage.compression import compress_all, decompress
from crawlers.storage.mongo import items
from crawlers.storage.mongo.documents import DocumentCodec, has_plain_keys
from crawlers.storage.mongo.indexes import EXISTS, create_item_indexes, find_indexes
from crawlers.storage.mongo.records import build_record_filter, decode_record, encode_record
from crawlers.storage.mongo.server import Document, MongoServer, write_in_bulk
from crawlers.storage.rows import CrawlInfo, CrawlRecord, ItemField, ItemRow, StoredRow
from crawlers.storage.store import WITH_LINKS, CrawlStore, OutcomeCount, RecordQuery

CRAWLS = "crawls"
_BODY_FIELDS = {"body": "zstd", "served_body": "served_zstd"}
"""By attribute of a record, its field in the collection `bodies`."""


def get_row_collection(row_type: type[StoredRow]) -> str:
    return CRAWLS if row_type is CrawlInfo else row_type.table


def decode_row[R: StoredRow](row_type: type[R], document: Document) -> R:
    values: Document = {name: document.get(name) for name in row_type.get_columns()}
    return row_type(**values)


class MongoStore(CrawlStore):
    """The documents of the crawl `name`, in the collections that all crawls share."""

    def __init__(self, server: MongoServer, name: str) -> None:
        self._server = server
        self._name = name
        self.location = f"{server.location}, crawl {name}"
        self._index_names: dict[str, dict[str, str]] = {}
        with server.use_database() as database:
            self._codec = DocumentCodec(database, name)

    def write(self, records: Sequence[CrawlRecord] = (), rows: Sequence[StoredRow] = ()) -> None:
        """Write without a transaction, in an order that is safe to interrupt.

        Records are last, so a stored record has its body and rows. A page's previous items are
        deleted after its new items are written.
        """
        writes: dict[str, list[Any]] = defaultdict(list, {"bodies": [], ItemField.table: []})
        frames = compress_all(
            [getattr(record, name) for record in records for name in _BODY_FIELDS]
        )
        with self._server.use_database() as database:
            frames_by_record = batched(frames, len(_BODY_FIELDS), strict=True)
            for record, record_frames in zip(records, frames_by_record, strict=True):
                fields = zip(_BODY_FIELDS.values(), record_frames, strict=True)
                if blobs := {name: self._codec.store_blob(data) for name, data in fields if data}:
                    key = self._build_key(record.key)
                    writes["bodies"].append(ReplaceOne(key, key | blobs, upsert=True))
            for row in rows:
                if isinstance(row, ItemField) and not row.name:
                    create_item_indexes(database[row.collection])
                    self._index_names.pop(row.collection, None)
                name = row.collection if isinstance(row, ItemRow) else get_row_collection(type(row))
                writes[name].append(self._build_row_upsert(row))
            if page_keys := [record.item_page_key for record in records if record.item_page_key]:
                new_keys = [row.key for row in rows if isinstance(row, ItemRow)]
                page_items = {items.CRAWL: self._name, items.PAGE: {"$in": page_keys}}
                deletion = DeleteMany(page_items | {items.KEY: {"$nin": new_keys}})
                for name in self.get_collections():
                    writes[name].append(deletion)
            writes["records"] = [*map(self._build_record_upsert, records)]
            for collection, operations in writes.items():
                if operations:
                    write_in_bulk(database[collection], operations)

    def lookup_records(
        self, keys: Collection[str], query: RecordQuery = WITH_LINKS
    ) -> dict[str, CrawlRecord]:
        batches = self._iter_batches("records", {"key": {"$in": [*keys]}}, "key", query.links)
        return {record.key: record for record in self._decode_records(batches, query)}

    def iter_records(self, query: RecordQuery = WITH_LINKS) -> Iterator[CrawlRecord]:
        batch_size = 20 if query.body else 200 if query.links else 2000
        where, index = build_record_filter(query)
        batches = self._iter_batches("records", where, index, query.links, batch_size)
        return self._decode_records(batches, query)

    def list_records(self, query: RecordQuery, offset: int, limit: int) -> list[CrawlRecord]:
        where, index = build_record_filter(query)
        where["crawl"], hint = self._name, self._find_index("records", index)
        with self._server.use_database() as database:
            cursor = database.records.find(where, ["key"], offset, limit, hint=hint).sort("_id")
            keys = [document["key"] for document in cursor]
        return [*map(self.lookup_records(keys, query).__getitem__, keys)]

    def lookup_rows[R: StoredRow](self, row_type: type[R], keys: Collection[str]) -> dict[str, R]:
        where = {items.KEY if row_type is ItemRow else "key": {"$in": [*keys]}}
        return {row.key: row for row in self._find_rows(row_type, where, "key")}

    def iter_rows[R: StoredRow](
        self, row_type: type[R], non_null_column: str | None = None
    ) -> Iterator[R]:
        where: Document = {"key": EXISTS}
        if non_null_column:
            where[non_null_column] = {"$ne": None}
        return self._find_rows(row_type, {} if row_type is ItemRow else where, "order")

    def count_outcomes(self) -> list[OutcomeCount]:
        key = {name: f"${name}" for name in ("kind", "status", "error", "link_status", "rendered")}
        # MongoDB omits a missing field from the group's `_id`.
        return [
            OutcomeCount(**dict.fromkeys(key) | group.pop("_id") | group)
            for group in self._count_groups("records", key)
        ]

    def count_skips(self) -> dict[str, int]:
        join = {
            "from": "records",
            "localField": "key",
            "foreignField": "key",
            "pipeline": [{"$match": {"crawl": self._name}}, {"$project": {"_id": 0, "key": 1}}],
            "as": "records",
        }
        stages: list[Document] = [{"$lookup": join}, {"$match": {"records": []}}]
        groups = self._count_groups("skips", "$reason", *stages)
        return {group["_id"]: group["count"] for group in groups}

    def count_render_reasons(self) -> dict[str, int]:
        groups = self._count_groups("records", "$render_reason")
        return {group["_id"]: group["count"] for group in groups if group["_id"]}

    def count_items(self) -> dict[str, int]:
        names, where = self.get_collections(), {items.CRAWL: self._name}
        with self._server.use_database() as database:
            counts = {name: database[name].count_documents(where) for name in names}
        return {name: count for name, count in counts.items() if count}

    def close(self) -> None:
        """Do nothing: the catalog owns the connection."""

    def _find_index(self, collection: str, name: str) -> str | None:
        """Return the stored name of the index `name`, or None if `collection` lacks it."""
        if collection not in self._index_names:
            with self._server.use_database() as database:
                self._index_names[collection] = find_indexes(database[collection])
        return self._index_names[collection].get(name)

    def _find_rows(self, row_type: type[StoredRow], where: Document, index: str) -> Iterator[Any]:
        if row_type is ItemRow:
            for name in self.get_collections():
                for batch in self._iter_batches(name, where, index, crawl_field=items.CRAWL):
                    yield from (items.decode_item(name, document) for document in batch)
        else:
            batches = self._iter_batches(get_row_collection(row_type), where, index)
            yield from (decode_row(row_type, document) for document in chain.from_iterable(batches))

    def _build_key(self, key: str) -> Document:
        return {"crawl": self._name, "key": key}

    def _build_row_upsert(self, row: StoredRow) -> Any:
        if isinstance(row, ItemRow):
            item = items.encode_item(row, self._name, self._codec)
            return ReplaceOne({items.CRAWL: self._name, items.KEY: row.key}, item, upsert=True)
        key = self._build_key(row.key)
        values = key | row.to_dict()
        document = self._codec.encode(values, has_plain_keys(values))
        if row.replaces:
            return ReplaceOne(key, document, upsert=True)
        return UpdateOne(key, {"$setOnInsert": document}, upsert=True)

    def _build_record_upsert(self, record: CrawlRecord) -> Any:
        key = self._build_key(record.key)
        values = key | encode_record(record)
        is_plain = has_plain_keys([record.entry, values.get("js_errors")])
        return ReplaceOne(key, self._codec.encode(values, is_plain), upsert=True)

    def _decode_records(
        self, batches: Iterator[list[Document]], query: RecordQuery
    ) -> Iterator[CrawlRecord]:
        for batch in batches:
            bodies = {}
            if query.body and (keys := [record["key"] for record in batch if record["has_body"]]):
                with self._server.use_database() as database:
                    stored = database.bodies.find({"crawl": self._name, "key": {"$in": keys}})
                    bodies = {document["key"]: self._load_frames(document) for document in stored}
            for document in batch:
                frames = bodies.get(document["key"], {})
                contents = {name: decompress(frame) for name, frame in frames.items()}
                yield decode_record(document, contents, query.links)

    def _load_frames(self, document: Document) -> dict[str, bytes]:
        return {
            attribute: self._codec.load_blob(document[name])
            for attribute, name in _BODY_FIELDS.items()
            if name in document
        }

    def _iter_batches(
        self,
        collection: str,
        where: Document,
        index: str,
        with_links: bool = True,
        batch_size: int = 2000,
        crawl_field: str = "crawl",
    ) -> Iterator[list[Document]]:
        """Run a separate query for each batch, so that a slow reader causes no cursor timeout."""
        where, fields = where | {crawl_field: self._name}, None if with_links else {"links": False}
        hint = self._find_index(collection, index)
        while True:
            with self._server.use_database() as database:
                cursor = database[collection].find(where, fields, batch_size=batch_size, hint=hint)
                stored = [*cursor.sort("_id").limit(batch_size)]
                batch = [*map(self._codec.decode, stored)]
            yield batch
            if len(stored) < batch_size:
                return
            where |= {"_id": {"$gt": stored[-1]["_id"]}}

    def _count_groups(self, collection: str, key: Any, *stages: Document) -> list[Document]:
        group = {"_id": key, "count": {"$sum": 1}, "elapsed_ms": {"$sum": "$elapsed_ms"}}
        pipeline = [{"$match": {"crawl": self._name}}, *stages, {"$group": group}]
        with self._server.use_database() as database:
            return [*database[collection].aggregate(pipeline)]
