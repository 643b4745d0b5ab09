"""What plain Chromium shows, without any of the crawler's browser code."""

from http.cookies import SimpleCookie

from playwright.sync_api import sync_playwright

from crawlers.downloader.browser.executables import find_system_chromium
from crawlers.downloader.browser.launch import NO_BACKGROUND_TRAFFIC_FLAGS

_HIDE_FORM_CONTROLS = "select, button { display: none !important }"


def read_visible_texts(site, paths, cookies=""):
    """Return the visible text of what `site.content_selector` matches on each of `paths`."""
    texts = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_system_chromium(), args=NO_BACKGROUND_TRAFFIC_FLAGS
        )
        context = browser.new_context()
        context.set_default_timeout(60_000)
        for cookie in SimpleCookie(cookies).values():
            context.add_cookies([{"name": cookie.key, "value": cookie.value, "url": site.origin}])
        for path in paths:
            with context.new_page() as page:
                page.goto(site.origin + path)
                page.add_style_tag(content=_HIDE_FORM_CONTROLS)
                content = page.locator(site.content_selector)
                content.first.wait_for(state="attached")
                texts[path] = " ".join(content.all_inner_texts())
    return texts
