"""The transfer of a body, which a signal handler may stop and a server may cut short."""

from aiohttp import ClientPayloadError, StreamReader
from pydispatch.dispatcher import getAllReceivers  # type: ignore[import-untyped]
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Headers
from twisted.python.failure import Failure


def has_receivers(crawler: Crawler, signal: object) -> bool:
    return next(getAllReceivers(crawler, signal), None) is not None


class BodyTransfer:
    """Reads the undecoded blocks of one body, and sends `headers_received` and `bytes_received`."""

    def __init__(
        self, crawler: Crawler, request: Request, content: StreamReader, *, allows_data_loss: bool
    ) -> None:
        self._crawler, self._request, self._content = crawler, request, content
        self._allows_data_loss = allows_data_loss
        self.stop: StopDownload | None = None
        """What a signal handler raised."""
        self.has_lost_data = False

    @property
    def flags(self) -> list[str]:
        """The flags of the response. It has one if its body is incomplete."""
        return ["download_stopped"] if self.stop else ["dataloss"] if self.has_lost_data else []

    def send_headers_signal(self, headers: Headers, body_length: int | None) -> None:
        self._send_signal(signals.headers_received, headers=headers, body_length=body_length)

    async def read_block(self) -> bytes:
        if self.flags:
            return b""
        try:
            block = await self._content.readany()
        except ClientPayloadError:
            if not self._allows_data_loss:
                raise
            self.has_lost_data = True
            # After an error, aiohttp has no public way to read what it had received before.
            block = b"".join(self._content._buffer)
        if block:
            self._send_signal(signals.bytes_received, data=block)
        return block

    def _send_signal(self, signal: object, **arguments: object) -> None:
        crawler = self._crawler
        for _, result in crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **arguments
        ):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                self.stop = self.stop or result.value
