"""Adapts the CSV cells of exports to Scrapy's feeds."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter

from crawlers.items import FetchedItem
from crawlers.storage.export import encoders
from crawlers.terminal import choose_escaping


class CsvExporter(CsvItemExporter):
    """Writes the cells of `ItemEncoder`, under Scrapy's feed options and field serializers."""

    def __init__(self, file: Any, **options: Any) -> None:
        is_appending = file.seekable() and file.tell() > 0
        options.setdefault("include_headers_line", not is_appending)
        options.setdefault("errors", encoders.ItemEncoder.encoding_errors)
        super().__init__(file, **options)
        self._escape_text = choose_escaping(file)

    def export_item(self, item: Any) -> None:
        if not self.fields_to_export and (columns := encoders.get_item_columns(item)):
            self.fields_to_export = columns
        self._is_record = isinstance(item, FetchedItem)
        super().export_item(item)

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        if self._is_record:
            # The feed's `fields` may rename `links`, the only field that has a serializer.
            cell = encoders.format_record_cell(value, is_link_list="serializer" in field)
        elif encoders.is_nested(value):
            cell = encoders.format_item_cell(value)
        else:
            cell = encoders.escape_formula(super().serialize_field(field, name, value))
        return self._escape_text(cell) if isinstance(cell, str) else cell
