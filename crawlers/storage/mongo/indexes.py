"""The indexes, defined so that other programs can use collections of the same names.

An index that could reject a foreign document, as a duplicate or for parallel arrays, is partial.
Index names have a prefix, except in databases that version 0.1 created.
"""

from typing import Any

from pymongo import IndexModel
from pymongo.collection import Collection
from pymongo.errors import OperationFailure

from crawlers.storage.mongo.items import CRAWL, KEY, PAGE
from crawlers.storage.mongo.server import Document

EXISTS = {"$exists": True}
FAILED = {"$or": [{"error": {"$type": "string"}}, {"status": {"$gte": 400}}]}
_PREFIX = "crawlers_"
_INDEX_NOT_FOUND = 27


def _define_index(name: str, fields: list[str], where: Document, **options: Any) -> IndexModel:
    return IndexModel(fields, name=_PREFIX + name, partialFilterExpression=where, **options)


_KEY_INDEX = _define_index("key", ["crawl", "key"], {"crawl": EXISTS, "key": EXISTS}, unique=True)
_ORDER_INDEX = _define_index("order", ["crawl", "_id"], {"crawl": EXISTS})
_OUTCOME_FIELDS = ["crawl", "status", "error", "kind", "link_status", "rendered", "elapsed_ms"]
_INDEXES = {
    "records": [
        _KEY_INDEX,
        _ORDER_INDEX,
        _define_index("outcome", _OUTCOME_FIELDS, {"crawl": EXISTS}),
        _define_index("failed", ["crawl", "_id"], FAILED),
        _define_index("url", ["url"], {"url": EXISTS}),
    ],
    "bodies": [_KEY_INDEX],
}
_ITEM_INDEXES = [
    _define_index("key", [CRAWL, KEY], {CRAWL: EXISTS}, unique=True),
    _define_index("order", [CRAWL, "_id"], {CRAWL: EXISTS}),
    _define_index("page", [CRAWL, PAGE], {CRAWL: EXISTS}),
]


def find_indexes(collection: Collection[Document]) -> dict[str, str]:
    """Return the stored name of each of this project's indexes, by its name without the prefix."""
    names = {}
    for index in collection.list_indexes():
        name = index["name"]
        if name.startswith(_PREFIX):
            names[name.removeprefix(_PREFIX)] = name
        elif next(iter(index["key"])) in ("crawl", CRAWL):
            names.setdefault(name, name)
    return names


def create_indexes(collection: Collection[Document]) -> None:
    """Create the missing indexes of `collection`, which contains records, bodies or rows."""
    indexes = _INDEXES.get(collection.name, [_KEY_INDEX, _ORDER_INDEX])
    _create_missing_indexes(collection, indexes, find_indexes(collection))


def create_item_indexes(collection: Collection[Document]) -> None:
    """Index a collection of items, and replace the unique index of version 0.1.

    That index is not partial, so it admits only one document without `_crawl` and `_key`.
    """
    existing = find_indexes(collection)
    has_full_index = existing.get("key") == "key"
    if has_full_index:
        del existing["key"]
    _create_missing_indexes(collection, _ITEM_INDEXES, existing)
    if has_full_index:
        try:
            collection.drop_index("key")
        except OperationFailure as error:
            if error.code != _INDEX_NOT_FOUND:
                raise


def _create_missing_indexes(
    collection: Collection[Document], indexes: list[IndexModel], existing: dict[str, str]
) -> None:
    missing = [
        index for index in indexes if index.document["name"].removeprefix(_PREFIX) not in existing
    ]
    if missing:
        collection.create_indexes(missing)
