"""Turns the record of an earlier crawl back into a response, for `since` and `replay`."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from scrapy import Request
from scrapy.http import Response

from crawlers.downloader.responses import get_response_class
from crawlers.downloader.sinks import DOWNLOADS_DIRECTORY
from crawlers.errors import translate_os_errors
from crawlers.storage.rows import CrawlRecord


class DownloadLinker:
    """Takes the files directories of the earlier crawl and of this one."""

    def __init__(self, source_directory: Path, target_directory: Path) -> None:
        self._source_directory = source_directory / DOWNLOADS_DIRECTORY
        self._target_directory = target_directory / DOWNLOADS_DIRECTORY

    def get_source_path(self, stored_path: str | None) -> Path:
        return self._source_directory / Path(stored_path or "").name

    def link_file(self, stored_path: str | None) -> str:
        """Link or copy a download into this crawl, so that it outlives the earlier one."""
        source = self.get_source_path(stored_path)
        target = self._target_directory / source.name
        with translate_os_errors(f"write {target}"):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            try:
                os.link(source, target)
            except OSError:
                shutil.copyfile(source, target)
        return str(target)


def build_stored_response(
    request: Request, record: CrawlRecord, headers: Iterable[tuple[str, str]], body: bytes
) -> Response:
    response_class = get_response_class(record.item.content_type or "", body)
    response = response_class(request.url, record.item.status or 200, body=body, request=request)
    for name, value in headers:
        response.headers.appendlist(name, value.encode(errors="replace"))
    return response
