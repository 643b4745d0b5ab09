"""Writes a local feed so that a full disk or a kill does not damage what the file held."""

import errno
import hashlib
import io
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from scrapy import Spider

from crawlers.extensions.feed_merging import (
    CHUNK_SIZE,
    DOCUMENT_FORMATS,
    merge_csv,
    merge_documents,
    read_range,
)
from crawlers.storage.cache import is_writable


def compute_digest(text: str) -> str:
    """Return a hash of 16 hexadecimal digits."""
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _can_merge(feed_options: dict[str, Any]) -> bool:
    """Post-processing and a CSV dialect of the user's own obscure the structure of a file."""
    is_utf8_csv = feed_options["format"] == "csv" and feed_options["encoding"] == "utf-8"
    is_plain_csv = is_utf8_csv and not feed_options["item_export_kwargs"]
    return "postprocessing" not in feed_options and (
        is_plain_csv or feed_options["format"] in DOCUMENT_FORMATS
    )


def _hash_range(path: Path, start: int, end: int) -> str:
    digest = hashlib.sha256()
    for chunk in read_range(path, start, end):
        digest.update(chunk)
    return digest.hexdigest()


@dataclass(frozen=True)
class FileExtent:
    """The bytes that a file will hold once a staged feed is committed."""

    path: str
    start: int
    end: int
    sha256: str

    def is_written(self) -> bool:
        path = Path(self.path)
        return path.is_file() and _hash_range(path, self.start, self.end) == self.sha256


class AppendingFile(io.FileIO):
    """An unbuffered file to which each `write` appends all of its bytes or none."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        super().__init__(path, "ab")

    def write(self, data: Any, /) -> int:
        written = 0
        try:
            while written < len(data):
                written += super().write(memoryview(data)[written:])
        except OSError:
            if written:
                self.truncate(self.tell() - written)
            raise
        return written


class _OffsetWriter(io.BufferedWriter):
    """Reports positions in the target file, by which an exporter decides to write a header."""

    offset = 0

    def tell(self) -> int:
        return self.offset + super().tell()


class StagedFile:
    """A Scrapy feed storage that leaves its target unchanged until `commit`.

    The caller holds a lock on the target from `open` to `clean_up`.
    """

    supported_modes = frozenset(("append", "overwrite"))

    def __init__(self, path: Path, feed_options: dict[str, Any], staging_directory: Path) -> None:
        self._target = target = Path(os.path.realpath(path))
        self._is_appended = feed_options.get("mode") != "overwrite"
        self._merged_format = feed_options["format"] if _can_merge(feed_options) else None
        self._rows_path = staging_directory / compute_digest(str(target))
        self._replacement_path = (
            target.with_name(f".{target.name[:100]}.part")
            if is_writable(target.parent)
            else self._rows_path.with_name(f"{self._rows_path.name}-part")
        )
        self._staged_path = self._rows_path if self._is_appended else self._replacement_path
        self._file: _OffsetWriter | None = None

    @property
    def is_open(self) -> bool:
        """Whether Scrapy has opened it, which it does not for a batch without rows."""
        return self._file is not None

    def open(self, spider: Spider) -> IO[bytes]:
        self._target.parent.mkdir(parents=True, exist_ok=True)
        self._roll_back_incomplete_append()
        self._file = _OffsetWriter(io.FileIO(self._staged_path, "wb"))
        if self._is_appended and not self._merged_format:
            self._file.offset = _get_size(self._target)
        return self._file

    def store(self, file: IO[bytes]) -> None:
        pass

    def prepare(self) -> FileExtent | None:
        """Finish the staged file. Return what `commit` will write, if the feed is appended to."""
        assert self._file
        self._file.close()
        if not self._is_appended:
            return None
        start = 0
        if self._merge_with_target():
            self._staged_path = self._replacement_path
        else:
            # The name tells a later run where an incomplete append began.
            start = _get_size(self._target)
            self._staged_path = self._rows_path.replace(self._rows_path.with_suffix(f".{start}"))
        size = _get_size(self._staged_path)
        return FileExtent(
            str(self._target), start, start + size, _hash_range(self._staged_path, 0, size)
        )

    def commit(self) -> None:
        """Replace the target, or append to it. Call `prepare` first."""
        if self._staged_path == self._replacement_path:
            self._replace_target()
            return
        with AppendingFile(self._target) as file, self._staged_path.open("rb") as staged:
            start = file.tell()
            try:
                shutil.copyfileobj(staged, file, CHUNK_SIZE)
                os.fsync(file.fileno())
            except BaseException:
                file.truncate(start)
                raise

    def clean_up(self) -> None:
        """Remove the staged files, whether or not they were committed."""
        if self._file:
            with suppress(OSError):
                self._file.close()
            for path in (
                self._replacement_path,
                *self._rows_path.parent.glob(f"{self._rows_path.name}*"),
            ):
                with suppress(OSError):
                    path.unlink()

    def _replace_target(self) -> None:
        with self._replacement_path.open("rb+") as file:
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(self._target, self._replacement_path)
        try:
            self._replacement_path.replace(self._target)
        except OSError as error:
            # The target is a mount point, or is writable in a directory that is not.
            if error.errno not in (errno.EBUSY, errno.EXDEV, errno.EACCES, errno.EPERM):
                raise
            shutil.copyfile(self._replacement_path, self._target)

    def _merge_with_target(self) -> bool:
        """Return whether a replacement of the target was written, as appending is not enough."""
        if not self._merged_format or not _get_size(self._target):
            return False
        paths = self._target, self._rows_path, self._replacement_path
        if self._merged_format == "csv":
            return merge_csv(*paths)
        return merge_documents(self._merged_format, *paths)

    def _roll_back_incomplete_append(self) -> None:
        """Remove the bytes of an append that a kill interrupted, if nothing else follows them."""
        for staged in self._rows_path.parent.glob(f"{self._rows_path.name}.[0-9]*"):
            start, end = int(staged.suffix[1:]), _get_size(self._target)
            if 0 < end - start < _get_size(staged):
                prefix = FileExtent(
                    str(self._target), start, end, _hash_range(staged, 0, end - start)
                )
                if prefix.is_written():
                    os.truncate(self._target, start)
            staged.unlink()
