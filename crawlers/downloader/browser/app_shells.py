"""For `render=spa`: the document that boots each origin's app, for routes that return a 404."""

import re
from dataclasses import dataclass

from scrapy.http import HtmlResponse

from crawlers.downloader.browser.render_job import DomSnapshot
from crawlers.downloader.record_builder import parse_document
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.parsing.scripts import ScriptSignature
from crawlers.parsing.urls.resolve import get_origin, is_different_page
from crawlers.storage.shared_state import SharedState

_NOT_FOUND_TEXT = re.compile(
    r">\W*((error|oops|sorry)\W*)*(404\b(?! errors?\b)|(\w+ ){0,2}not found\b|no such page)", re.I
)


@dataclass
class AppShell:
    response: HtmlResponse
    scripts: ScriptSignature
    rendered_text: str | None = None
    """What the app shows at the URL of `response`."""

    def has_route(self, url: str, snapshot: DomSnapshot) -> bool:
        """Return False if, at `url`, the app showed nothing, its home page or a 404 message."""
        if snapshot.is_loading or any(map(_NOT_FOUND_TEXT.search, snapshot.identifying_elements)):
            return False
        return snapshot.text != self.rendered_text or is_different_page(url, snapshot.url)


class AppShellCache:
    def __init__(self, state: SharedState, client: SubrequestClient) -> None:
        self._state, self._client = state, client
        self._shells: dict[str, AppShell] = {}

    def add_shell(self, response: HtmlResponse, scripts: ScriptSignature) -> None:
        """Make `response` the shell of its origin, unless the crawl already has one."""
        origin = get_origin(response.url)
        if not self._state.get_app_url(origin):
            self._state.add_app_url(origin, response.url)
            self._shells[origin] = AppShell(response, scripts)

    def record_snapshot(self, url: str, snapshot: DomSnapshot) -> None:
        if (shell := self._shells.get(get_origin(url))) and shell.response.url == url:
            shell.rendered_text = snapshot.text

    async def fetch_shell(self, url: str) -> AppShell | None:
        """Return the shell for `url`. It is downloaded if another run or worker found it."""
        origin = get_origin(url)
        if origin not in self._shells and (app_url := self._state.get_app_url(origin)):
            response = await self._client.download(request := build_subrequest(app_url))
            if isinstance(response, HtmlResponse) and (
                scripts := parse_document(response, request, scripts=True).scripts
            ):
                self._shells[origin] = AppShell(response, scripts)
        return self._shells.get(origin)
