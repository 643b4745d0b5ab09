"""Converts values to text that SQLite accepts."""

import json
from typing import Any

import orjson

from crawlers.analysis.nesting import limit_depth


def replace_surrogates(text: str) -> str:
    """Replace each lone surrogate, which SQLite cannot store, with `?`."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def encode_json(value: Any) -> str | None:
    """Return `value` as JSON that SQLite's functions can read, or None if it is empty."""
    if not value:
        return None
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        # SQLite's JSON functions fail on deep nesting, and make invalid UTF-8 of a lone surrogate.
        return replace_surrogates(json.dumps(limit_depth(value), ensure_ascii=False))
