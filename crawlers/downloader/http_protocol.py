"""Repairs the HTTP/1 responses that Chromium accepts and aiohttp's parser rejects."""

import asyncio
import re
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

_MAX_HEAD_SIZE = 262_144
_MAX_LEADING_BYTES = 4
_HEAD_END = re.compile(rb"\n\r?\n")
_REGULAR_HEAD = re.compile(rb"HTTP/1\.[01] \d{3} [^\r\n]*+(?:\r\n[\w-]++:[^\r\n]*+)*+\r\n\r\n")
_STATUS_LINE = re.compile(rb"(?s:.{0,4}?)http(/1\.1)?[^ \n]* +(\d{3})(?!\d)", re.I)
_HEADER_LINE = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)")
_FRAMING_HEADER = re.compile(rb"\n(content-length|transfer-encoding):[ \t]*([^\r]*)", re.I)


class LenientConnector(aiohttp.TCPConnector):
    """A connector whose connections repair responses before aiohttp parses them."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        # aiohttp has no public way to replace its protocol.
        self._factory = partial(_LenientProtocol, loop=self._loop)  # type: ignore[assignment]


class _LenientProtocol(ResponseHandler):
    """A connection with a repaired response is not reused, as its framing is in doubt."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._partial_head: bytes | None = None
        """None unless the head of a response is expected."""
        self._remaining_size: int | None = None
        """The number of body bytes that have not arrived, if the head declares it."""

    def set_response_params(self, **arguments: Any) -> None:
        self._partial_head, self._remaining_size = b"", None
        super().set_response_params(**arguments)

    def data_received(self, data: bytes) -> None:
        head = b""
        while self._partial_head is not None and data:
            next_head, data = self._take_head(self._partial_head, data)
            head += next_head
        if self._remaining_size is not None:
            if len(data) > self._remaining_size:
                data = data[: self._remaining_size]
                self.force_close()
            self._remaining_size -= len(data)
        super().data_received(head + data)

    def _take_head(self, buffered: bytes, data: bytes) -> tuple[bytes, bytes]:
        """Return the repaired head and the bytes after it, or no bytes if it is incomplete."""
        data, self._partial_head = buffered + data, None
        end = _HEAD_END.search(data, max(_MAX_LEADING_BYTES, len(buffered) - 2))
        if end is None:
            prefix_size = _MAX_LEADING_BYTES + len(b"http")
            may_be_http = len(data) < prefix_size or b"http" in data[:prefix_size].lower()
            if may_be_http and len(data) < _MAX_HEAD_SIZE:
                self._partial_head, data = data, b""
            return data, b""
        head, rest = data[: end.end()], data[end.end() :]
        framing = _FRAMING_HEADER.findall(head)
        if not (_REGULAR_HEAD.fullmatch(head) and _is_regular_framing(framing)):
            head = _repair_head(head)
            framing = _FRAMING_HEADER.findall(head)
            self.force_close()
        status = head[9:12]
        if status.startswith(b"1"):
            self._partial_head = None if status == b"101" else b""
        elif status in (b"204", b"304") or self._skip_payload:
            self._remaining_size = 0
        elif len(framing) == 1 and _is_size(framing[0][1]):
            self._remaining_size = int(framing[0][1])
        return head, rest


def _is_size(value: bytes) -> bool:
    return value.isdigit() and len(value) < 19


def _is_regular_framing(framing: list[tuple[bytes, bytes]]) -> bool:
    if len(framing) != 1:
        return not framing
    name, value = framing[0]
    return _is_size(value) if name.lower() == b"content-length" else value == b"chunked"


def _repair_head(head: bytes) -> bytes:
    """Return `head` in the standard syntax, or unchanged if it has no status line."""
    if not (status_line := _STATUS_LINE.match(head)):
        return head
    lines = [b"HTTP/1.%d %b " % (bool(status_line[1]), status_line[2])]
    sizes: set[bytes] = set()
    is_chunked = False
    for line in re.sub(rb"\r?\n[ \t]+", b" ", head[status_line.end() :]).splitlines()[1:]:
        if not (header := _HEADER_LINE.match(line)):
            continue
        name, values = header[1].lower(), map(bytes.strip, header[2].lower().split(b","))
        if name == b"content-length":
            sizes.update(values)
        elif name == b"transfer-encoding":
            is_chunked |= b"chunked" in values
        else:
            lines.append(b"%b:%b" % header.groups())
    if is_chunked:
        lines.append(b"Transfer-Encoding: chunked")
    elif len(sizes) > 1 or all(map(_is_size, sizes)):
        # Conflicting lengths are kept, so that the parser rejects the response as Chromium does.
        lines += [b"Content-Length: " + size for size in sorted(sizes)]
    return b"\r\n".join([*lines, b"", b""])
