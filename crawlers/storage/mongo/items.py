"""Converts spider items to documents: the item's fields, and metadata with a `_` prefix."""

from bson.raw_bson import RawBSONDocument

from crawlers.storage.mongo.documents import DocumentCodec, has_plain_keys
from crawlers.storage.mongo.server import Document
from crawlers.storage.rows import ItemRow

CRAWL, KEY, PAGE = "_crawl", "_key", "_page"
_RESERVED_FIELDS = {"_id", CRAWL, KEY, PAGE, "_found_on", "_scraped_at", "_fields", "packed"}


def encode_item(item: ItemRow, crawl_name: str, codec: DocumentCodec) -> RawBSONDocument:
    """Encode `item`. If a field name is reserved or invalid, all fields go under `_fields`."""
    metadata = {CRAWL: crawl_name, KEY: item.key, PAGE: item.page, "_found_on": item.found_on}
    metadata["_scraped_at"] = item.scraped_at
    is_plain = has_plain_keys(item.fields) and not any("\0" in name for name in item.fields)
    is_inline = is_plain and _RESERVED_FIELDS.isdisjoint(item.fields)
    fields = item.fields if is_inline else {"_fields": item.fields}
    return codec.encode(fields | metadata, is_plain)


def decode_item(collection: str, document: Document) -> ItemRow:
    inline = {name: value for name, value in document.items() if name not in _RESERVED_FIELDS}
    key, page, fields = document[KEY], document[PAGE], document.get("_fields", inline)
    return ItemRow(key, collection, page, document["_found_on"], fields, document["_scraped_at"])
