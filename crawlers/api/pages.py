"""A fetched page, as passed to callbacks and returned by stored crawls."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from parsel import Selector, SelectorList

from crawlers.items import Page
from crawlers.storage.rows import CrawlRecord


class ResponseHeaders(Mapping[str, str]):
    """A case-insensitive mapping, in which the values of a repeated header are joined by commas."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in pairs:
            self._values.setdefault(name.lower(), []).append(value)

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(kw_only=True, repr=False)
class CrawledPage(Page):
    """A record's fields, with its headers, its body and selectors."""

    record: CrawlRecord

    @classmethod
    def from_record(cls, record: CrawlRecord) -> CrawledPage:
        values = {field.name: getattr(record.item, field.name) for field in fields(record.item)}
        return cls(record=record, **values)

    @cached_property
    def headers(self) -> ResponseHeaders:
        return ResponseHeaders(self.record.headers)

    @property
    def body(self) -> bytes:
        """The body of a text response, or else empty. A downloaded file is at `path`."""
        return self.record.body or b""

    @cached_property
    def text(self) -> str:
        return self.record.text

    @cached_property
    def served_text(self) -> str:
        """The HTML that the server sent. It differs from `text` only if the page was rendered."""
        return self.record.served_text

    @cached_property
    def selector(self) -> Selector:
        return Selector(self.text, type="html", base_url=self.url)

    def css(self, query: str) -> SelectorList[Selector]:
        return self.selector.css(query)

    def xpath(self, query: str, **variables: Any) -> SelectorList[Selector]:
        return self.selector.xpath(query, **variables)

    def __repr__(self) -> str:
        return f"<{self.error or self.status} {self.url}>"
