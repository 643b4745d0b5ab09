"""Failures that a user can act on. A message is one line: input, cause and next step."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

EXTRA_PACKAGES = {
    "html_to_markdown": "html-to-markdown",
    "jinja2": "jinja2",
    "PIL": "pillow",
    "pypdfium2": "pypdfium2",
    "docx": "python-docx",
    "rensa": "rensa",
    "resiliparse": "resiliparse",
    "textstat_rs": "textstat-rs",
    "tinytag": "tinytag",
    "warcio": "warcio",
    "xlsxwriter": "xlsxwriter",
}
"""The distribution name of each top-level module in the optional extra `reports`."""


class CrawlError(Exception):
    """The base class of errors that end a command with a message instead of a traceback."""


class UsageError(CrawlError):
    """An argument, or a file that it names, is invalid."""


class NotFoundError(CrawlError):
    """The requested crawl, page or job does not exist."""


class BackendUnavailableError(CrawlError):
    """A storage or queue server is unreachable. The operation can be retried."""


@contextmanager
def translate_os_errors(action: str) -> Iterator[None]:
    """Convert an OSError to a CrawlError with the message `Cannot <action>: <cause>.`"""
    try:
        yield
    except OSError as error:
        raise CrawlError(f"Cannot {action}: {error.strerror or error}.") from error


@contextmanager
def translate_missing_extra() -> Iterator[None]:
    """Convert a failed import of an optional module to a CrawlError with the pip command."""
    try:
        yield
    except ModuleNotFoundError as error:
        if not (package := EXTRA_PACKAGES.get((error.name or "").partition(".")[0])):
            raise
        raise CrawlError(
            f"This command needs {package}, from the optional extra `reports`. Install it with: "
            f"{sys.executable} -m pip install {' '.join(EXTRA_PACKAGES.values())}"
        ) from None
