"""Redacts downloaded text files. A binary file would be corrupted, so it is left as it is."""

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import IO

from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.sinks import BodySink, DownloadSink
from crawlers.errors import translate_os_errors

_CHUNK_SIZE = 1 << 20
_BINARY_CONTENT = re.compile(rb"\A%PDF|[\x00-\x08\x0e-\x1a]")


def open_redacted_sink(
    open_sink: Callable[[str, str | None], BodySink | None],
    redactor: SecretRedactor,
    media_type: str,
    suggested_name: str | None,
) -> BodySink | None:
    """Call `open_sink` with no secret in the file name that the response suggests."""
    return open_sink(media_type, suggested_name and redactor.redact(suggested_name))


def redact_download(sink: BodySink, redactor: SecretRedactor) -> None:
    """Rewrite the file of a completed `sink` if it has a secret, and update its digest. Blocks."""
    if not isinstance(sink, DownloadSink):
        return
    with translate_os_errors(f"write {sink.path}"), sink.path.open("rb") as source:
        if _BINARY_CONTENT.search(source.read(4096)):
            return
        if all(redactor.redact_bytes(chunk) == chunk for chunk in _read_chunks(source)):
            return
        partial_path, digest = sink.path.with_name(f".{sink.path.name}.part"), sha256()
        with partial_path.open("wb") as target:
            for chunk in map(redactor.redact_bytes, _read_chunks(source)):
                digest.update(chunk)
                target.write(chunk)
        partial_path.replace(sink.path)
        sink.sha256 = digest


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    """Each chunk ends with a line, unless that is very long, so that no secret is split."""
    file.seek(0)
    while chunk := file.read(_CHUNK_SIZE):
        yield chunk + file.readline(64 * _CHUNK_SIZE)
