"""Checks the destination of a feed."""

import os
from pathlib import Path

from crawlers.errors import CrawlError


def check_feed_path(uri: str) -> None:
    """Raise CrawlError before the crawl, and not after it, if a local feed cannot be written."""
    if ":" in uri or "%(" in uri:
        return
    path = Path(uri)
    nearest = next(parent for parent in (path, *path.absolute().parents) if parent.exists())
    if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
        raise CrawlError(
            f"Cannot write {uri}: it is a directory, or its directory is not writable. "
            "Give -o or -O another path."
        )
