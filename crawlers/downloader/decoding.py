"""Decodes a body's Content-Encoding by Chromium's rules, in blocks of bounded size."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from compression import zstd
from functools import partial
from typing import Protocol

import aiohttp
import brotli  # type: ignore[import-untyped]

type ReadBlock = Callable[[], Awaitable[bytes]]
"""Returns the next block of a body, or no bytes at its end."""

_BLOCK_SIZE = 262_144
_MAX_CODINGS = 5
_GZIP_MAGIC = b"\x1f\x8b\x08"
_GZIP_CRC, _GZIP_EXTRA, _GZIP_NAME, _GZIP_COMMENT = 2, 4, 8, 16


class _BlockDecompressor(Protocol):
    @property
    def eof(self) -> bool:
        """Whether the input so far is a complete stream."""

    @property
    def needs_input(self) -> bool: ...

    def decompress(self, data: bytes) -> bytes:
        """Return about `_BLOCK_SIZE` bytes at most, and buffer the remaining input."""


class _DeflateDecompressor:
    """Skips the header and ignores the trailer, which some servers omit or miscalculate."""

    def __init__(self, measure_header: Callable[[bytes], int | None]) -> None:
        self._measure_header = measure_header
        self._header: bytes | None = b""
        self._stream = zlib.decompressobj(-zlib.MAX_WBITS)
        self.eof, self.needs_input = False, True

    def decompress(self, data: bytes) -> bytes:
        if self._header is not None:
            self._header += data
            header_size = self._measure_header(self._header)
            if header_size is None or header_size > len(self._header):
                if len(self._header) > _BLOCK_SIZE:
                    raise zlib.error("the header has no end")
                return b""
            data, self._header = self._header[header_size:], None
        block = self._stream.decompress(self._stream.unconsumed_tail + data, _BLOCK_SIZE)
        self.eof = self._stream.eof
        self.needs_input = self.eof or len(block) < _BLOCK_SIZE
        return block


def _measure_gzip_header(data: bytes) -> int | None:
    """Return the size of the header, or None if `data` is too short to determine it."""
    if not _GZIP_MAGIC.startswith(data[:3]):
        raise zlib.error("not a gzip header")
    size = 10
    if len(data) < size:
        return None
    flags = data[3]
    if flags & _GZIP_EXTRA:
        size += 2 + int.from_bytes(data[size : size + 2], "little")
    for flag in (_GZIP_NAME, _GZIP_COMMENT):
        if flags & flag and not (size := data.find(b"\0", size) + 1):
            return None
    return size + 2 if flags & _GZIP_CRC else size


def _measure_zlib_header(data: bytes) -> int | None:
    """Servers send `deflate` both with and without the zlib header."""
    if len(data) < 2:
        return None
    return 2 if data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0 else 0


class _BrotliDecompressor:
    def __init__(self) -> None:
        self._stream = brotli.Decompressor()
        self.eof, self.needs_input = False, True

    def decompress(self, data: bytes) -> bytes:
        block: bytes = self._stream.process(data, output_buffer_limit=_BLOCK_SIZE)
        self.eof = self._stream.is_finished()
        self.needs_input = self.eof or (not block and self._stream.can_accept_more_data())
        return block


class _ZstdDecompressor:
    """Decodes consecutive frames, with the 8 MB window that HTTP allows."""

    def __init__(self) -> None:
        self._frame: zstd.ZstdDecompressor | None = None
        self._unused_data = b""
        self.eof, self.needs_input = False, True

    def decompress(self, data: bytes) -> bytes:
        frame = self._frame or zstd.ZstdDecompressor(
            options={zstd.DecompressionParameter.window_log_max: 23}
        )
        block = frame.decompress(self._unused_data + data, _BLOCK_SIZE)
        self._frame, self._unused_data = (None, frame.unused_data) if frame.eof else (frame, b"")
        self.eof = frame.eof and not self._unused_data
        self.needs_input = self.eof or frame.needs_input
        return block


_DECOMPRESSORS: dict[str, Callable[[], _BlockDecompressor]] = {
    "gzip": partial(_DeflateDecompressor, _measure_gzip_header),
    "x-gzip": partial(_DeflateDecompressor, _measure_gzip_header),
    "deflate": partial(_DeflateDecompressor, _measure_zlib_header),
    "br": _BrotliDecompressor,
    "zstd": _ZstdDecompressor,
}


class _BodyDecoder:
    def __init__(self, read_input: ReadBlock, coding: str) -> None:
        self._read_input = read_input
        self._decompressor = _DECOMPRESSORS[coding]()
        self._has_frames = coding == "zstd"
        self._has_input = False

    async def read_block(self) -> bytes:
        decompressor = self._decompressor
        while self._has_frames or not decompressor.eof:
            data = b""
            if decompressor.needs_input:
                if not (data := await self._read_input()):
                    if self._has_input and not decompressor.eof:
                        raise aiohttp.ClientPayloadError("the compressed stream is truncated")
                    return b""
                self._has_input = True
            try:
                block = decompressor.decompress(data)
            except zlib.error, zstd.ZstdError, brotli.error:
                raise aiohttp.ClientPayloadError("invalid data for the Content-Encoding") from None
            if not decompressor.needs_input:
                # Buffered input can expand for minutes, and the timeout needs the event loop.
                await asyncio.sleep(0)
            if block:
                return block
        await self._discard_trailer()
        return b""

    async def _discard_trailer(self) -> None:
        """A connection is reused only if its response was read to the end."""
        size = 0
        while size < _BLOCK_SIZE and (data := await self._read_input()):
            size += len(data)


def get_codings(response: aiohttp.ClientResponse) -> list[str]:
    """Return the codings in the order applied, or none if any is `identity` or unknown."""
    if not (values := response.headers.getall("Content-Encoding", None)):
        return []
    codings = [coding.strip() for coding in ",".join(values).lower().split(",")]
    return codings if all(coding in _DECOMPRESSORS for coding in codings) else []


def open_body(read_block: ReadBlock, codings: list[str]) -> ReadBlock:
    """Return a reader of the decoded body. An invalid or truncated one is a ClientPayloadError."""
    if len(codings) > _MAX_CODINGS:
        raise aiohttp.ClientPayloadError(f"Content-Encoding has over {_MAX_CODINGS} codings")
    for coding in reversed(codings):
        read_block = _BodyDecoder(read_block, coding).read_block
    return read_block
