"""Opens the report and the dashboard in Chromium."""

from contextlib import contextmanager
from importlib.resources import files

from playwright.sync_api import sync_playwright

from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS


@contextmanager
def open_browser_page(**context):
    """Yield a page, and fail if it logs an error, as a blocked script or style does."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_system_chromium(), args=NO_BACKGROUND_TRAFFIC_FLAGS
        )
        page, errors = browser.new_context(**context).new_page(), []
        page.on("pageerror", errors.append)
        page.on("console", lambda entry: entry.type == "error" and errors.append(entry.text))
        yield page
        assert errors == []


def find_accessibility_violations(page):
    """Return axe-core's violations in both colour schemes, and any horizontal overflow."""
    failures = []
    page.evaluate(files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8"))
    for scheme, width in (("dark", 360), ("light", 1280)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        results = page.evaluate("axe.run({preload: false})")["violations"]
        failures += [(result["id"], result["nodes"][0]["html"]) for result in results]
        failures += ["too wide"] * (page.evaluate("document.documentElement.scrollWidth") > width)
    return failures
