"""Prevents the empty output of a defective crawl from replacing an existing file."""

from collections.abc import Sized
from pathlib import Path

from crawlers.audit.coverage import find_crawl_defect
from crawlers.errors import CrawlError
from crawlers.storage.export.rows import CountCheck
from crawlers.storage.repository import CrawlHandle
from crawlers.terminal import print_warning


def guard_output(
    crawl: CrawlHandle, path: Path, failures: Sized = (), *, warn_if_empty: bool = False
) -> CountCheck:
    """Return the check to run before output from `crawl` replaces `path`.

    It warns if the crawl is defective. It raises CrawlError if the output is empty and `path`
    exists, unless the crawl has no defect and `failures` is empty, so that the result is valid.
    `warn_if_empty` reports the replacement of a file in that case too.
    """
    defect, is_replacing = find_crawl_defect(crawl), path.exists()

    def check_count(entry_count: int) -> None:
        if not entry_count and is_replacing and (defect or failures):
            raise CrawlError(
                f"There is nothing to write, so {path} was left unchanged. "
                f"{defect or 'Every page failed.'} Use another crawl with --crawl, or another path."
            )
        if defect:
            print_warning(f"{path} is partial. {defect}")
        elif warn_if_empty and not entry_count and path.is_file():
            print_warning(f"{path} is replaced by an empty export: {crawl.name} has no such data.")

    return check_count
