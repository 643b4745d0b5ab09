"""Encodes documents that exceed the limits of BSON."""

import re
from hashlib import sha256
from typing import Any

import bson
import zstandard
from bson.errors import BSONError
from bson.raw_bson import RawBSONDocument
from gridfs import GridFSBucket
from pymongo.database import Database

from crawlers.storage.jsontext import from_json, is_storable, to_json_bytes
from crawlers.storage.mongo.server import Document

_MAX_DOCUMENT_BYTES = 15_000_000
_MAX_INLINE_BYTES = 4_000_000
_MAX_NESTING = 90
_MAX_SCALAR_LENGTH = 100_000


def has_plain_keys(value: Any, nesting: int = 0) -> bool:
    """Return whether `value` has no `$` keys, which MongoDB interprets, and no excess nesting."""
    if isinstance(value, dict):
        if any(key.startswith("$") for key in value):
            return False
        value = [*value.values()]
    return not isinstance(value, list) or (
        nesting < _MAX_NESTING and all(has_plain_keys(child, nesting + 1) for child in value)
    )


class DocumentCodec:
    """Encodes the documents of one crawl, and stores its large blobs in GridFS."""

    def __init__(self, database: Database[Document], crawl_name: str) -> None:
        self._files = GridFSBucket(database)
        self._crawl_name = crawl_name

    def encode(self, document: Document, is_plain: bool) -> RawBSONDocument:
        """Encode `document` natively if `is_plain` is set and BSON can represent it.

        Otherwise store it as compressed JSON in `packed`, and repeat its scalars for queries.
        """
        try:
            if is_plain and len(encoded := bson.encode(document)) <= _MAX_DOCUMENT_BYTES:
                return RawBSONDocument(encoded)
        except BSONError, OverflowError, UnicodeError, ValueError:
            pass
        scalars = {
            name: value
            for name, value in document.items()
            if not isinstance(value, list | dict)
            and is_storable(value)
            and len(str(value)) < _MAX_SCALAR_LENGTH
        }
        packed = self.store_blob(zstandard.compress(to_json_bytes(document)))
        return RawBSONDocument(bson.encode(scalars | {"packed": packed}))

    def decode(self, document: Document) -> Document:
        """Return the document that was passed to `encode`."""
        if "packed" not in document:
            return document
        unpacked: Document = from_json(zstandard.decompress(self.load_blob(document["packed"])))
        return unpacked

    def store_blob(self, data: bytes) -> bytes | bson.ObjectId:
        """Return the value to store for `data`: itself if it is small, or a GridFS file id."""
        if len(data) <= _MAX_INLINE_BYTES:
            return data
        # The name is a content hash, so that a repeated write adds no file.
        name = f"{self._crawl_name}/{sha256(data).hexdigest()}"
        stored = next(self._files.find({"filename": name}), None)
        file_id: bson.ObjectId = (
            stored._id if stored else self._files.upload_from_stream(name, data)
        )
        return file_id

    def load_blob(self, blob: bytes | bson.ObjectId) -> bytes:
        """Return the data for which `store_blob` returned `blob`."""
        return blob if isinstance(blob, bytes) else self._files.open_download_stream(blob).read()

    def delete_blobs(self) -> None:
        """Delete the crawl's GridFS files, but not those of other programs in the bucket."""
        pattern = f"^{re.escape(self._crawl_name)}/[0-9a-f]{{64}}$"
        for file in self._files.find({"filename": {"$regex": pattern}}):
            self._files.delete(file._id)
