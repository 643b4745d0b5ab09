"""Renders one response, and writes the outcome to the context of its request."""

from scrapy import Request
from scrapy.http import HtmlResponse

from crawlers.auth.redaction import SecretRedactor
from crawlers.auth.unsafe_links import record_unsafe_links
from crawlers.downloader.browser.actions import PageAction
from crawlers.downloader.browser.app_shells import AppShellCache
from crawlers.downloader.browser.render_job import (
    BrowserUnavailableError,
    RenderJob,
    RenderResult,
    resolve_encoding,
)
from crawlers.downloader.browser.renderer import PageRenderer
from crawlers.downloader.context import get_context
from crawlers.downloader.failures import FetchError
from crawlers.downloader.record_builder import parse_document
from crawlers.downloader.sinks import build_file_name
from crawlers.errors import CrawlError
from crawlers.frontier.url_filter import UrlFilter
from crawlers.items import PAGE, Link
from crawlers.options import CrawlOptions
from crawlers.parsing.scripts import ScriptSignature
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.rows import NEEDS_BROWSER, RenderReason
from crawlers.storage.shared_state import SharedState


class ResponseRenderer:
    def __init__(
        self,
        options: CrawlOptions,
        renderer: PageRenderer,
        state: SharedState,
        url_filter: UrlFilter,
        redactor: SecretRedactor,
        app_shells: AppShellCache | None,
    ) -> None:
        self._options, self._renderer, self._state = options, renderer, state
        self._url_filter, self._redactor, self._app_shells = url_filter, redactor, app_shells

    @property
    def has_browser_error(self) -> bool:
        return bool(self._renderer.browser_error)

    def list_actions(self, request: Request) -> list[PageAction]:
        return [action for action in self._renderer.actions if action.matches_url(request.url)]

    async def render_response(
        self,
        request: Request,
        response: HtmlResponse,
        scripts: ScriptSignature | None,
        reason: RenderReason,
    ) -> HtmlResponse:
        """Return the rendered response, or `response` if rendering fails."""
        is_required = reason == RenderReason.REQUESTED
        result = await self.try_render(request, response, scripts, is_required=is_required)
        return accept_result(request, result, reason) if result else response

    async def try_render(
        self,
        request: Request,
        response: HtmlResponse,
        scripts: ScriptSignature | None,
        *,
        is_required: bool = False,
    ) -> RenderResult | None:
        """Return None on failure. If `is_required`, a missing browser raises CrawlError."""
        context = get_context(request)
        record_unsafe_links(self._url_filter, self._redactor, request, response)
        try:
            result = await self._renderer.render_page(self._build_job(request, response, scripts))
        except BrowserUnavailableError as error:
            if is_required:
                raise CrawlError(str(error)) from None
            self._state.add_browser_error(str(error))
            context.script_group = NEEDS_BROWSER
            return None
        except FetchError as error:
            context.browser_fields = {"error": error.code, "error_detail": str(error)}
            return None
        if self._app_shells:
            self._app_shells.record_snapshot(request.url, result.snapshot)
        return result

    def _build_job(
        self, request: Request, response: HtmlResponse, scripts: ScriptSignature | None
    ) -> RenderJob:
        options, context = self._options, get_context(request)
        app_id = screenshot_name = None
        if self._app_shells and scripts:
            app_id = f"{get_origin(request.url)} {scripts.code}"
        if lease := context.lease:
            redacted_url = self._redactor.redact_url(lease.entry.url)
            screenshot_name = build_file_name(lease.entry.key, redacted_url, None, "image/png")
        is_rate_limited = bool(options.delay or options.rate or context.crawl_delay)
        return RenderJob(
            request.url,
            resolve_encoding(response),
            self.list_actions(request),
            app_id,
            skips_images=is_rate_limited and not options.screenshots,
            screenshot_name=screenshot_name,
        )


def accept_result(request: Request, result: RenderResult, reason: RenderReason) -> HtmlResponse:
    """Return the response with the DOM of `result`, and make the page's record a rendered one."""
    context, served, rendered = get_context(request), result.job.document, result.build_response()
    context.has_browser_login = result.has_logged_in
    context.render_reason, context.served_body = reason, served.body
    context.browser_fields = fields = result.build_page_fields(context.elapsed_seconds)
    if reason != RenderReason.APP_ROUTE and not result.job.actions and rendered.status < 400:
        fields["links"] = _list_removed_links(request, served, rendered)
    return rendered


def _list_removed_links(
    request: Request, served: HtmlResponse, rendered: HtmlResponse
) -> list[Link]:
    """Return the links to pages that scripts removed, except unexpanded templates."""
    served_links = parse_document(served, request).links
    rendered_urls = {link.url for link in parse_document(rendered, request).links}
    return [
        link
        for link in served_links
        if link.kind == PAGE
        and link.url not in rendered_urls
        and not (link.malformed or "{" in link.url or "%7B" in link.url)
    ]
