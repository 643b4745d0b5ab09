"""Reads the text and CSV files that options name, including spreadsheet exports."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

from w3lib.encoding import html_to_unicode

from crawlers.errors import UsageError
from crawlers.options.paths import expand_user_path
from crawlers.parsing.urls.resolve import parse_user_url, resolve_url, strip_userinfo

MAX_FILE_SIZE = 200_000_000

_HEADINGS = re.compile(r"urls?|address(es)?|links?|loc|paths?|patterns?|page url", re.I)
_URL_OR_PATH = re.compile(r"\s*(https?://|/)", re.I)
_BARE_HOST = re.compile(r"([^\s/.]+(\.[^\s/.]+)+|localhost|\[.+\])(:\d+)?(/|$)", re.I)
_PATTERN_OR_HOST = re.compile(r"re:.*|(?=.*[a-z])\S*[/*.]\S*", re.I)
_TOTAL_LABEL = re.compile(
    r"((grand |sub-?)?totals?|sum|count|average|summe|gesamt|totale|totaal)(:.*| \(.*|\s+[\d,.]+)?",
    re.I,
)
_COMMENT_PREFIXES = ("#", "`")
_TRAILING_COMMENT = re.compile(r"\s#(\s.*)?$")
_MAX_TITLE_ROWS = 20


class _CsvRow(NamedTuple):
    start: int
    end: int
    """The index of the line after the row."""
    cells: list[str]


class _TableLayout(NamedTuple):
    start: int
    """The index of the line after the header row."""
    separator: str
    """Empty if there is one column."""
    column: int
    heading: str


def read_text(path: Path, option_name: str) -> str:
    """Decode the file at `path`. Raise UsageError, naming `option_name`, if it is unreadable."""
    try:
        with expand_user_path(path).open("rb") as file:
            data = file.read(MAX_FILE_SIZE + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"Cannot read {option_name}={path}: {cause}.") from None
    if len(data) > MAX_FILE_SIZE:
        raise UsageError(f"{option_name}={path} is over {MAX_FILE_SIZE // 10**6} MB. Split it.")
    text = html_to_unicode(None, data)[1]
    if "\0" in text:
        raise UsageError(f"{option_name}={path} is not a text file. Save it as UTF-8 text or CSV.")
    return text


def read_lines(path: Path, option_name: str) -> Iterator[tuple[int, str]]:
    """Yield the line number and value of each entry in a list file, skipping comments.

    The file has one value per line, or is a CSV table with a column header such as `URL`.
    """
    lines = io.StringIO(read_text(path, option_name), newline=None).readlines()
    # Any cell of a file within MAX_FILE_SIZE is valid.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_SIZE))
    table = _find_table(lines)
    if table and table.separator:
        values = _read_column(lines, table)
    else:
        start = table.start if table else 0
        values = (
            (line_number, _strip_quotes(line))
            for line_number, line in enumerate(lines[start:], start + 1)
        )
    for line_number, value in values:
        value = _TRAILING_COMMENT.sub("", value.strip()).strip()
        if "\n" in value:
            raise UsageError(
                f"{path}, line {line_number}: the cell has several lines. Give one value per row."
            )
        is_label = table and (value == table.heading or _TOTAL_LABEL.fullmatch(value))
        if value.strip(' \t,;"\xa0') and not value.startswith(_COMMENT_PREFIXES) and not is_label:
            yield line_number, value


def _strip_quotes(line: str) -> str:
    quoted = re.fullmatch(r'\s*"(.*)"[\s,;]*', line)
    return quoted[1].replace('""', '"') if quoted else line


def _read_rows(lines: list[str], separator: str, start: int = 0) -> Iterator[_CsvRow]:
    """Yield the rows that are not empty. A quoted cell may span lines."""
    while start < len(lines):
        remaining = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, line_count = next(reader), reader.line_num
        except csv.Error:
            # A stray quote must not absorb the following cells and rows.
            line, line_count = lines[start], 1
            is_balanced = line.count('"') % 2 == 0
            cells = next(csv.reader([line], delimiter=separator)) if is_balanced else []
            cells = cells or [*map(_strip_quotes, line.split(separator))]
        if any(cells := [cell.strip() for cell in cells]):
            yield _CsvRow(start, start + line_count, cells)
        start += line_count


def _read_column(lines: list[str], table: _TableLayout) -> Iterator[tuple[int, str]]:
    for row in _read_rows(lines, table.separator, table.start):
        value = "".join(row.cells[table.column : table.column + 1])
        label = next(filter(None, row.cells))
        # A first cell such as `#101` or `Total` is data if the row has a URL.
        is_annotation = label.startswith(_COMMENT_PREFIXES) or _TOTAL_LABEL.fullmatch(label)
        if not is_annotation or _URL_OR_PATH.match(value) or _PATTERN_OR_HOST.fullmatch(value):
            yield row.start + 1, value


def _find_table(lines: list[str]) -> _TableLayout | None:
    """Find the header row by a known heading, or else by the column of URLs below it."""
    first_rows = {separator: _read_first_rows(lines, separator) for separator in ",;\t|"}
    tables = [
        _TableLayout(row.end, separator if len(row.cells) > 1 else "", column, cell)
        for separator, rows in first_rows.items()
        for row in takewhile(_may_be_header, rows)
        for column, cell in enumerate(row.cells)
        if _HEADINGS.fullmatch(cell)
    ]
    if tables:
        return min(tables, key=lambda table: (table.start, not _has_urls(lines, table)))
    for separator in ",;\t":
        for header, first_row in pairwise(first_rows[separator]):
            columns = [
                column for column, cell in enumerate(first_row.cells) if _URL_OR_PATH.match(cell)
            ]
            has_one_url = len(header.cells) == len(first_row.cells) > len(columns) == 1
            if has_one_url and not any(map(_URL_OR_PATH.match, header.cells)):
                return _TableLayout(header.end, separator, columns[0], header.cells[columns[0]])
    return None


def _read_first_rows(lines: list[str], separator: str) -> list[_CsvRow]:
    """Return the first rows, without comments. `#` alone is the heading of row numbers."""
    rows = (
        row
        for row in _read_rows(lines, separator)
        if not row.cells[0].startswith(_COMMENT_PREFIXES)
        or (len(row.cells) > 1 and re.fullmatch(r"#\d*", row.cells[0]))
    )
    return list(islice(rows, _MAX_TITLE_ROWS))


def _may_be_header(row: _CsvRow) -> bool:
    return not _URL_OR_PATH.match(row.cells[0])


def _has_urls(lines: list[str], table: _TableLayout) -> bool:
    values = islice(_read_column(lines, table), _MAX_TITLE_ROWS) if table.separator else ()
    return any(_URL_OR_PATH.match(value) for _, value in values)


def read_urls(path: Path, base_urls: Sequence[str]) -> list[str]:
    """Return the start URLs in the file at `path`. Paths are resolved against `base_urls[0]`."""
    urls = []
    for line_number, line in read_lines(path, "url_file"):
        try:
            urls.append(parse_start_url(line, base_urls[0] if base_urls else None))
        except ValueError as error:
            raise UsageError(f"{path}, line {line_number}: {error}.") from None
    if not urls:
        raise UsageError(f"url_file={path} contains no URLs. Add one per line.")
    return urls


def parse_start_url(line: str, base_url: str | None) -> str:
    """Return the absolute URL for `line`, which is a URL or a path relative to `base_url`.

    Raise ValueError if the line is ambiguous or contains a password.
    """
    if line != strip_userinfo(line):
        raise ValueError("the URL contains a password. Pass it as auth=USER:PASSWORD")
    if "\t" in line or re.search(r"[\s,;]https?://|[,;].*\s", line.partition("?")[0]):
        raise ValueError("the line has several values. Give one per line, or add a 'URL' header")
    if re.match(r"https?:/", line, re.I) or (base_url is None and _BARE_HOST.match(line)):
        return parse_user_url(line)
    if " " in line and "/" not in line:
        raise ValueError(f"{line[:80]!r} is not a URL or a path. Start a comment with #")
    if base_url is None:
        raise ValueError(f"{line[:80]!r} is not a URL. For a list of paths, give url as well")
    directory_url = base_url if "." in base_url.rpartition("/")[2] else base_url.rstrip("/") + "/"
    return parse_user_url(resolve_url(directory_url, line) or line)
