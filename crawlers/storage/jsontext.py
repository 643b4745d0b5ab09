"""JSON that round-trips lone surrogates and integers of more than 64 bits.

orjson cannot encode either, and decodes such an integer as a float. The standard library encodes
those values instead, with a leading space that makes `from_json` decode with it too.
"""

import json
from typing import Any

import orjson


def to_json_bytes(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return b" " + json.dumps(value).encode()


def to_json(value: Any) -> str:
    return to_json_bytes(value).decode()


def from_json(text: bytes | str) -> Any:
    return json.loads(text) if text[:1] in (" ", b" ") else orjson.loads(text)


def is_storable(value: Any) -> bool:
    """Return whether SQLite and MongoDB can store the string or number `value` natively."""
    if isinstance(value, str):
        return value.isascii() or value.encode(errors="ignore").decode() == value
    return not isinstance(value, int) or -(2**63) <= value < 2**63
