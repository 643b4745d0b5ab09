"""Reads an aiohttp response into a Scrapy response, by the request's download options."""

import asyncio
from functools import lru_cache

from aiohttp import ClientPayloadError
from scrapy import Request
from scrapy.http import Headers, HtmlResponse, Response
from scrapy.responsetypes import responsetypes

from crawlers.downloader.connections import PeerResponse
from crawlers.downloader.context import RequestContext
from crawlers.downloader.decoding import ReadBlock, get_codings, open_body
from crawlers.downloader.failures import FetchError
from crawlers.downloader.sinks import BodySink
from crawlers.downloader.transfer import BodyTransfer
from crawlers.items import ErrorCode
from crawlers.parsing.media_types import (
    SNIFFED_SIZE,
    SVG,
    get_media_type,
    has_xhtml_root,
    is_xml,
    list_file_types,
    starts_as_html,
)
from crawlers.parsing.text import convert_to_html_syntax

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})

_MAX_DRAINED_SIZE = 256_000
"""Reading this much of an unneeded body costs less than a new connection."""

_TIMEOUT_RESET_SIZE = 256_000
"""The timeout of a body that goes to a sink restarts after each such number of bytes."""

_get_class_for_media_type = lru_cache(maxsize=256)(responsetypes.from_mimetype)


def get_response_media_type(response: Response) -> str:
    """Return the media type that the headers of `response` declare, or "" if it is unknown."""
    return get_media_type(b",".join(response.headers.getlist(b"Content-Type")).decode("latin-1"))


def get_markup(response: Response, media_type: str) -> str | None:
    """Return the text of an HTML, XHTML or SVG response in HTML syntax, or None for any other."""
    if isinstance(response, HtmlResponse):
        return convert_to_html_syntax(response.text, media_type)
    if media_type == SVG:
        return convert_to_html_syntax(response.body.decode(errors="replace"), media_type)
    return None


def get_response_class(media_type: str, body: bytes) -> type[Response]:
    """Return the class for `media_type`. If that is empty, `body` is sniffed."""
    if not media_type:
        is_html = starts_as_html(body) or has_xhtml_root(body)
        return HtmlResponse if is_html else responsetypes.from_body(body)
    if is_xml(media_type) and has_xhtml_root(body):
        return HtmlResponse
    return _get_class_for_media_type(media_type)


