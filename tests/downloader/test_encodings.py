"""Content-Encoding. The expected results are Chromium's, except that truncation is an error."""

import asyncio
import gzip
import zlib
from compression import zstd
from io import BytesIO
from types import SimpleNamespace

import aiohttp
import brotli
import pytest
from hypothesis import given
from hypothesis import strategies as st
from multidict import CIMultiDict

from crawlers.downloader.decoding import get_codings, open_body
from tests.support.site import StubResponse, build_link_page, build_sitemap


def compress_with_file_name(data):
    with gzip.GzipFile("page.html", "wb", fileobj=(buffer := BytesIO())) as file:
        file.write(data)
    return buffer.getvalue()


ENCODERS = [
    ("gzip", gzip.compress),
    ("X-GZip", compress_with_file_name),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstd.compress),
    ("deflate , ZSTD", lambda data: zstd.compress(zlib.compress(data))),
]
LENIENT_ENCODERS = [
    ("gzip", lambda data: gzip.compress(data)[:-8]),
    ("gzip", lambda data: gzip.compress(data)[:-8] + bytes(8)),
    ("gzip", lambda data: gzip.compress(data) + b"<!-- cached -->"),
    ("deflate", lambda data: zlib.compress(data)[:-4]),
    ("zstd", lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])),
    *((coding, bytes) for coding in ("identity", "UTF-8", "gzip, unknown", "")),
]


def build_encoded_response(body, coding, encode, **fields):
    return StubResponse(encode(body.encode()), headers={"Content-Encoding": coding}, **fields)


def test_pages_are_decoded_or_get_the_error_that_applies(project, serve):
    pages, expected = {}, {}
    for index, (coding, encode) in enumerate(ENCODERS + LENIENT_ENCODERS):
        pages[f"/valid/{index}"] = build_encoded_response(
            build_link_page("/", title="Decoded"), coding, encode
        )
        expected[f"/valid/{index}"] = "Decoded"
    for index, (coding, encode) in enumerate(ENCODERS):
        headers = {"Content-Encoding": coding}
        data = encode(build_link_page(*range(100)).encode())
        pages[f"/truncated/{index}"] = StubResponse(data[: len(data) // 2], headers=headers)
        pages[f"/too_large/{index}"] = StubResponse(encode(bytes(3_000_000)), headers=headers)
        pages[f"/decoding/{index}"] = StubResponse(b"\xff" * 50, headers=headers)
    site = serve(pages | {"/": build_link_page(*pages)})
    project.crawl(site.url, retries=0, max_size="1MB")
    records = project.read_records(site)
    assert {path: records[path].error or records[path].title for path in pages} == {
        path: expected.get(path, path.split("/")[1]) for path in pages
    }


def test_robots_sitemaps_and_downloads_are_decoded(project, serve):
    site = serve(
        {"/": build_link_page("/private", "/complete.pdf", "/truncated.pdf"), "/listed": ""}
    )
    bodies = {
        "/robots.txt": ("User-agent: *\nDisallow: /private", "text/plain"),
        "/sitemap.xml": (build_sitemap(f"{site.url}/listed"), "text/xml"),
        "/complete.pdf": ("%PDF" * 200_000, "application/pdf"),
    }
    for path, (body, media_type) in bodies.items():
        site.pages[path] = build_encoded_response(body, "x-gzip", gzip.compress, type=media_type)
    site.pages["/truncated.pdf"] = build_encoded_response(
        "%PDF" * 200_000, "gzip", lambda data: gzip.compress(data)[:-50], type="application/pdf"
    )
    project.crawl(site.url, retries=0, download="*/pdf")
    records = project.read_records(site)
    assert records.keys() == {"/", "/listed", "/complete.pdf", "/truncated.pdf"}
    assert (project.directory / records["/complete.pdf"].path).read_text() == "%PDF" * 200_000
    assert (records["/truncated.pdf"].error, records["/truncated.pdf"].path) == ("truncated", None)


def decode_blocks(coding, data, chunk_size):
    async def read_chunk():
        return file.read(chunk_size)

    async def read_blocks():
        read_block, blocks = open_body(response.content.readany, get_codings(response)), []
        while block := await read_block():
            blocks.append(block)
        return blocks

    file, headers = BytesIO(data), CIMultiDict({"Content-Encoding": coding})
    response = SimpleNamespace(headers=headers, content=SimpleNamespace(readany=read_chunk))
    return asyncio.run(read_blocks())


@given(
    st.sampled_from(ENCODERS + LENIENT_ENCODERS),
    st.binary(max_size=30),
    st.sampled_from([1, 2**16, 2**18]),
    st.sampled_from([1, 2, 7, 4096]),
)
def test_chunk_boundaries_do_not_change_the_body(encoder, fragment, repeat_count, chunk_size):
    coding, encode = encoder
    body = fragment * (1 if encode is bytes else repeat_count)
    blocks = decode_blocks(coding, encode(body), chunk_size)
    assert b"".join(blocks) == body and all(len(block) < 1_000_000 for block in blocks)


def test_a_chain_of_too_many_codings_is_rejected():
    with pytest.raises(aiohttp.ClientPayloadError, match="over 5 codings"):
        decode_blocks(",".join(["br"] * 2000), b"x", 1)
