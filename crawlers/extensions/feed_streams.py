"""Feed storages that are written directly, without a staged file."""

import io
from pathlib import Path
from typing import IO, Any

from scrapy import Spider
from scrapy.extensions.feedexport import FileFeedStorage, StdoutFeedStorage

from crawlers.extensions.feed_files import AppendingFile
from crawlers.terminal import escape_controls


def is_stream(path: Path) -> bool:
    """Return whether `path` is a device, a pipe or a file descriptor, which cannot be staged."""
    is_descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return is_descriptor or (path.exists() and not path.is_file())


class _TerminalWriter(io.RawIOBase):
    """Escapes control characters, so that text from a site cannot drive the terminal."""

    def __init__(self, terminal: IO[bytes]) -> None:
        self._terminal = terminal

    def writable(self) -> bool:
        return True

    def write(self, data: Any, /) -> int:
        text = bytes(data).decode(errors="backslashreplace").replace("\r\n", "\n")
        self._terminal.write(escape_controls(text).encode())
        self._terminal.flush()
        return len(data)


class StreamFeedStorage:
    """Wraps Scrapy's storage for standard output or a device. Failures are added to `errors`."""

    def __init__(self, storage: FileFeedStorage | StdoutFeedStorage, errors: list[OSError]) -> None:
        self._errors = errors
        self._storage, self.supported_modes = storage, storage.supported_modes

    def open(self, spider: Spider) -> Any:
        self._stream = self._storage.open(spider)
        return _TerminalWriter(self._stream) if self._stream.isatty() else self._stream

    def store(self, file: IO[bytes]) -> None:
        try:
            self._stream.flush()
            self._storage.store(self._stream)
        except OSError as error:
            # Scrapy would log a traceback and continue.
            self._errors.append(error)


class UnbufferedFeedStorage(FileFeedStorage):
    def open(self, spider: Spider) -> IO[bytes]:
        return AppendingFile(Path(self.path))
