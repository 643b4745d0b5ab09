"""Converts any item that itemadapter supports to a row of JSON values."""

import math
from base64 import b64encode
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from typing import Any
from uuid import UUID

from itemadapter import ItemAdapter, is_item
from pydantic import AnyUrl

from crawlers.storage.jsontext import to_json
from crawlers.storage.rows import ItemRow, get_collection_name

_MAX_NESTING_DEPTH = 200
_MAX_KEY_LENGTH = 2000


def get_item_fields(item: Any) -> dict[str, Any]:
    """Return the fields of `item` as JSON values.

    Raises:
        TypeError: `item` is not an item, or a field has no JSON representation.
    """
    if not is_item(item):
        raise TypeError(f"A callback must yield items and requests, not {type(item).__name__}.")
    fields: dict[str, Any] = _to_json_value(item, type(item).__name__, 0)
    return fields


def build_item_row(
    item: Any, fields: dict[str, Any], page_key: str, index: int, url: str | None
) -> ItemRow:
    """Build the row of `item`, identified by its key fields or else by `page_key` and `index`.

    An item whose key fields are all empty has no key.
    """
    item_class: type = type(item)
    collection = get_collection_name(item_class.__name__)
    key = [
        fields.get(name) for name, meta in _get_field_meta(item_class).items() if meta.get("key")
    ]
    if any(value not in (None, "") for value in key):
        if len(key_text := to_json(key)) > _MAX_KEY_LENGTH:
            raise ValueError(f"The key of a {collection} is over {_MAX_KEY_LENGTH:,} characters.")
        return ItemRow(f"{collection} {key_text}", collection, None, url, fields)
    return ItemRow(f"{collection} {index} {page_key}", collection, page_key, url, fields)


@lru_cache(maxsize=1000)
def _get_field_meta(item_class: type) -> dict[str, Mapping[str, Any]]:
    meta_by_name: dict[str, Mapping[str, Any]] = {}
    for name in ItemAdapter.get_field_names_from_class(item_class) or ():
        meta = ItemAdapter.get_field_meta_from_class(item_class, name)
        # pydantic nests a field's custom metadata under this key.
        extra = meta.get("json_schema_extra")
        meta_by_name[name] = extra if isinstance(extra, dict) else meta
    return meta_by_name


def _to_json_value(value: Any, field_path: str, depth: int) -> Any:
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > _MAX_NESTING_DEPTH:
        raise TypeError(
            f"{field_path[:80]} is nested more than {_MAX_NESTING_DEPTH} deep, or contains itself."
        )
    if isinstance(value, Enum):
        return _to_json_value(value.value, field_path, depth + 1)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, str | Decimal | UUID | PurePath | AnyUrl):
        return str(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    if isinstance(value, list | tuple | set | frozenset):
        elements = value if isinstance(value, list | tuple) else sorted(value, key=repr)
        return [_to_json_value(element, field_path, depth + 1) for element in elements]
    if type(value) is dict:
        return {
            str(name): _to_json_value(child, f"{field_path}.{name}", depth + 1)
            for name, child in value.items()
        }
    if is_item(value):
        item_class: type = type(value)
        meta_by_name, fields = _get_field_meta(item_class), dict(ItemAdapter(value))
        for name in fields:
            if serializer := meta_by_name.get(name, {}).get("serializer"):
                fields[name] = serializer(fields[name])
        return _to_json_value(fields, field_path, depth)
    raise TypeError(f"{field_path} is a {type(value).__name__}, which cannot be stored.")
