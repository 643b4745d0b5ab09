"""Finds the browser. Run as a script, it exits with status 1 if there is no Chromium."""

import os
import shutil
import sys
from pathlib import Path

_HEADLESS_NAMES = ("chromium-headless-shell", "chrome-headless-shell")
_HEADED_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_system_chromium(*, headed: bool = False) -> str | None:
    """Return the path of an installed Chromium. The faster headless shell is preferred."""
    names = _HEADED_NAMES if headed else _HEADLESS_NAMES + _HEADED_NAMES
    return next(filter(None, map(shutil.which, names)), None)


def get_install_command(engine: str) -> str:
    return f"{sys.executable} -m playwright install --with-deps {engine}"


def can_use_sandbox() -> bool:
    """Chromium's sandbox does not run as root."""
    return sys.platform == "win32" or os.geteuid() != 0


def _has_playwright_chromium() -> bool:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        return Path(playwright.chromium.executable_path).exists()


if __name__ == "__main__":
    sys.exit(not (find_system_chromium() or _has_playwright_chromium()))
