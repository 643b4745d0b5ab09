"""Writes tables of rows to files and to standard output."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any, Protocol, TextIO

from crawlers.errors import UsageError, translate_os_errors
from crawlers.storage.export.encoders import RowEncoder
from crawlers.storage.export.isolation import get_row_url, map_pages
from crawlers.terminal import choose_escaping, escape_controls, format_table

type CountCheck = Callable[[int], object]
"""Receives the number of entries written. If it raises, the previous output file is kept."""

TEXT_FORMATS = ("csv", "json", "jsonl")
_MAX_TERMINAL_ROWS = 100
_MAX_TERMINAL_CELL_WIDTH = 100


class RowSource(Protocol):
    """Column names, and rows that can be iterated once."""

    columns: list[str]
    rows: Iterator[Any]


@contextmanager
def open_atomic(path: Path, mode: int = 0o666) -> Iterator[Any]:
    """Open a temporary binary file, which replaces `path` if the block succeeds."""
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.part")
    with translate_os_errors(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(temporary_path, "wb", opener=partial(os.open, mode=mode)) as file:
                yield file
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)


def get_output_format(path: Path, *formats: str) -> str:
    """Return the one of `formats` that the suffix of `path` names, or raise UsageError."""
    suffix = path.suffix.lower().lstrip(".")
    if (output_format := "jsonl" if suffix == "jl" else suffix) not in formats:
        suffixes = ", ".join(f".{name}" for name in formats)
        raise UsageError(f"Unknown output format: {path}. Use one of the extensions {suffixes}.")
    return output_format


def map_rows[R](function: Callable[[tuple[Any, ...]], R], table: RowSource) -> Iterator[R]:
    """Yield `function(row)` for each row of `table`, and report the rows on which it fails."""
    return map_pages(function, table.rows, partial(get_row_url, table.columns), "table")


def save_table(
    table: RowSource, path: Path, name: str = "Query", check_count: CountCheck = int
) -> int:
    """Write `table` like `save_rows`, or to the worksheet `name` if `path` ends in `.xlsx`."""
    if get_output_format(path, *TEXT_FORMATS, "xlsx") != "xlsx":
        return save_rows(table.rows, RowEncoder(table.columns), path, check_count)
    from crawlers.storage.export.xlsx import open_workbook

    with open_workbook(path) as workbook:
        check_count(row_count := workbook.add_table(name, table.columns, table.rows))
    return row_count


def save_rows(rows: Iterable[Any], encoder: RowEncoder, path: Path, check_count: CountCheck) -> int:
    """Write `rows` in the text format that the suffix of `path` names. Return the row count."""
    output_format = get_output_format(path, *TEXT_FORMATS)
    with (
        open_atomic(path) as binary_file,
        io.TextIOWrapper(binary_file, "utf-8", encoder.encoding_errors, newline="") as file,
    ):
        check_count(row_count := sum(1 for _ in write_rows(rows, encoder, output_format, file)))
    return row_count


def write_table(table: RowSource, output_format: str, file: TextIO) -> Iterator[None]:
    """Write the tuples of `table` like `write_rows`."""
    return write_rows(table.rows, RowEncoder(table.columns), output_format, file)


def write_rows(
    rows: Iterable[Any], encoder: RowEncoder, output_format: str, file: TextIO
) -> Iterator[None]:
    """Write `rows` in one of `TEXT_FORMATS`, and yield after each. Report the rows that fail."""
    if output_format == "csv":
        writer, escape_text = csv.writer(file), choose_escaping(file)

        def write_cells(cells: Iterable[Any]) -> None:
            if escape_text is not str:
                cells = [escape_text(cell) if isinstance(cell, str) else cell for cell in cells]
            writer.writerow(cells)

        if encoder.columns:
            write_cells(encoder.get_header())
        to_cells = encoder.to_cells
        yield from map_pages(
            lambda row: write_cells(to_cells(row)), rows, encoder.get_url, "export"
        )
        return
    is_array = output_format == "json"
    separator, terminator = (",\n", "") if is_array else ("", "\n")
    file.write("[" * is_array)
    for index, text in enumerate(map_pages(encoder.to_json, rows, encoder.get_url, "export")):
        file.write(f"{separator if index else ''}{text}{terminator}")
        yield
    file.write("]\n" * is_array)


def print_table(table: RowSource, output_format: str) -> None:
    """Print `table` in one of `TEXT_FORMATS`, or aligned if `output_format` is "table".

    On a terminal, an aligned table shows its first rows and the number of the others.
    """
    if output_format != "table":
        for _ in write_table(table, output_format, sys.stdout):
            pass
        return
    is_terminal = sys.stdout.isatty()
    rows = map_rows(lambda row: [_format_cell(value, is_terminal) for value in row], table)
    header, printed_count = [[escape_controls(name.upper()) for name in table.columns]], 0
    visible_rows = islice(rows, _MAX_TERMINAL_ROWS if is_terminal else None)
    for batch in batched(visible_rows, 10_000, strict=False):
        print(format_table([*header, *batch]))
        header, printed_count = [], printed_count + len(batch)
    if remaining_count := sum(1 for _ in table.rows):
        print(f"and {remaining_count:,} more. -o FILE writes them all.", file=sys.stderr)
    elif not printed_count:
        print("The query returned no rows.", file=sys.stderr)


def _format_cell(value: Any, truncate: bool) -> Any:
    if not isinstance(value, str):
        return "" if value is None else value
    text = escape_controls(" ".join(value.split()))
    if truncate and len(text) > _MAX_TERMINAL_CELL_WIDTH:
        return text[: _MAX_TERMINAL_CELL_WIDTH - 1] + "…"
    return text
