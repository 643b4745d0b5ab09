"""Converts rows to CSV cells and JSON text."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from scrapy.utils.serialize import ScrapyJSONEncoder

from crawlers.items import FetchedItem, serialize_links
from crawlers.storage.export.isolation import get_row_url
from crawlers.storage.export.items import StoredItem
from crawlers.storage.rows import JOINED_PAGE_FIELDS, PAGE_FIELDS, RESOURCE_FIELDS
from crawlers.terminal import escape_json

RECORD_COLUMNS = (*dict.fromkeys(PAGE_FIELDS + RESOURCE_FIELDS), *JOINED_PAGE_FIELDS, "links")
"""The CSV columns, which pages and resources share."""
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_encode_ascii_json = json.JSONEncoder(default=repr).encode
_encode_item_json = ScrapyJSONEncoder(ensure_ascii=False).encode


class RowEncoder:
    """Encodes tuples that have one value for each of `columns`."""

    encoding_errors = "replace"
    """The codec error handler for lone surrogates."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns

    def get_header(self) -> Iterable[str]:
        return map(escape_formula, self.columns)

    def to_cells(self, row: Any) -> Iterable[Any]:
        return map(escape_formula, row)

    def to_json(self, row: Any) -> str:
        return _encode_ascii_json(dict(zip(self.columns, row, strict=True)))

    def get_url(self, row: Any) -> object:
        """Return what identifies `row` in a failure message."""
        return get_row_url(self.columns, row)


class ItemEncoder(RowEncoder):
    """Encodes pages, resources and stored items, with the values that they have in feeds."""

    encoding_errors = "backslashreplace"

    def get_header(self) -> Iterable[str]:
        return self.columns

    def to_cells(self, row: FetchedItem | StoredItem) -> Iterable[Any]:
        if isinstance(row, StoredItem):
            return [format_item_cell(row.get(name)) for name in self.columns]
        return [
            format_record_cell(getattr(row, name, None), name == "links") for name in self.columns
        ]

    def to_json(self, row: FetchedItem | StoredItem) -> str:
        if isinstance(row, StoredItem):
            return escape_json(_encode_item_json(row))
        fields = {name: getattr(row, name) for name in row.__dataclass_fields__}
        return escape_json(_encode_item_json(fields | {"links": serialize_links(row.links)}))

    def get_url(self, row: FetchedItem | StoredItem) -> object:
        if isinstance(row, StoredItem):
            return row.found_on or f"An item of {row.collection}"
        return row.url


def get_item_columns(item: object) -> list[str]:
    """Return the CSV columns of a file that starts with `item`, or [] for another type of item."""
    if isinstance(item, StoredItem):
        return item.columns or list(item)
    return list(RECORD_COLUMNS) if isinstance(item, FetchedItem) else []


def format_record_cell(value: Any, is_link_list: bool) -> Any:
    """Return the CSV cell for a field of a page or resource. A list of links gives its length."""
    if isinstance(value, list | dict):
        return len(value) if is_link_list else json.dumps(value) if value else ""
    return escape_formula(value)


def format_item_cell(value: Any) -> Any:
    """Return the CSV cell for a field of a spider's item. A list of strings is comma-separated."""
    if is_nested(value):
        return json.dumps(value, ensure_ascii=False, default=str)
    return escape_formula(",".join(value) if isinstance(value, list) else value)


def is_nested(value: Any) -> bool:
    """Return whether `value` is a dict, or a list with an element that is not a string."""
    if isinstance(value, list):
        return not all(isinstance(element, str) for element in value)
    return isinstance(value, dict)


def escape_formula(value: Any) -> Any:
    """Prefix a quote to a string that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value
