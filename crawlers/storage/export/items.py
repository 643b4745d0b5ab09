"""Reads a spider's items from the store, for feeds and exports."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from crawlers.errors import UsageError
from crawlers.storage.rows import ItemRow, get_collection_name
from crawlers.storage.store import CrawlStore


class StoredItem(dict[str, Any]):
    """An item's fields. `columns` has the field names of every item in the same export."""

    def __init__(self, row: ItemRow, columns: list[str]) -> None:
        super().__init__(row.fields)
        self.collection = row.collection
        self.found_on = row.found_on
        self.columns = columns


def iter_stored_items(
    store: CrawlStore, name: str | None = None, since: str = ""
) -> Iterator[StoredItem]:
    """Return the items of the class `name`, or of every class, scraped at or after `since`.

    Raise UsageError if the crawl has no such class.
    """
    collections = store.get_collections()
    selected = [get_collection_name(name)] if name else list(collections)
    if name and selected[0] not in collections:
        raise UsageError(
            f"The crawl has no items of the class {name!r}. "
            f"It has: {', '.join(collections) or 'none'}."
        )
    columns = list(dict.fromkeys(chain.from_iterable(collections[key] for key in selected)))
    return (
        StoredItem(row, columns)
        for row in store.iter_rows(ItemRow)
        if (not name or row.collection in selected) and row.scraped_at >= since
    )
