import asyncio
from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st

from crawlers.downloader.http_protocol import _LenientProtocol
from tests.downloader.test_irregular_responses import BODY, LOADED

NAMES = ["equal-lengths", "excess-bytes", "length-and-chunks", "bare-newlines", "early-hints"]


async def read_response(packets):
    protocol = _LenientProtocol(asyncio.get_running_loop())
    protocol.connection_made(Mock(asyncio.Transport))
    protocol.set_response_params()
    for packet in filter(None, packets):
        protocol.data_received(packet)
    message, body = await protocol.read()
    while message.code < 200:
        message, body = await protocol.read()
    return message.code, body.read_nowait(), protocol.should_close


@given(st.sampled_from(NAMES), st.lists(st.integers(0, 200)).map(sorted))
def test_a_repair_does_not_depend_on_packet_boundaries(name, offsets):
    data = LOADED[name].replace(b"Connection: close", b"Server: test")
    packets = [data[start:end] for start, end in zip([0, *offsets], [*offsets, None], strict=True)]
    assert asyncio.run(read_response(packets)) == (200, BODY, True)


def test_a_connection_is_reused_after_a_regular_response():
    packets = [b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n", b"ok"]
    assert asyncio.run(read_response(packets)) == (200, b"ok", False)
