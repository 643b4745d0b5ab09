"""Yields the items that a config file describes by selectors."""

from collections.abc import Iterator, Mapping
from typing import Any

from scrapy import Field, Item
from scrapy.http import HtmlResponse, Response

from crawlers.frontier.lease import get_current_lease
from crawlers.options.tables import ItemTable
from crawlers.parsing.selectors import select_values, to_xpath
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.storage.rows import MISSING_FIELDS, AttachedFieldsRow


class ItemTableExtractor:
    """`tables` has the `[items.NAME]` sections of a config file, by name."""

    def __init__(self, tables: Mapping[str, ItemTable]) -> None:
        self._tables = [
            (table, UrlPatterns(table.urls), _build_item_class(name, table))
            for name, table in tables.items()
        ]

    def extract_items(self, response: Response) -> Iterator[Item]:
        """Yield the items in `response`, except those in which no selector matches."""
        if not isinstance(response, HtmlResponse):
            return
        missing_names = []
        for table, patterns, item_class in self._tables:
            if not patterns or patterns.match(response.url):
                rows = [*_iter_rows(table, response)]
                yield from map(item_class, rows)
                missing_names += [
                    f"{item_class.__name__}.{name}"
                    for name in table.required
                    if not rows or not all(row[name] for row in rows)
                ]
        if missing_names and (lease := get_current_lease()):
            fields = {MISSING_FIELDS: missing_names}
            lease.item_rows.append(AttachedFieldsRow(lease.entry.record_key, fields))


def _iter_rows(table: ItemTable, response: HtmlResponse) -> Iterator[dict[str, Any]]:
    for root in response.xpath(to_xpath(table.each or ".")):
        values = {
            name: select_values(root, selector, response.base_url)
            for name, selector in table.fields.items()
        }
        if any(values.values()):
            yield {"url": response.url} | values


def _build_item_class(name: str, table: ItemTable) -> type[Item]:
    fields = {field: Field(key=field in table.key) for field in ("url", *table.fields)}
    return type(name, (Item,), {"fields": fields})
