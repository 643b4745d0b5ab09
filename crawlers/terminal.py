"""Terminal output: tables, progress, and the escaping of untrusted text."""

import asyncio
import logging
import os
import re
import shutil
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from time import monotonic
from typing import IO, Any

_CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TERMINAL_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def escape_controls(text: str) -> str:
    """Replace the control characters of `text`, except line feeds, with backslash escapes."""
    return _CONTROL.sub(_escape_match, text)


def _escape_match(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def escape_json(text: str) -> str:
    """Return equivalent JSON with no literal control character or lone surrogate."""
    if text.isascii():
        return text.replace("\x7f", "\\u007f")
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def choose_escaping(file: IO[Any]) -> Callable[[str], str]:
    """Return the function to apply to a site's text before it is written to `file`.

    A regular file gets the text unchanged. A pipe often ends at a terminal, as with `| head`, so
    the characters that a terminal would execute are escaped there too.
    """
    try:
        if file.isatty():
            return escape_controls
        is_regular_file = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError, AttributeError:
        return str
    return str if is_regular_file else lambda text: _TERMINAL_CONTROL.sub(_escape_match, text)


def print_error(error: Exception) -> None:
    """Print the message of `error` as one line."""
    print("Error:", escape_controls(" ".join(str(error).splitlines())), file=sys.stderr)


def print_warning(message: str) -> None:
    """Print `message` as one line on standard error, over any status line."""
    StatusLine().clear()
    print("Warning:", escape_controls(" ".join(message.splitlines())), file=sys.stderr)


class _EscapingFormatter(logging.Formatter):
    def __init__(self, formatter: logging.Formatter) -> None:
        self._formatter = formatter

    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(self._formatter.format(record))


def escape_log_output() -> None:
    """Escape control characters in what the root logger prints, tracebacks included."""
    for handler in logging.root.handlers:
        is_printing = type(handler) is logging.StreamHandler and handler.stream is sys.stderr
        if is_printing and not isinstance(handler.formatter, _EscapingFormatter):
            handler.setFormatter(_EscapingFormatter(handler.formatter or logging.Formatter()))


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`, as in `1,200 pages`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_table(rows: Sequence[Sequence[object]], indent: str = "") -> str:
    """Return `rows` as aligned columns. Columns with integers are right-aligned."""
    cells = [[f"{cell:,}" if type(cell) is int else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric_columns = [
        any(type(cell) is int for cell in column) for column in zip(*rows, strict=True)
    ]
    return "\n".join(
        indent
        + "  ".join(
            cell.rjust(width) if is_numeric else cell.ljust(width)
            for cell, width, is_numeric in zip(row, widths, numeric_columns, strict=True)
        ).rstrip()
        for row in cells
    )


class StatusLine:
    """A progress line on standard error.

    On a terminal it is overwritten in place. Otherwise a line is printed every `interval` seconds.
    """

    def __init__(self, interval: float = 5) -> None:
        self.is_terminal = sys.stderr.isatty()
        self._interval = 0.1 if self.is_terminal else interval
        self._printed_at = monotonic()

    def update(self, text: str) -> None:
        """Print `text`, unless the previous update was too recent."""
        if monotonic() - self._printed_at >= self._interval:
            self._printed_at = monotonic()
            self.clear()
            text = escape_controls(text)
            if self.is_terminal:
                text = text[: shutil.get_terminal_size().columns - 1]
            print(text, end="" if self.is_terminal else "\n", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def show_progress[T](values: Iterable[T], noun: str) -> Iterator[T]:
    """Yield `values`, and show their running count, labelled `noun`, in a status line."""
    status_line = StatusLine()
    try:
        for count, value in enumerate(values, 1):
            yield value
            if count % 50 == 0:
                status_line.update(format_count(count, noun))
    finally:
        status_line.clear()


def call_on_stdin(callback: Callable[[], object]) -> None:
    """Schedule `callback` on the running loop when standard input has data or closes."""
    loop = asyncio.get_running_loop()

    def wait_for_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        if not loop.is_closed():
            loop.call_soon_threadsafe(callback)

    threading.Thread(target=wait_for_input, daemon=True).start()


def get_command_name() -> str:
    """Return `crawlers` or `scrapy`, whichever was invoked, for use in suggested commands."""
    return "crawlers" if Path(sys.argv[0]).stem == "crawlers" else "scrapy"
