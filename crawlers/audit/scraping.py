"""The lines of the summary that show that a scraper is broken."""

from collections import Counter

from crawlers.storage.rows import MISSING_FIELDS, AttachedFieldsRow
from crawlers.storage.shared_state import Expectation, SharedState
from crawlers.storage.store import CrawlStore
from crawlers.terminal import format_count, get_command_name

_MESSAGES = {
    Expectation.FIELD: "The field {} was empty in every item. Check its selector.",
    Expectation.ROUTE: "The route {} matched no page. Check its pattern.",
    Expectation.TABLE: "[items.{}] gave no item. Check its urls and selectors.",
}


def summarize_scraping(store: CrawlStore, state: SharedState) -> list[str]:
    lines = [
        message.format(name)
        for kind, message in _MESSAGES.items()
        for name in state.list_unmet_expectations(kind)
    ]
    tables = store.get_info().options.get("items", {})
    if not any(table.get("required") for table in tables.values()):
        return lines
    rows = store.iter_rows(AttachedFieldsRow)
    counts = Counter(name for row in rows for name in row.fields.get(MISSING_FIELDS, ()))
    lines += [
        f"The required field {name} is missing on {format_count(count, 'page')}."
        for name, count in sorted(counts.items())
    ]
    missing = f"fields ->> '{MISSING_FIELDS}'"
    query = f"SELECT url, {missing} AS missing FROM pages WHERE missing IS NOT NULL"
    return [*lines, f'To list them: {get_command_name()} query "{query}"'] if counts else lines
