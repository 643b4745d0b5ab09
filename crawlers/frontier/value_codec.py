"""Converts the values in a request's `meta` and `cb_kwargs` to JSON and back, with their types.

Unlike pickle, decoding creates only the listed types and instances of item classes.
"""

import dataclasses
import math
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from pkgutil import resolve_name
from typing import Any
from uuid import UUID

from pydantic import BaseModel
from scrapy import Item

_TYPE_KEY = "crawlers.type"
_MAX_NESTING = 50
_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_SCALARS: dict[type, Callable[[str], Any]] = {
    date: date.fromisoformat,
    datetime: datetime.fromisoformat,
    time: time.fromisoformat,
    **{cls: cls for cls in (float, Decimal, UUID)},
}
_PARSERS = {cls.__name__: parse for cls, parse in _SCALARS.items()}


def encode_value(value: Any, field_path: str, nesting: int = 0) -> Any:
    """Raises TypeError, naming `field_path`, for a value that cannot be restored."""
    cls = type(value)
    if value is None or cls in (int, bool) or (cls is float and math.isfinite(value)):
        return value
    if isinstance(value, str):
        return str(value)
    if nesting > _MAX_NESTING:
        raise TypeError(
            f"{field_path[:80]} is nested more than {_MAX_NESTING} deep, or contains itself"
        )
    if cls is list:
        return [
            encode_value(element, f"{field_path}[{index}]", nesting + 1)
            for index, element in enumerate(value)
        ]
    if cls is dict and _TYPE_KEY not in value and all(type(key) is str for key in value):
        return {
            key: encode_value(value[key], f"{field_path}[{key!r}]", nesting + 1) for key in value
        }
    type_name, content = _decompose_value(value, field_path)
    return {_TYPE_KEY: type_name, "value": encode_value(content, field_path, nesting + 1)}


def decode_value(encoded: Any) -> Any:
    """Return a new copy of the value from which `encode_value` made `encoded`."""
    if isinstance(encoded, list):
        return [*map(decode_value, encoded)]
    if not isinstance(encoded, dict):
        return encoded
    if _TYPE_KEY not in encoded:
        return {key: decode_value(value) for key, value in encoded.items()}
    type_name, content = encoded[_TYPE_KEY], decode_value(encoded["value"])
    if type_name == "dict":
        return dict(entry.popitem() if isinstance(entry, dict) else entry for entry in content)
    if type_name == "bytes":
        return content.encode() if isinstance(content, str) else b64decode(content[0])
    if convert := _COLLECTIONS.get(type_name) or _PARSERS.get(type_name):
        return convert(content)
    return _build_item(resolve_name(type_name), content)


def find_class_reference(cls: type) -> str | None:
    """Return `module:name`, or None if that does not resolve to `cls`."""
    owner: Any = sys.modules.get(cls.__module__)
    for name in cls.__qualname__.split("."):
        owner = getattr(owner, name, None)
    return f"{cls.__module__}:{cls.__qualname__}" if owner is cls else None


def _decompose_value(value: Any, field_path: str) -> tuple[str, Any]:
    """Field names stay keys, and text stays text, so that secrets are still found."""
    cls = type(value)
    if cls in _SCALARS:
        return cls.__name__, str(value)
    if cls in _COLLECTIONS.values():
        # The order of a set differs between processes, and a queue key must not.
        return cls.__name__, [*value] if cls is tuple else sorted(value, key=repr)
    if cls is dict:
        return "dict", [
            {key: entry} if type(key) is str and key != _TYPE_KEY else [key, entry]
            for key, entry in value.items()
        ]
    if cls is bytes:
        try:
            return "bytes", value.decode()
        except UnicodeDecodeError:
            return "bytes", [b64encode(value).decode()]
    if isinstance(value, Item | BaseModel):
        fields = dict(value)
    elif (names := _list_field_names(cls)) is not None:
        fields = {name: getattr(value, name) for name in names if hasattr(value, name)}
    else:
        raise TypeError(f"{field_path} is a {cls.__name__}, which is neither data nor an item")
    if not (reference := find_class_reference(cls)):
        raise TypeError(f"{field_path} is a {cls.__name__}, which must be defined at module level")
    return reference, fields


def _list_field_names(cls: type) -> list[str] | None:
    """Return None unless `cls` is a dataclass or an attrs class."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    attributes = getattr(cls, "__attrs_attrs__", None)
    return None if attributes is None else [attribute.name for attribute in attributes]


def _build_item(cls: Any, fields: dict[str, Any]) -> Any:
    """Converters and validators have already run, so they are bypassed."""
    if issubclass(cls, Item):
        return cls(fields)
    if issubclass(cls, BaseModel):
        return cls.model_construct(**fields)
    if (names := _list_field_names(cls)) is None:
        raise TypeError(f"The queued value has the class {cls.__name__}, which is not an item.")
    item = object.__new__(cls)
    for name in filter(fields.__contains__, names):
        object.__setattr__(item, name, fields[name])
    return item
