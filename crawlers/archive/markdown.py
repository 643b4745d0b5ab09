"""Exports each page's main content as Markdown, with an `llms.txt` that lists the files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import batched
from math import inf
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from crawlers.analysis.analysers import metadata
from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.analysis.arguments import get_analysis_options
from crawlers.analysis.pool import map_in_processes
from crawlers.archive.exporting import ExportJob
from crawlers.archive.paths import OutputPaths, has_several_hosts, iter_successful_pages
from crawlers.audit.tree import escape_markdown, format_markdown_link
from crawlers.options import CrawlOptions
from crawlers.parsing.content.markdown import convert_to_markdown
from crawlers.parsing.urls.resolve import get_host
from crawlers.storage.export.isolation import PageError, isolate_page
from crawlers.storage.export.rows import open_atomic
from crawlers.storage.rows import CrawlRecord
from crawlers.terminal import show_progress

_LISTING_NAME = "llms.txt"
_BATCH_SIZE = 20
_YAML_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def export_markdown(job: ExportJob) -> int:
    job.check_count(page_count := sum(1 for _ in show_progress(_write_pages(job), "page")))
    return page_count


def _write_pages(job: ExportJob) -> Iterator[None]:
    """Yield after each page that is written. If there is none, `llms.txt` is left unchanged."""
    store = job.crawl.store
    options = get_analysis_options(store, job.arguments)
    paths = OutputPaths(
        job.path, ".md", include_host=has_several_hosts(store), reserved_files=[_LISTING_NAME]
    )
    sections = defaultdict[str, list[str]](list)
    heading: list[str] = []
    min_depth = inf
    batches = (
        (records, [(record, options) for record in records])
        for records in batched(iter_successful_pages(store), _BATCH_SIZE, strict=False)
    )
    for records, documents in map_in_processes(_build_document, batches):
        for record, document in zip(records, documents, strict=True):
            item = record.item
            with isolate_page(item.url, "export"):
                if isinstance(document, PageError):
                    raise document
                text, description = document
                path = paths.allocate_path(item.url)
                title = escape_markdown(getattr(item, "title", None) or item.url)
                summary = escape_markdown(description or "")
                link = format_markdown_link(title, quote(str(path)))
                _write_text(job.path / path, text)
                if item.depth < min_depth:
                    min_depth = item.depth
                    heading = [f"# {title}", f"> {summary or get_host(item.url)}"]
                entry = f"- {link}: {summary}" if summary else f"- {link}"
                sections[_get_section_name(path)].append(entry)
                yield
    if sections:
        blocks = (f"## {name}\n\n" + "\n".join(entries) for name, entries in sections.items())
        _write_text(job.path / _LISTING_NAME, "\n\n".join([*heading, *blocks]) + "\n")


def _write_text(path: Path, text: str) -> None:
    with open_atomic(path) as file:
        file.write(text.encode(errors="replace"))


def _get_section_name(path: PurePosixPath) -> str:
    is_nested = len(path.parts) > 2 or (len(path.parts) == 2 and path.stem != "index")
    return escape_markdown(path.parts[0]) if is_nested else "Pages"


def _build_document(task: tuple[CrawlRecord, CrawlOptions]) -> tuple[str, str | None]:
    """Return the text of a page's file, and the page's description."""
    page = AnalysisInput(*task)
    item, page_metadata = page.record.item, metadata.analyse(page) or {}
    fields = {
        "url": item.url,
        "title": getattr(item, "title", None),
        "description": page_metadata.get("description"),
        "language": page_metadata.get("language"),
        "fetched_at": item.fetched_at,
    }
    markdown = convert_to_markdown(page.extract_content(), page.base)
    return f"{_format_front_matter(fields)}\n{markdown}\n", fields["description"]


def _format_front_matter(fields: dict[str, str | None]) -> str:
    # A JSON string is valid YAML once its unprintable characters are escaped.
    lines = "".join(
        f"{name}: {json.dumps(value, ensure_ascii=False)}\n"
        for name, value in fields.items()
        if value
    )
    return _YAML_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", f"---\n{lines}---\n")
