"""Exports and Scrapy's feeds write the same values."""

import json
from io import BytesIO

import pytest
from scrapy.exporters import JsonLinesItemExporter

from crawlers.items import Link, Page, Resource
from crawlers.storage.export.csv import CsvExporter
from crawlers.storage.export.encoders import ItemEncoder, get_item_columns
from crawlers.storage.export.items import StoredItem
from crawlers.storage.export.rows import save_rows
from crawlers.storage.rows import ItemRow

FIELDS = {"@type": "=1", "tags": ["-a", "é"], "mixed": [1, "a"], "empty": [], "nested": {"a": None}}
ITEMS = [
    Page(url="http://a/", title="=é\x1b\ud800", links=[Link("http://b/")], fields=FIELDS),
    Resource(url="http://a/b.png", redirected_from=["http://a/é"], elapsed_ms=-1.5),
    StoredItem(ItemRow("key", "Product", None, None, FIELDS), ["missing", *FIELDS]),
]


def write_feed(exporter_class, item):
    exporter = exporter_class(file := BytesIO())
    exporter.export_item(item)
    exporter.finish_exporting()
    return file.getvalue()


def write_export(path, item):
    assert save_rows([item], ItemEncoder(get_item_columns(item)), path, int) == 1
    return path.read_bytes()


@pytest.mark.parametrize("item", ITEMS)
def test_csv_export_equals_the_feed(tmp_path, item):
    assert write_export(tmp_path / "out.csv", item) == write_feed(CsvExporter, item)


@pytest.mark.parametrize("item", ITEMS)
def test_json_export_has_the_fields_of_the_feed_in_order(tmp_path, item):
    expected = json.loads(write_feed(JsonLinesItemExporter, item), object_pairs_hook=list)
    for name, rows in (("out.jsonl", expected), ("out.json", [expected])):
        assert json.loads(write_export(tmp_path / name, item), object_pairs_hook=list) == rows