class ResponseReader:
    """Reads the body of one response. Methods raise FetchError if it is too large."""

    def __init__(
        self,
        request: Request,
        context: RequestContext,
        raw_response: PeerResponse,
        transfer: BodyTransfer | None,
        *,
        decodes_body: bool,
    ) -> None:
        self._request, self._context, self._raw_response = request, context, raw_response
        self._transfer, self._headers = transfer, _build_headers(raw_response.raw_headers)
        self._codings = get_codings(raw_response) if decodes_body else []
        if transfer:
            transfer.send_headers_signal(self._headers.copy(), raw_response.content_length)
        context.content_encoding = None
        if self._codings and request.method != "HEAD":
            # As in Scrapy, so that no middleware or cache decodes the body a second time.
            context.content_encoding = ", ".join(self._codings)
            del self._headers[b"Content-Encoding"]
        self._media_type = get_media_type(",".join(raw_response.headers.getall("Content-Type", ())))
        self._prefix = b""
        """The start of the body, if it was read to detect the media type."""
        self._read_block: ReadBlock | None = None

    async def open_sink(self) -> BodySink | None:
        """Return the sink to which the body must be streamed, if there is one."""
        open_sink = self._context.open_sink
        if open_sink is None or self._raw_response.status != 200:
            return None
        disposition = self._raw_response.content_disposition
        suggested_name = disposition.filename if disposition else None
        if suggested_name:
            suggested_name = suggested_name.encode(errors="replace").decode()
        self._prefix = await self._read_prefix(SNIFFED_SIZE)
        file_name = suggested_name or self._raw_response.url.name
        for media_type in list_file_types(self._media_type, file_name, self._prefix[:1024]):
            if sink := open_sink(media_type, suggested_name):
                return sink
        return None

    async def read_response(self, max_size: int) -> Response:
        """Return the response, with as much of its body as the context requests."""
        context, declared_size = self._context, self._get_declared_size()
        if (max_read_size := context.max_read_size) is not None:
            return self.build_response((await self._read_prefix(max_read_size))[:max_read_size])
        if not self._is_body_requested():
            should_drain = (declared_size or 0) <= _MAX_DRAINED_SIZE
            drained = await self._read_body(_MAX_DRAINED_SIZE) if should_drain else None
            context.set_body_size(declared_size if drained is None else len(drained))
            return self.build_response()
        is_unread = self._request.method == "HEAD" or (self._transfer and self._transfer.stop)
        may_fit = (declared_size or 0) <= max_size or is_unread
        body = await self._read_body(max_size) if may_fit else None
        if body is None:
            raise self._build_size_error(max_size)
        response_class = get_response_class(self._media_type, body)
        if response_class is Response and context.lease and context.lease.entry.request:
            # As in Scrapy, a spider's callback can select from text that has an unknown type.
            response_class = responsetypes.from_args(url=self._request.url, body=body)
        return self.build_response(body, response_class)

    async def stream_response(
        self, sink: BodySink, max_size: int, deadline: asyncio.Timeout, timeout: float
    ) -> Response:
        """Write the body to `sink`. The response has it too, if requested and within `max_size`."""
        size, body = 0, b""
        try:
            if (self._get_declared_size() or 0) > sink.limit:
                raise self._build_size_error(sink.limit)
            while block := await self._read_next_block():
                if size // _TIMEOUT_RESET_SIZE != (size + len(block)) // _TIMEOUT_RESET_SIZE:
                    deadline.reschedule(asyncio.get_running_loop().time() + timeout)
                size += len(block)
                if size > sink.limit:
                    raise self._build_size_error(sink.limit)
                sink.write(block)
            deadline.reschedule(None)
            if self._transfer and self._transfer.flags:
                # An incomplete body is not saved as a file.
                sink.file.seek(0)
                body = sink.file.read(max_size)
                sink.close()
                return self.build_response(body, get_response_class(self._media_type, body))
            await asyncio.to_thread(sink.finish_writing)
            if self._is_body_requested() and size <= max_size:
                body = sink.file.read()
        except BaseException:
            sink.close()
            raise
        self._context.sink = sink
        self._context.set_body_size(size)
        return self.build_response(body, get_response_class(self._media_type, body))

    def build_response(
        self, body: bytes = b"", response_class: type[Response] = Response
    ) -> Response:
        request, raw_response = self._request, self._raw_response
        response = response_class(request.url, raw_response.status, body=body, request=request)
        response.headers = self._headers
        response.ip_address, response.certificate = (
            raw_response.ip_address,
            raw_response.certificate,
        )
        response.protocol = "HTTP/1.0" if raw_response.version == (1, 0) else "HTTP/1.1"
        if self._transfer:
            response.flags += self._transfer.flags
        return response

    def _get_declared_size(self) -> int | None:
        return None if self._codings else self._raw_response.content_length

    def _is_body_requested(self) -> bool:
        return self._context.should_read_body is None or self._context.should_read_body(
            self._media_type
        )

    def _build_size_error(self, max_size: int) -> FetchError:
        self._context.set_body_size(self._get_declared_size())
        detail = f"the body is over {max_size:,} bytes"
        return FetchError(ErrorCode.TOO_LARGE, detail, self.build_response())

    async def _read_next_block(self) -> bytes:
        if block := self._prefix:
            self._prefix = b""
            return block
        transfer = self._transfer
        if self._read_block is None:
            read_input = transfer.read_block if transfer else self._raw_response.content.readany
            self._read_block = open_body(read_input, self._codings)
        try:
            return await self._read_block()
        except ClientPayloadError:
            # A browser follows a redirect without reading its body.
            if self._raw_response.status in REDIRECT_STATUSES:
                return b""
            # The compressed stream of an incomplete body has no end.
            if transfer and transfer.flags:
                return b""
            raise

    async def _read_prefix(self, min_size: int) -> bytes:
        """Return at least `min_size` bytes of the body, or all of a shorter one."""
        prefix = b""
        while len(prefix) < min_size and (block := await self._read_next_block()):
            prefix += block
        return prefix

    async def _read_body(self, max_size: int) -> bytes | None:
        """Return the whole body, or None if it is larger than `max_size`."""
        blocks, size = [], 0
        while block := await self._read_next_block():
            size += len(block)
            if size > max_size:
                return None
            blocks.append(block)
        return b"".join(blocks)


def _build_headers(raw_headers: tuple[tuple[bytes, bytes], ...]) -> Headers:
    """Equals `Headers(raw_headers)`, which is slower because it normalizes each name and value."""
    headers = Headers()
    first_names: dict[bytes, bytes] = {}
    for name, value in raw_headers:
        dict.setdefault(headers, first_names.setdefault(name.lower(), name), []).append(value)
    return headers
