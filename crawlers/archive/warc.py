"""Exports the stored responses as WARC 1.1."""

from http.client import responses as reason_phrases
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import IO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlers import __version__
from crawlers.archive.exporting import ExportJob
from crawlers.errors import UsageError
from crawlers.storage.export.isolation import PageError, map_pages
from crawlers.storage.export.rows import open_atomic
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.store import RecordQuery
from crawlers.terminal import show_progress

_ENCODING_HEADERS = ("content-encoding", "content-length", "transfer-encoding")
"""These describe the body as it was transferred, but it is stored decoded."""
_WARC_INFO = {
    "software": f"crawlers/{__version__}",
    "format": "WARC File Format 1.1",
    "description": "Made from a stored crawl. Bodies are decoded, and may be rendered.",
}


def export_warc(job: ExportJob) -> int:
    path = job.path
    download_directory = job.repository.paths.get_files_directory(job.crawl.name) / "downloads"
    if not path.name.lower().endswith((".warc", ".warc.gz")):
        raise UsageError(f"Unknown output format: {path}. Use the extension .warc or .warc.gz.")
    with open_atomic(path) as file:
        writer = WARCWriter(file, gzip=path.suffix.lower() == ".gz", warc_version="1.1")
        writer.write_record(writer.create_warcinfo_record(path.name, _WARC_INFO))

        def write_response(record: CrawlRecord) -> None:
            offset = file.tell()
            try:
                with _open_payload(record, download_directory) as payload:
                    _write_record(writer, record, payload)
            except Exception:
                # A partial record would make the records after it unreadable.
                file.truncate(file.seek(offset))
                raise

        records = job.crawl.store.iter_records(RecordQuery(links=False, body=True))
        responses = (
            record for record in records if record.item.status and not record.item.external
        )
        results = map_pages(write_response, responses, lambda record: record.item.url, "export")
        job.check_count(response_count := sum(1 for _ in show_progress(results, "response")))
    return response_count


def _open_payload(record: CrawlRecord, download_directory: Path) -> IO[bytes]:
    path = download_directory / Path(record.item.path or "").name
    try:
        return path.open("rb") if path.is_file() else BytesIO(record.body or b"")
    except OSError as error:
        raise PageError(f"cannot read {path}: {error.strerror}") from None


def _write_record(writer: WARCWriter, record: CrawlRecord, payload: IO[bytes]) -> None:
    item, size = record.item, payload.seek(0, SEEK_END)
    payload.seek(0)
    headers = [pair for pair in record.headers if pair[0].lower() not in _ENCODING_HEADERS]
    status = f"{item.status} {reason_phrases.get(item.status or 0, 'Unknown')}"
    warc_headers = {"WARC-Date": item.fetched_at.replace("+00:00", "Z")}
    if not size and item.size != 0:
        warc_headers["WARC-Truncated"] = "length" if item.error == "too_large" else "unspecified"
    if getattr(item, "rendered", False):
        warc_headers["Crawlers-Rendered"] = "true"
    response = writer.create_warc_record(
        item.url,
        "response",
        payload=payload,
        length=size,
        http_headers=StatusAndHeaders(
            status, [*headers, ("Content-Length", str(size))], "HTTP/1.1"
        ),
        warc_headers_dict=warc_headers,
    )
    writer.write_record(response)
