"""Expands the paths given in arguments."""

import os
from pathlib import Path


def expand_user_path(path: str | Path) -> Path:
    """Expand `~` in `path`. Unlike `Path.expanduser`, leave an unknown user name unchanged."""
    return Path(os.path.expanduser(path)) if "\0" not in str(path) else Path(path)  # noqa: PTH111
