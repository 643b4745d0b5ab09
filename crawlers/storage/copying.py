"""Copies crawls between files and MongoDB."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from crawlers.errors import CrawlError, UsageError, translate_os_errors
from crawlers.storage.local_state import LocalState
from crawlers.storage.merge import merge_stores
from crawlers.storage.repository import CrawlRepository, open_mongo_catalog, open_store
from crawlers.storage.rows import CrawlInfo
from crawlers.storage.sqlite.catalog import FileCatalog, create_file, open_file
from crawlers.storage.store import CrawlCatalog, CrawlStore

_get_crawl_key = attrgetter("spider", "scope", "started_at")


@dataclass
class CopyResult:
    """The two locations, without passwords, and the number of records that were written."""

    source: str
    target: str
    written_count: int


def copy_crawl(
    repository: CrawlRepository,
    source: str | None,
    target: str | None,
    name: str | None,
    force: bool,
    on_progress: Callable[[int], None],
) -> CopyResult:
    """Merge the crawl `name`, or the latest crawl, and its files from `source` into `target`.

    A location is a file, a directory of crawls, a MongoDB URI, or None for `repository`.
    Raise CrawlError if `target` contains a different crawl, unless `force` is set.
    `on_progress` receives the number of records read so far.
    """
    with (
        _open_source(repository, source, name) as (info, source_store),
        _open_catalog(repository, target) as catalog,
        closing(_open_target(catalog, target, info)) as target_store,
    ):
        target_info = target_store.get_info()
        if _get_crawl_key(target_info) != _get_crawl_key(info) and not force:
            raise CrawlError(
                f"{target_store.location} contains another crawl, started "
                f"{target_info.started_at[:19]}. Pass a different --to, or --merge to keep the "
                "later record of each URL."
            )
        written_count = merge_stores(source_store, target_store, on_progress)
        _copy_files(*(_locate_files(repository, side, info.key) for side in (source, target)))
        # No existing queue knows the new records, so the next run must rebuild it.
        LocalState(target_store).set_queue_epoch("")
        if (info.ended_at or "") > (target_info.ended_at or ""):
            target_info.reason, target_info.ended_at = info.reason, info.ended_at
            target_store.write(rows=[target_info])
        return CopyResult(source_store.location, target_store.location, written_count)


def _locate_files(repository: CrawlRepository, location: str | None, name: str) -> Path:
    """Return the directory of a crawl's downloads and screenshots. MongoDB stores neither."""
    if location is None or "://" in location:
        return repository.paths.get_files_directory(name)
    path = Path(location)
    return path / f"{name}.files" if path.is_dir() else path.with_suffix(".files")


def _copy_files(source: Path, target: Path) -> None:
    """Copy, atomically, each file that is missing or older in `target`."""
    with translate_os_errors(f"copy {source} to {target}"):
        for file in filter(Path.is_file, source.rglob("*")):
            copy = target / file.relative_to(source)
            if not copy.exists() or copy.stat().st_mtime < file.stat().st_mtime:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file, temporary_path := copy.with_name(".copy.part"))
                temporary_path.replace(copy)


@contextmanager
def _open_catalog(
    repository: CrawlRepository, location: str | None
) -> Iterator[CrawlCatalog | None]:
    """Yield the catalog at `location`, or None if `location` is a single file."""
    if location is None:
        yield repository.catalog
    elif location.startswith(("mongodb://", "mongodb+srv://")):
        with closing(open_mongo_catalog(location)) as catalog:
            yield catalog
    elif "://" in location:
        # The rest of the URI may contain a password.
        raise UsageError(
            f"Cannot copy to or from a {location.partition(':')[0][:20]}:// URI. "
            "Pass --to and --from a file, a directory or a mongodb:// URI."
        )
    else:
        is_directory = location.endswith("/") or Path(location).is_dir()
        yield FileCatalog(Path(location)) if is_directory else None


@contextmanager
def _open_source(
    repository: CrawlRepository, location: str | None, name: str | None
) -> Iterator[tuple[CrawlInfo, CrawlStore]]:
    with _open_catalog(repository, location) as catalog:
        if catalog:
            name, store = open_store(catalog, name)
        elif file_store := open_file(Path(location or "")):
            name, store = name or file_store.get_info().key, file_store
        else:
            raise CrawlError(f"There is no crawl file {location}. Check the path in --from.")
        with closing(store):
            yield replace(store.get_info(), key=name), store


def _open_target(catalog: CrawlCatalog | None, location: str | None, info: CrawlInfo) -> CrawlStore:
    # An incomplete copy must not appear to have ended.
    info = replace(info, reason=None, ended_at=None)
    return catalog.create(info) if catalog else create_file(Path(location or ""), info)
