"""Writes the report as one self-contained HTML file.

The tables are compressed JSON at the end of the file, which `report.js` decompresses on demand.
"""

import sys
import zlib
from array import array
from base64 import b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from io import BytesIO
from itertools import batched, islice
from operator import sub
from pathlib import Path
from typing import Any

import orjson
from markupsafe import Markup
from PIL import Image

from crawlers.audit.index.query_index import QueryIndex, QueryResult
from crawlers.audit.overview import SQL, ReportOverview, count_listings
from crawlers.audit.templating import read_asset, write_template
from crawlers.audit.tree import TreeNode, build_tree
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.export.isolation import isolate_page
from crawlers.storage.export.rows import map_rows

_MAX_ROWS, _MAX_PAGES, _MAX_SCREENSHOTS = 20_000, 250_000, 300
_THUMBNAIL_SIZE = (480, 720)


def write_html(index: QueryIndex, overview: ReportOverview, path: Path) -> None:
    findings, (pages, *listings) = overview.nonempty_checks, count_listings(index)
    listings = [listing for listing in listings if listing.row_count]

    def iter_payloads() -> Iterator[tuple[str, Markup]]:
        for query, _ in (*findings, pages, *listings):
            limit = _MAX_PAGES if query is pages.query else _MAX_ROWS
            yield (
                f"query-{query.name}",
                _compress_chunks(_serialize_table(index.run_query(query.sql), limit)),
            )
        rows = index.run_query(SQL["select_outcomes"]).rows
        tree = build_tree((url, outcome and str(outcome)) for url, outcome in rows)
        yield "tree", _compress_chunks([orjson.dumps(_serialize_children(tree))])
        yield (
            "urls",
            _compress_chunks(_serialize_table(index.run_query(SQL["select_urls"]), sys.maxsize)),
        )
        yield "links", _compress_chunks(_serialize_link_graph(index))

    write_template(
        "report.html",
        path,
        overview=overview,
        origin=get_origin(index.read_value("SELECT url FROM pages") or "http://none/"),
        findings=findings,
        pages=pages,
        listings=listings,
        payloads=iter_payloads(),
        screenshots=[*islice(_iter_thumbnails(index), _MAX_SCREENSHOTS)],
        screenshot_count=index.read_value(f"SELECT count(*) FROM ({SQL['select_screenshots']})"),
        max_rows=_MAX_ROWS,
        max_pages=_MAX_PAGES,
        script_hash=b64encode(sha256(read_asset("report.js").encode()).digest()).decode(),
    )


def _compress_chunks(chunks: Iterable[bytes]) -> Markup:
    compressor = zlib.compressobj(3)
    compressed = b"".join([*map(compressor.compress, chunks), compressor.flush()])
    return Markup(b64encode(compressed).decode())


def _serialize_table(result: QueryResult, limit: int) -> Iterator[bytes]:
    """Yield a JSON array of the column names and then up to `limit` rows."""
    yield b"[" + orjson.dumps(result.columns)
    for rows in batched(islice(map_rows(_serialize_row, result), limit), 2000, strict=False):
        yield b"," + b",".join(rows)
    yield b"]"


def _serialize_row(row: tuple[Any, ...]) -> bytes:
    return orjson.dumps(row, default=repr)


def _serialize_link_graph(index: QueryIndex) -> Iterator[bytes]:
    """Yield 32-bit integers for each page: its id, its target count and delta-encoded targets."""
    for source_id, joined_ids in index.run_query(SQL["select_outlinks"]).rows:
        target_ids = sorted(set(orjson.loads(f"[{joined_ids}]")))
        deltas = map(sub, target_ids, [0, *target_ids], strict=False)
        yield array("I", [source_id, len(target_ids), *deltas]).tobytes()


def _serialize_children(node: TreeNode) -> list[Any]:
    return [
        [name, child.url, child.outcome, child.page_count, _serialize_children(child)]
        for name, child in node.list_children()
    ]


def _iter_thumbnails(index: QueryIndex) -> Iterator[tuple[str, str, str]]:
    """Yield the page URL, viewport name and base64 JPEG of each screenshot on this machine."""
    directory = index.repository.paths.get_files_directory(index.crawl.name) / "screenshots"
    for url, viewport, stored_path in index.run_query(SQL["select_screenshots"]).rows:
        path = directory / Path(viewport).name / Path(stored_path).name
        with (
            isolate_page(url, "screenshot"),
            suppress(OSError),
            Image.open(path, formats=["PNG"]) as image,
        ):
            crop_box = 0, 0, image.width, min(image.height, 3 * image.width)
            thumbnail = image.crop(crop_box).convert("RGB")
            thumbnail.thumbnail(_THUMBNAIL_SIZE)
            thumbnail.save(buffer := BytesIO(), "JPEG", quality=70)
            yield url, viewport, b64encode(buffer.getvalue()).decode()
