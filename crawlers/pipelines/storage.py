"""Step 7 of a URL's path: turns items into rows, which are committed with their page."""

from hashlib import sha256
from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler

from crawlers.addon import get_addon
from crawlers.auth.redaction import SecretRedactor
from crawlers.caching import BoundedDict
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.lease import get_current_lease
from crawlers.frontier.spider_requests import get_item_page_key
from crawlers.items import Page, Resource
from crawlers.pipelines.item_rows import build_item_row, get_item_fields
from crawlers.storage.export.items import StoredItem
from crawlers.storage.jsontext import to_json, to_json_bytes
from crawlers.storage.rows import ItemField, ItemRow
from crawlers.storage.shared_state import Expectation, SharedState

_MAX_TRACKED_FIELDS = 10_000
"""With more, the field names are data."""


class StoragePipeline:
    """Validates, redacts and keys each item that the other pipelines let through."""

    def __init__(
        self, batch_writer: BatchWriter, state: SharedState, redactor: SecretRedactor
    ) -> None:
        self._batch_writer, self._state, self._redactor = batch_writer, state, redactor
        self._declared_fields: set[tuple[str, str]] = set()
        self._filled_names = BoundedDict[type, set[str]](_MAX_TRACKED_FIELDS)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        return cls(addon.batch_writer, addon.state, addon.redactor)

    async def process_item(self, item: Any) -> Any:
        lease = get_current_lease()
        if lease and lease.record and isinstance(item, Page | Resource):
            lease.record.item, lease.keep_record = item, True
            return item
        original_fields = get_item_fields(item)
        fields = self._redactor.redact_data(original_fields)
        if lease:
            page_key, index = get_item_page_key(lease.entry), len(lease.item_rows)
            row = build_item_row(item, fields, page_key, index, lease.entry.url)
            lease.item_rows.append(row)
        else:
            # `start` runs again on each worker and each run, so its items are keyed by content.
            row = build_item_row(item, fields, sha256(to_json_bytes(fields)).hexdigest(), 0, None)
            self._batch_writer.add_rows([row])
            self._state.mark_start_reached("")
        self._declare_fields(row)
        self._track_empty_fields(type(item), fields)
        # Live feeds and the `item_scraped` signal receive the return value.
        is_unchanged = fields is original_fields or fields == original_fields
        return item if is_unchanged else StoredItem(row, [*fields])

    def _track_empty_fields(self, item_class: type, fields: dict[str, Any]) -> None:
        class_name = "items" if item_class is dict else item_class.__name__
        if (filled_names := self._filled_names.get(item_class)) is None:
            filled_names = self._filled_names.put(item_class, set())
            self._state.meet_expectation(Expectation.TABLE, class_name)
            for name in ItemAdapter.get_field_names_from_class(item_class) or ():
                self._state.add_expectation(Expectation.FIELD, f"{class_name}.{name}")
        if len(self._declared_fields) > _MAX_TRACKED_FIELDS:
            return
        for name in fields.keys() - filled_names:
            self._state.add_expectation(Expectation.FIELD, f"{class_name}.{name}")
            if fields[name] not in (None, "", [], {}):
                filled_names.add(name)
                self._state.meet_expectation(Expectation.FIELD, f"{class_name}.{name}")

    def _declare_fields(self, row: ItemRow) -> None:
        for name in ("", *row.fields):
            if (field := (row.collection, name)) not in self._declared_fields:
                self._declared_fields.add(field)
                self._batch_writer.add_rows([ItemField(to_json(field), *field)])
