"""The `subject` that an analyser receives."""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zipfile import ZipFile

import docx
import pypdfium2
from docx.document import Document
from parsel import Selector
from resiliparse.extract.html2text import extract_plain_text
from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawlers.options import CrawlOptions
from crawlers.parsing.content.main_content import extract_main_content
from crawlers.parsing.content.removals import restore_removed_text
from crawlers.parsing.html import get_base_url
from crawlers.parsing.selectors import to_xpath
from crawlers.parsing.text import convert_to_html_syntax, expose_shadow_roots, parse_html
from crawlers.parsing.urls.resolve import LinkResolver
from crawlers.storage.rows import CrawlRecord, RenderReason

_MAX_TEXT_LENGTH = 2_000_000
_MAX_UNCOMPRESSED_BYTES = 500_000_000


@dataclass
class AnalysisInput:
    """A page or a downloaded file. Each representation is computed on first use, and cached."""

    record: CrawlRecord
    options: CrawlOptions
    file: Path | None = None

    @property
    def is_page(self) -> bool:
        return self.record.item.kind == "page"

    def is_file(self, media_type: str, *suffixes: str) -> bool:
        """Return whether this is a file with `media_type` in its type, or one of `suffixes`."""
        if not self.file:
            return False
        content_type = self.record.item.content_type or ""
        return media_type in content_type or self.file.suffix.lower() in suffixes

    @cached_property
    def html(self) -> str:
        media_type = self.record.item.content_type or ""
        return expose_shadow_roots(convert_to_html_syntax(self.record.text, media_type))

    @cached_property
    def tree(self) -> LexborHTMLParser:
        return parse_html(self.html)

    @cached_property
    def served(self) -> AnalysisInput | None:
        """The page as the server sent it, or None if its body is not a rendered DOM."""
        if not self.record.served_body:
            return None
        record = replace(self.record, body=self.record.served_body, served_body=None)
        return AnalysisInput(record, self.options)

    @cached_property
    def selector(self) -> Selector:
        """The page for XPath and the selectors in options. `tree` is faster."""
        return Selector(self.html, type="html")

    @cached_property
    def base(self) -> str:
        """The URL against which the page's links are resolved."""
        return get_base_url(self.tree, self.record.item.url)

    def url(self, href: str | None) -> str:
        """Return `href` as an absolute URL, or unchanged if it is malformed."""
        return LinkResolver(self.base)(href or "")[0] or href or ""

    def extract_content(self) -> LexborNode:
        """Return a copy of what the `main_text` option selects, or else of the main content.

        It includes the text that the server sent and a script removed.
        """
        query = self.options.main_text
        selected = "".join(self.selector.xpath(to_xpath(query)).getall()) if query else ""
        content = extract_main_content(f"<main>{selected}</main>" if selected else self.html)
        if (served := self.served) and not self._is_other_view(served):
            if selected and not served.selector.xpath(to_xpath(query or "")):
                return content
            restore_removed_text(served.extract_content(), content)
        return content

    def _is_other_view(self, served: AnalysisInput) -> bool:
        """Return whether an app replaced a document that the server sends for all its routes."""
        if self.record.render_reason == RenderReason.APP_ROUTE or "#" in self.record.item.url:
            return True
        return all(
            (old := served.tree.css_first(tag))
            and (new := self.tree.css_first(tag))
            and old.text(strip=True) not in new.text(strip=True)
            for tag in ("title", "h1")
        )

    @cached_property
    def docx(self) -> Document:
        with ZipFile(str(self.file)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNCOMPRESSED_BYTES:
                raise ValueError(
                    f"{self.file} decompresses to over {_MAX_UNCOMPRESSED_BYTES:,} bytes"
                )
        return docx.Document(str(self.file))

    @cached_property
    def text(self) -> str | None:
        """A page's main text, or a document's text. None for anything else."""
        if self.is_page:
            html = self.extract_content().html or ""
            text: str = extract_plain_text(
                html, alt_texts=False, list_bullets=False, form_fields=True
            )
        elif self.is_file("pdf", ".pdf"):
            with closing(pypdfium2.PdfDocument(self.file)) as pdf:
                text = "\n".join(page.get_textpage().get_text_bounded() for page in pdf)
        elif self.is_file("wordprocessingml", ".docx"):
            text = "\n".join(node.text for node in self.docx.element.body.xpath(".//w:p"))
        else:
            return None
        return text[:_MAX_TEXT_LENGTH]
