"""Files for bodies that are too large to hold in memory."""

import hashlib
import mimetypes
import os
import re
import tempfile
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from crawlers.errors import translate_os_errors

DOWNLOADS_DIRECTORY = "downloads"
"""Its name within the files directory of a crawl."""


class BodySink:
    """A temporary file for up to `limit` bytes. Methods raise CrawlError if the disk fails."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._operation = "write a temporary file"
        self.file: IO[bytes] = tempfile.SpooledTemporaryFile(500_000)  # noqa: SIM115

    def write(self, block: bytes) -> None:
        with translate_os_errors(self._operation):
            self.file.write(block)

    def finish_writing(self) -> None:
        """Call this after the last `write`, to make `file` readable. It may block."""
        self.file.seek(0)

    def close(self) -> None:
        self.file.close()


class DownloadSink(BodySink):
    """A file that appears at `path` only once it is complete."""

    def __init__(self, limit: int, path: Path) -> None:
        self.limit = limit
        self.path = path
        self.sha256 = hashlib.sha256()
        self._partial_path = path.with_name(f".{path.name}.part")
        self._operation = f"write {path}"
        with translate_os_errors(self._operation):
            path.parent.mkdir(parents=True, exist_ok=True)
            self.file = self._partial_path.open("w+b", buffering=0)

    def write(self, block: bytes) -> None:
        self.sha256.update(block)
        with translate_os_errors(self._operation):
            while block := block[self.file.write(block) :]:
                pass

    def finish_writing(self) -> None:
        with translate_os_errors(self._operation):
            os.fsync(self.file.fileno())
            self._partial_path.replace(self.path)
        super().finish_writing()

    def close(self) -> None:
        super().close()
        self._partial_path.unlink(missing_ok=True)


def build_file_name(key: str, url: str, suggested_name: str | None, media_type: str) -> str:
    """Return a safe file name that is unique to `key`, and the same in every run."""
    name = re.split(r"[/\\]", suggested_name or unquote(urlsplit(url).path))[-1]
    stem, suffix = re.fullmatch(r"(.*?)(\.\w{1,8})?", re.sub(r"[^\w.-]+", "_", name)).groups("")  # type: ignore[union-attr]
    suffixes = [] if "octet-stream" in media_type else mimetypes.guess_all_extensions(media_type)
    if suffixes and suffix.lower() not in suffixes:
        stem, suffix = stem + suffix, suffixes[0]
    stem = stem.replace(".", "_").strip("_-")[:40] or "file"
    return f"{stem}-{hashlib.sha256(key.encode()).hexdigest()[:16]}{suffix}"
