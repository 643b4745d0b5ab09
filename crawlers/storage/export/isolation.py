"""Confines an unexpected exception to the page that was being processed.

Analysis, indexing, reports, comparisons and exports handle each page inside `isolate_page` or
`map_pages`. A failure is printed with its URL at once, and the command continues.
"""

import errno
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import NamedTuple

from crawlers.errors import CrawlError
from crawlers.storage.rows import LogLine
from crawlers.storage.store import CrawlStore
from crawlers.terminal import print_warning

_MAX_ERROR_LENGTH = 500
_MAX_LOGGED_FAILURES = 100
_PAGE_ERRNOS = (None, errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL)
"""A library rejected a page's data, or the file system rejected the name derived from its URL."""


class PageFailure(NamedTuple):
    """The `error` that one `stage` of processing raised for the page at `url`."""

    url: str
    stage: str
    error: str

    def __str__(self) -> str:
        return f"{self.url} could not be processed ({self.stage}): {self.error}"


class PageError(Exception):
    """A page failed for a known cause, which the message states in full."""


_recorded_failures = ContextVar[list[PageFailure] | None]("recorded_failures", default=None)


def describe_exception(error: BaseException) -> str:
    """Return `error` as one line of limited length, which can be stored as UTF-8."""
    text = str(error) if isinstance(error, PageError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:_MAX_ERROR_LENGTH].encode(errors="replace").decode()


def is_page_error(error: BaseException) -> bool:
    """Return False for a failure of the store, the disk or the installation, which is fatal."""
    cause = error.__cause__ if isinstance(error, CrawlError) else error
    if isinstance(cause, OSError):
        return cause.errno in _PAGE_ERRNOS
    return isinstance(error, Exception) and not isinstance(error, CrawlError | ImportError)


def report_failure(failure: PageFailure) -> None:
    """Print `failure`, and add it to the list of the enclosing `record_failures`."""
    print_warning(str(failure))
    if (failures := _recorded_failures.get()) is not None:
        failures.append(failure)


@contextmanager
def isolate_page(
    url: str, stage: str, on_failure: Callable[[PageFailure], object] = report_failure
) -> Iterator[None]:
    """Pass an exception of the block to `on_failure`, unless `is_page_error` rejects it."""
    try:
        yield
    except Exception as error:
        if not is_page_error(error):
            raise
        on_failure(PageFailure(url, stage, describe_exception(error)))


def map_pages[T, R](
    function: Callable[[T], R], pages: Iterable[T], get_url: Callable[[T], object], stage: str
) -> Iterator[R]:
    """Yield `function(page)` for each page on which it succeeds, and report the others."""
    for page in pages:
        try:
            result = function(page)
        except Exception:
            # Entering the context manager for every row would slow large exports.
            with isolate_page(str(get_url(page)), stage):
                raise
        else:
            yield result


def get_row_url(columns: Sequence[str], row: Sequence[object]) -> object:
    """Return the first URL column of a table's `row`, or else its first cell."""
    cells = zip(columns, row, strict=False)
    return next((value for name, value in cells if name in ("url", "found_on")), row[0])


@contextmanager
def record_failures(store: CrawlStore) -> Iterator[list[PageFailure]]:
    """Collect the failures reported in the block, and add them to the crawl's log."""
    failures: list[PageFailure] = []
    try:
        with _recorded_failures.set(failures):
            yield failures
    finally:
        lines = [
            LogLine(f"page failure {index}", failure.stage, "warning", str(failure))
            for index, failure in enumerate(failures[:_MAX_LOGGED_FAILURES])
        ]
        if lines:
            # The store may be read-only, and the failures have been printed already.
            with suppress(CrawlError):
                store.write(rows=lines)
