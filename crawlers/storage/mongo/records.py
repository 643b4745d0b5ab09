"""Converts records to documents, and record queries to filters."""

import re

from crawlers.items import PAGE, Link
from crawlers.storage.mongo.indexes import EXISTS, FAILED
from crawlers.storage.mongo.server import Document
from crawlers.storage.rows import (
    PAGE_FIELDS,
    RECORD_FIELDS,
    RESOURCE_FIELDS,
    CrawlRecord,
    build_item,
)
from crawlers.storage.store import RecordQuery


def encode_record(record: CrawlRecord) -> Document:
    """Return the document of `record`, without its key and its bodies."""
    item = record.item
    names = PAGE_FIELDS if item.kind == PAGE else RESOURCE_FIELDS
    document = {name: getattr(item, name) for name in names}
    document["headers"] = [{"name": name, "value": value} for name, value in record.headers]
    document["has_body"] = bool(record.body or record.served_body)
    document |= {name: getattr(record, name) for name in RECORD_FIELDS}
    document["links"] = [*map(_encode_link, item.links)]
    return document


def decode_record(
    document: Document, bodies: dict[str, bytes | None], with_links: bool
) -> CrawlRecord:
    """`bodies` has the record's `body` and `served_body`, if they were loaded."""
    links = [Link(**link) for link in document["links"]] if with_links else []
    headers = [(header["name"], header["value"]) for header in document["headers"]]
    fields: Document = {name: document.get(name) for name in RECORD_FIELDS} | bodies
    return CrawlRecord(document["key"], build_item(document, links), headers, **fields)


def build_record_filter(query: RecordQuery) -> tuple[Document, str]:
    """Return the filter for `query`, and the name of the index that serves it."""
    conditions: list[Document] = [{}]
    if query.pages is not None:
        conditions.append({"kind": PAGE if query.pages else {"$ne": PAGE}})
    if query.failed:
        conditions.append(FAILED)
    if query.depth is not None:
        conditions.append({"depth": query.depth})
    if query.fetched_since:
        conditions.append({"fetched_at": {"$gte": query.fetched_since}})
    if query.script_groups:
        conditions.append({"script_group": {"$in": query.script_groups}})
    if query.matching:
        pattern = {"$regex": re.escape(query.matching).replace("\0", "x00"), "$options": "i"}
        conditions.append({"$or": [{"url": pattern}, {"title": pattern}]})
    if query.links_to:
        pattern = {"$regex": re.escape(query.links_to), "$options": "i"}
        conditions.append({"$or": [{"links.url": pattern}, {"packed": EXISTS}]})
    return {"$and": conditions, "key": EXISTS}, "failed" if query.failed else "order"


def _encode_link(link: Link) -> Document:
    """Omit the empty fields, because links are most of the written data."""
    document: Document = {"url": link.url, "kind": link.kind}
    if link.text is not None:
        document["text"] = link.text
    if link.region is not None:
        document["region"] = link.region
    if link.fragment is not None:
        document["fragment"] = link.fragment
    if link.rel is not None:
        document["rel"] = link.rel
    if link.malformed:
        document["malformed"] = True
    return document
