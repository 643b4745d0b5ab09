"""Applies Scrapy's `REDIRECT_*` and `METAREFRESH_*` settings to the record of a redirect."""

import frostwork
from scrapy import Request
from scrapy.http import HtmlResponse, Response
from scrapy.settings import BaseSettings

from crawlers.downloader.responses import REDIRECT_STATUSES
from crawlers.items import ErrorCode, FetchedItem
from crawlers.parsing.urls.resolve import split_fragment, strip_userinfo


class RedirectPolicy:
    def __init__(self, settings: BaseSettings) -> None:
        self._max_redirects = settings.getint("REDIRECT_MAX_TIMES")
        self._follows_redirects = settings.getbool("REDIRECT_ENABLED")
        self._follows_refreshes = settings.getbool("METAREFRESH_ENABLED")
        self._max_refresh_delay = settings.getfloat("METAREFRESH_MAXDELAY")
        self._ignores_noscript = settings.getbool("METAREFRESH_SCRIPTING")
        self._has_own_refresh_rules = any(
            map(settings.getpriority, ("METAREFRESH_MAXDELAY", "METAREFRESH_SCRIPTING"))
        )

    def select_refresh_target(
        self, request: Request, response: HtmlResponse, default_target: str | None
    ) -> str | None:
        """Return the URL to which the page redirects. `default_target` is a browser's choice."""
        if not self._follows_refreshes or request.meta.get("dont_redirect"):
            return None
        if not self._has_own_refresh_rules:
            return default_target
        refresh = frostwork.navigation(
            response.text, response.url, base_url=False, scripting=self._ignores_noscript
        ).meta_refresh
        if refresh is None:
            return default_target
        target = strip_userinfo(split_fragment(refresh.url)[0])
        is_redirect = refresh.delay < self._max_refresh_delay and target != response.url
        return target if is_redirect else None

    def check_redirect(self, item: FetchedItem, response: Response, hop_count: int) -> None:
        """Give `item` an error if its `redirect_to` must not be followed."""
        if not self._follows_redirects and response.status in REDIRECT_STATUSES:
            item.error, item.error_detail = ErrorCode.TOO_MANY_REDIRECTS, "REDIRECT_ENABLED is off"
        elif hop_count >= self._max_redirects:
            item.error = ErrorCode.TOO_MANY_REDIRECTS
            item.error_detail = f"more than {self._max_redirects} consecutive redirects"
