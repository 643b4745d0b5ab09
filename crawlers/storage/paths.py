"""The layout of the crawls directory."""

from pathlib import Path

from crawlers.storage.cache import get_cache_path, is_read_only_file, is_writable
from crawlers.storage.sqlite.catalog import SUFFIX


class CrawlPaths:
    """Computes the paths of a crawl's files under `directory`, which is `CRAWLS_DIR`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def get_files_directory(self, name: str) -> Path:
        """Return the directory of the crawl's downloads and screenshots."""
        return self.directory / f"{name}.files"

    def get_index_path(self, name: str) -> Path:
        """Return the path of the query index: in the user's cache if the crawl is read-only."""
        path = self.directory / f"{name}.index"
        crawl_files = (path, self.directory / f"{name}{SUFFIX}")
        is_read_only = not is_writable(self.directory) or any(map(is_read_only_file, crawl_files))
        return get_cache_path(path) if is_read_only else path

    def get_queue_path(self, name: str) -> Path:
        """Return the path of the queue of a crawl that uses MongoDB without Redis."""
        return self.directory / f"{name}.queue"
