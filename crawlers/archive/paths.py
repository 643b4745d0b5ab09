"""Selects the pages of a directory export, and maps their URLs to file paths."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from crawlers.parsing.urls.resolve import get_host
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.store import CrawlStore, RecordQuery

_UNSAFE_CHARACTERS = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]|^\.+$')
_MAX_NAME_BYTES = 150
_MAX_DIRECTORY_DEPTH = 20


def iter_successful_pages(store: CrawlStore, *, body: bool = True) -> Iterator[CrawlRecord]:
    """Yield the internal pages with status 200, except redirects that were not rendered."""
    for record in store.iter_records(RecordQuery(links=False, body=body, pages=True)):
        item = record.item
        has_content = not item.redirect_to or getattr(item, "rendered", False)
        if item.status == 200 and not item.error and not item.external and has_content:
            yield record


def has_several_hosts(store: CrawlStore) -> bool:
    """Return whether the successful pages of `store` are on more than one host."""
    records = iter_successful_pages(store, body=False)
    return len({get_host(record.item.url) for record in records}) > 1


class OutputPaths:
    """Allocates a unique relative path to each URL, on case-insensitive file systems too.

    A name that is needed both for a file and for a directory gets a suffix the second time. This
    includes `reserved_files`, and the entries that an earlier export left in `output_directory`.
    With `include_host`, each path starts with the URL's host.
    """

    def __init__(
        self,
        output_directory: Path,
        suffix: str,
        *,
        include_host: bool,
        reserved_files: Iterable[str] = (),
    ) -> None:
        self._output_directory, self._suffix = output_directory, suffix
        self._include_host = include_host
        self._is_directory = dict.fromkeys(reserved_files, False)

    def allocate_path(self, url: str) -> PurePosixPath:
        """Return a path that no earlier call has returned."""
        parts = urlsplit(url)
        route, _, route_query = parts.fragment.lstrip("!").partition("?")
        url_path = parts.path.rpartition("/")[0] + f"/{route}" if route else parts.path
        names = [parts.netloc] if self._include_host else []
        names += [unquote(segment) for segment in url_path.split("/") if segment]
        is_file = re.search(r"[^/]\.html?$", url_path, re.I)
        stem, _, extension = names.pop().rpartition(".") if is_file else ("index", "", "html")
        if query := "&".join(filter(None, (parts.query, route_query))):
            stem += f"@{unquote(query)}"
        directory = PurePosixPath()
        for name in names[:_MAX_DIRECTORY_DEPTH]:
            directory /= _sanitize_name(name)
            while not self._claim_directory(directory):
                directory = directory.with_name(directory.name + "_")
        stem = _sanitize_name(stem)
        suffix = f".{extension}" if self._suffix == ".html" else self._suffix
        path = directory / (stem + suffix)
        if _fold_path(path) in self._is_directory or (self._output_directory / path).is_dir():
            path = directory / f"{stem}-{sha256(url.encode()).hexdigest()[:12]}{suffix}"
        self._is_directory[_fold_path(path)] = False
        return path

    def _claim_directory(self, path: PurePosixPath) -> bool:
        if (key := _fold_path(path)) not in self._is_directory:
            self._is_directory[key] = not (self._output_directory / path).is_file()
        return self._is_directory[key]


def _fold_path(path: PurePosixPath) -> str:
    """Return the form under which a case-insensitive file system compares `path`."""
    return unicodedata.normalize("NFC", str(path)).lower()


def _sanitize_name(name: str) -> str:
    return _UNSAFE_CHARACTERS.sub("_", name).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
