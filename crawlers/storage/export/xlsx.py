"""Writes Excel workbooks, in which text is never evaluated and truncation is marked."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xlsxwriter

from crawlers.storage.export.isolation import get_row_url, map_pages
from crawlers.storage.export.rows import open_atomic

MAX_ROWS = 1_048_575
_MAX_CELL_LENGTH = 32_767
"""In UTF-16 code units."""
_MAX_SHEET_NAME_LENGTH = 31
_WIDTH_SAMPLE_SIZE = 100


class WorkbookWriter:
    """Adds tables to an XlsxWriter workbook as worksheets."""

    def __init__(self, workbook: Any) -> None:
        self._workbook = workbook
        self._header_format = workbook.add_format(
            {"bold": True, "bg_color": "#e4e9f2", "bottom": 1}
        )

    def add_table(self, name: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> int:
        """Write `rows` to the sheet `name`, and past `MAX_ROWS` to more. Return the row count."""
        remaining_rows = map_pages(_convert_row, rows, partial(get_row_url, columns), "workbook")
        row_count = 0
        for sheet_number in count(1):
            sample = list(islice(remaining_rows, min(_WIDTH_SAMPLE_SIZE, MAX_ROWS)))
            if not sample and sheet_number > 1:
                break
            suffix = f" ({sheet_number})" if sheet_number > 1 else ""
            sheet_name = name[: _MAX_SHEET_NAME_LENGTH - len(suffix)] + suffix
            sheet = self._workbook.add_worksheet(sheet_name)
            for column, title in enumerate(columns):
                width = max(len(str(row[column])) for row in (columns, *sample))
                sheet.set_column(column, column, min(width + 3, 70))
                sheet.write_string(0, column, title, self._header_format)
            row_number = 0
            for row_number, row in enumerate(islice(chain(sample, remaining_rows), MAX_ROWS), 1):
                for column, value in enumerate(row):
                    if type(value) is str:
                        sheet.write_string(row_number, column, value)
                    elif value is not None:
                        sheet.write_number(row_number, column, value)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, row_number, max(0, len(columns) - 1))
            row_count += row_number
        return row_count


@contextmanager
def open_workbook(path: Path) -> Iterator[WorkbookWriter]:
    """Open a workbook, which replaces `path` if the block succeeds."""
    with open_atomic(path) as file, TemporaryDirectory() as directory:
        options = {"constant_memory": True, "tmpdir": directory, "nan_inf_to_errors": True}
        workbook = xlsxwriter.Workbook(file, options | {"use_zip64": True})
        yield WorkbookWriter(workbook)
        workbook.close()


def _convert_row(row: Sequence[Any]) -> list[Any]:
    """Return cells that are None, numbers that Excel holds exactly, or text that fits."""
    return [
        value
        if value is None or type(value) is float or (type(value) is int and abs(value) < 10**15)
        else _convert_text(str(value))
        for value in row
    ]


def _convert_text(text: str) -> str:
    text = text if text.isascii() else text.encode(errors="replace").decode()
    # With `constant_memory`, XlsxWriter treats text that starts with <r> as rich-text XML.
    text = f" {text}" if text.startswith("<r>") else text
    if len(text) <= _MAX_CELL_LENGTH // 2:
        return text
    if len(encoded := text.encode("utf-16-le")) <= 2 * _MAX_CELL_LENGTH:
        return text
    marker = f"… [cut at Excel's limit; the whole has {len(text):,} characters]"
    return encoded[: 2 * (_MAX_CELL_LENGTH - len(marker))].decode("utf-16-le", "ignore") + marker
