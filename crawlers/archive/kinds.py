"""The kinds of export. This module has no heavy imports, as every command start loads it."""

from typing import NamedTuple


class ExportKind(NamedTuple):
    """One value of KIND in `scrapy export KIND`."""

    function: str
    """`module:function` in this package. It takes an `ExportJob` and returns the entry count."""
    entry_noun: str
    """What the count refers to, in the singular."""
    supports_stdout: bool = False


EXPORT_KINDS = {
    "pages": ExportKind("tables:export_pages", "page", supports_stdout=True),
    "links": ExportKind("tables:export_links", "link", supports_stdout=True),
    "resources": ExportKind("tables:export_resources", "resource", supports_stdout=True),
    "items": ExportKind("tables:export_items", "item", supports_stdout=True),
    "html": ExportKind("html:export_html", "page"),
    "markdown": ExportKind("markdown:export_markdown", "page"),
    "sitemap": ExportKind("sitemap:export_sitemap", "page"),
    "warc": ExportKind("warc:export_warc", "response"),
}
