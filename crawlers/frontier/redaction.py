"""Redacts what a worker is about to store."""

from typing import TYPE_CHECKING

from crawlers.frontier.batch import WriteBatch
from crawlers.items import Page
from crawlers.storage.rows import CrawlRecord, SitemapRow, SkipRow

if TYPE_CHECKING:
    from crawlers.auth.redaction import SecretRedactor

_PAGE_FIELDS = ("title", "js_errors", "failed_requests", "action_errors", "accessibility")


def redact_record(record: CrawlRecord, redactor: SecretRedactor, encoding: str = "latin-1") -> None:
    """Redact `record` in place. Its links keep placeholders, so they can still be fetched."""
    item, redact = record.item, redactor.redact
    if redactor.may_contain_secret("".join(value for _, value in record.headers)):
        record.headers = [(name, redact(value)) for name, value in record.headers]
    record.body = record.body and redactor.redact_bytes(record.body, encoding)
    record.served_body = record.served_body and redactor.redact_bytes(record.served_body, encoding)
    item.redirect_to = item.redirect_to and redactor.redact_url(item.redirect_to)
    item.error_detail = item.error_detail and redact(item.error_detail)
    for name in _PAGE_FIELDS if isinstance(item, Page) else ():
        if value := getattr(item, name):
            setattr(item, name, redactor.redact_data(value))
    # One search of all links is much faster than one search of each.
    if redactor.may_contain_secret(" ".join([link.url for link in item.links])):
        for link in item.links:
            link.url = redact(link.url) if link.malformed else redactor.redact_url(link.url)
    if redactor.may_contain_secret(
        "".join([f"{link.text} {link.fragment}" for link in item.links])
    ):
        for link in item.links:
            link.text = link.text and redact(link.text)
            link.fragment = link.fragment and redact(link.fragment)


def redact_batch(batch: WriteBatch, redactor: SecretRedactor) -> None:
    """Redact the shared state and the explanations in `batch`, whichever component wrote them."""
    values = batch.changes.shared_state
    for key, value in values.items():
        values[key] = redactor.redact(value) if " " in value else redactor.redact_url(value)
    for row in batch.rows:
        match row:
            case SkipRow(rule=str(rule)):
                row.rule = redactor.redact(rule)
            case SitemapRow(problem=str(problem)):
                row.problem = redactor.redact(problem)
