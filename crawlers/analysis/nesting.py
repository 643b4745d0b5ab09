"""Bounds the depth of JSON values that come from a site."""

from typing import Any

MAX_DEPTH = 64
"""Below the limits of MongoDB (100), orjson (255), SQLite (1,000) and pickle."""
_CONTAINERS = (dict, list, tuple)


def limit_depth(value: Any, depth: int = MAX_DEPTH) -> Any:
    """Return a copy of `value` in which containers below `depth` levels are replaced by "…"."""
    if not isinstance(value, _CONTAINERS):
        return value
    if not depth:
        return "…"
    if isinstance(value, dict):
        return {key: limit_depth(child, depth - 1) for key, child in value.items()}
    return [limit_depth(child, depth - 1) for child in value]
