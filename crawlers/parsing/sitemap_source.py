"""Decompresses and decodes a sitemap, and checks that its XML is well-formed."""

import codecs
import gzip
import json
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO

from lxml import etree  # type: ignore[import-untyped]
from w3lib.encoding import html_body_declared_encoding

MAX_SITEMAP_SIZE = 100_000_000
"""After decompression. The sitemap protocol allows half of this."""

_BLOCK_SIZE = 65_536


class SitemapSource:
    """Decompresses and decodes a file, and records the fault to report for it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.fault: str | None = None
        self.is_incomplete = False

    def report_fault(self, fault: str) -> None:
        self.fault = self.fault or fault

    def read_text(self) -> Iterator[str]:
        blocks = self._read_bytes()
        head = next(blocks, b"")
        encoding: str = json.detect_encoding(head)
        if not encoding.startswith("utf-8"):
            self.report_fault(f"it is encoded as {encoding[:6].upper()} instead of UTF-8")
        elif encoding == "utf-8" and head.lstrip().startswith(b"<?xml"):
            declared = html_body_declared_encoding(head) or encoding
            encoding = encoding if declared.startswith("utf") else declared
        errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
        decoder = codecs.getincrementaldecoder(encoding)(errors)
        yield from map(decoder.decode, chain([head], blocks))
        yield decoder.decode(b"", final=True)

    def _read_bytes(self) -> Iterator[bytes]:
        file = self._file
        file.seek(0)
        is_gzip = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        # Unlike `read`, `read1` does not discard the data that precedes an error.
        read = gzip.GzipFile(fileobj=file, mode="rb").read1 if is_gzip else file.read
        size, block = 0, bytearray()
        try:
            while part := read(_BLOCK_SIZE):
                if (size := size + len(part)) > MAX_SITEMAP_SIZE:
                    self.fault = f"it is over {MAX_SITEMAP_SIZE // 10**6} MB"
                    self.is_incomplete = True
                    break
                block += part
                if len(block) >= _BLOCK_SIZE:
                    yield bytes(block)
                    block.clear()
        except OSError, EOFError, zlib.error:
            self.fault, self.is_incomplete = "its gzip data is damaged", True
        yield bytes(block)

    def check_xml(self, blocks: Iterator[str]) -> Iterator[str]:
        """Yield the same blocks, and report the first violation of well-formedness."""
        parser = etree.XMLParser(
            target=_NullTarget(), encoding="utf-8", resolve_entities=False, no_network=True
        )
        for block in chain(blocks, [None]):
            try:
                if not self.fault and block is None:
                    parser.close()
                elif not self.fault and block:
                    parser.feed(block.encode(errors="surrogateescape"))
            except etree.XMLSyntaxError as error:
                cause = " ".join(error.msg.rpartition(", line ")[0].split())[:100]
                self.report_fault(f"its XML is malformed at line {error.lineno} ({cause})")
            if block:
                yield block


class _NullTarget:
    """Stops lxml from building a tree."""

    def close(self) -> None:
        pass
