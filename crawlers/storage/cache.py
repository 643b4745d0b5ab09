"""Detects read-only crawls, and chooses where data that is derived from them is written."""

import os
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from crawlers.errors import translate_os_errors


def is_writable(path: Path) -> bool:
    """Return whether `path` can be modified, or created if it does not exist."""
    nearest = next(parent for parent in (path, *path.absolute().parents) if os.path.lexists(parent))
    return os.access(nearest, os.W_OK)


def is_read_only_file(path: Path) -> bool:
    """Return whether `path` is a file that SQLite cannot write, or create a -wal file next to."""
    return path.is_file() and not (is_writable(path) and is_writable(path.resolve().parent))


def is_locked_on_read_only_mount(path: Path) -> bool:
    """Return whether a process holds a `FileLock` on `path`, without opening it for writing."""
    import fcntl

    with translate_os_errors(f"read {path}"), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def get_cache_path(path: Path) -> Path:
    """Return a writable substitute for `path`, in a directory that only this user can read."""
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    root = Path(cache_home, "crawlers")
    if not root.is_absolute() or not is_writable(root):
        with translate_os_errors(f"write to {root}, or to a temporary directory"):
            root = Path(_create_temporary_directory().name)
    directory = root / sha256(os.fsencode(path.parent.resolve())).hexdigest()[:16]
    with translate_os_errors(f"write to {directory}"):
        directory.mkdir(0o700, parents=True, exist_ok=True)
    return directory / path.name


@cache
def _create_temporary_directory() -> TemporaryDirectory[str]:
    """Return this process's temporary directory, which is deleted at exit."""
    return TemporaryDirectory(prefix="crawlers-")
