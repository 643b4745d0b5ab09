"""Joins new rows to a feed whose format does not allow plain concatenation."""

import csv
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO

CHUNK_SIZE = 1 << 20
_EDGE_SIZE = 1000
DOCUMENT_FORMATS = {
    "json": (rb"\s*\[", rb"\s*\]\s*\Z", b","),
    "xml": (rb"<\?xml[^>]*>\s*<[^>]+>", rb"\s*</[^<>]+>\s*\Z", b""),
}
"""The patterns of each format's opening and closing, and its row separator."""


def read_range(path: Path, start: int, end: int) -> Iterator[bytes]:
    """Yield the bytes from offset `start` up to offset `end`, in chunks."""
    with path.open("rb") as file:
        file.seek(start)
        while chunk := file.read(min(CHUNK_SIZE, end - file.tell())):
            yield chunk


def merge_documents(feed_format: str, existing: Path, new: Path, output: Path) -> bool:
    """Write the rows of both files as one document. Return False if either is not a document."""
    opening, closing, separator = DOCUMENT_FORMATS[feed_format]
    bounds = []
    for path in (existing, new):
        size = path.stat().st_size
        tail_start = max(0, size - _EDGE_SIZE)
        head = re.match(opening, b"".join(read_range(path, 0, _EDGE_SIZE)))
        tail = re.search(closing, b"".join(read_range(path, tail_start, size)))
        if not head or not tail:
            return False
        bounds.append((head.end(), tail_start + tail.start()))
    (existing_start, existing_end), (new_start, new_end) = bounds
    with output.open("wb") as file:
        file.writelines(read_range(existing, 0, existing_end))
        file.write(separator if existing_start < existing_end and new_start < new_end else b"")
        file.writelines(read_range(new, new_start, new.stat().st_size))
    return True


def merge_csv(existing: Path, new: Path, output: Path) -> bool:
    """Put the rows of `new` under the columns of `existing`. Both are UTF-8 and have a header.

    If there are new columns, write all rows to `output` and return True. Otherwise replace `new`
    with the rows to append.
    """
    csv.field_size_limit(2**31 - 1)
    aligned = new.with_name(f"{new.name}-aligned")
    with _open_csv(existing, "r") as existing_file, _open_csv(new, "r") as new_file:
        existing_columns = next(csv.reader(existing_file), [])
        reader = csv.DictReader(new_file)
        new_columns = [*(reader.fieldnames or ())]
        if {*new_columns}.isdisjoint(existing_columns):
            # The first row of `existing` may be data, so it must stay as it is.
            existing_columns = new_columns
        columns = existing_columns + [name for name in new_columns if name not in existing_columns]
        has_new_columns = columns != existing_columns
        with _open_csv(output if has_new_columns else aligned, "w") as file:
            writer = csv.DictWriter(file, columns)
            if has_new_columns:
                writer.writeheader()
                shutil.copyfileobj(existing_file, file)
            writer.writerows(reader)
    if not has_new_columns:
        aligned.replace(new)
    return has_new_columns


def _open_csv(path: Path, mode: str) -> IO[str]:
    encoding = "utf-8-sig" if mode == "r" else "utf-8"
    return path.open(mode, encoding=encoding, errors="surrogateescape", newline="")
