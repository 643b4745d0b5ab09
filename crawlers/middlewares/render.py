"""Step 4 of a URL's path: renders the pages that need it, after a plain HTTP fetch."""

import re
from functools import partial
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import HtmlResponse, Response

from crawlers.addon import Addon, get_addon
from crawlers.downloader.browser.app_shells import AppShellCache
from crawlers.downloader.browser.script_dependencies import (
    ScriptDependencyCache,
    load_previous_state,
)
from crawlers.downloader.context import get_context
from crawlers.downloader.record_builder import parse_document
from crawlers.items import PAGE
from crawlers.middlewares.rendering.auto_renderer import AutoRenderer
from crawlers.middlewares.rendering.early_links import EarlyLinkEnqueuer
from crawlers.middlewares.rendering.gain_meter import GainMeter
from crawlers.middlewares.rendering.response_renderer import ResponseRenderer, accept_result
from crawlers.options import CrawlOptions
from crawlers.parsing.html import HtmlDocument
from crawlers.parsing.scripts import is_app_shell
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import RenderReason

_UNRENDERED_STATUS = re.compile(r"204|205|3..|429")


class RenderMiddleware:
    """Replaces a response with its rendered form. `AutoRenderer` decides the unclear cases."""

    def __init__(
        self,
        options: CrawlOptions,
        renderer: ResponseRenderer,
        auto_renderer: AutoRenderer,
        app_shells: AppShellCache | None,
        *,
        renders_on_demand: bool,
    ) -> None:
        self._renderer, self._auto_renderer, self._app_shells = renderer, auto_renderer, app_shells
        self._renders_on_demand = renders_on_demand
        has_captures = bool(options.screenshots or options.accessibility)
        self._renders_all_pages = options.render == "always" or has_captures
        # These options imply that content appears after the first load, which no sample shows.
        self._renders_scripted_pages = bool(options.scroll or options.wait_for or app_shells)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        addon = get_addon(crawler)
        options, state = addon.options, addon.state
        if options.render == "never":
            raise NotConfigured
        app_shells = AppShellCache(state, addon.client) if options.render == "spa" else None
        renderer = ResponseRenderer(
            options, addon.renderer, state, addon.url_filter, addon.redactor, app_shells
        )
        return cls(
            options,
            renderer,
            _build_auto_renderer(addon, renderer),
            app_shells,
            renders_on_demand=addon.renders_on_demand,
        )

    async def process_response(self, request: Request, response: Response) -> Response:
        meta, context = request.meta, get_context(request)
        lease = context.lease
        if not (lease.entry.is_page if lease else context.may_render or meta.get("playwright")):
            return response
        if "playwright" in response.flags:
            return response
        # A retried or replaced request shares the context of the one before it.
        context.render_reason = context.served_body = None
        if not meta.get("playwright", not self._renders_on_demand and request.method == "GET"):
            return response
        if self._app_shells and response.status == 404:
            return await self._render_deep_link(request, self._app_shells) or response
        if not isinstance(response, HtmlResponse) or _UNRENDERED_STATUS.match(str(response.status)):
            return response
        if context.can_reuse_extraction and await self._can_stay_unrendered(request):
            return response
        document = parse_document(response, request, scripts=True)
        scripts = document.scripts
        if document.refresh_to:
            return response
        if self._app_shells and scripts and response.status < 400:
            self._app_shells.add_shell(response, scripts)
        if reason := self._find_reason(request, response, document):
            return await self._renderer.render_response(request, response, scripts, reason)
        if scripts and response.status < 400:
            entry = lease.entry if lease else QueueEntry(request.url, request.url)
            return await self._auto_renderer.process_page(entry, request, response, scripts)
        return response

    def _find_reason(
        self, request: Request, response: HtmlResponse, document: HtmlDocument
    ) -> RenderReason | None:
        """Return why the page must be rendered whatever the samples show."""
        scripts = document.scripts
        if response.status < 400:
            if self._is_render_requested(request) or (scripts and self._renders_scripted_pages):
                return RenderReason.REQUESTED
            if scripts and "#" in request.url:
                return RenderReason.APP_ROUTE
        return RenderReason.APP_SHELL if scripts and _is_app_shell(document, response) else None

    async def _can_stay_unrendered(self, request: Request) -> bool:
        """Decide for a page that is unchanged since a crawl that did not render it."""
        context = get_context(request)
        assert context.unchanged_record
        if self._renders_scripted_pages or self._is_render_requested(request):
            return False
        if script_group := context.unchanged_record.script_group:
            if not await self._auto_renderer.can_stay_unrendered(script_group):
                context.can_reuse_extraction = False
                return False
            context.script_group, context.render_reason = script_group, RenderReason.NOT_SAMPLED
        return True

    def _is_render_requested(self, request: Request) -> bool:
        return bool(
            self._renders_all_pages
            or request.meta.get("playwright")
            or self._renderer.list_actions(request)
        )

    async def _render_deep_link(self, request: Request, shells: AppShellCache) -> Response | None:
        """Render a URL that returned a 404 in its origin's app. Return None if it is no route."""
        if not (shell := await shells.fetch_shell(request.url)):
            return None
        document = shell.response.replace(url=request.url, request=request)
        result = await self._renderer.try_render(request, document, shell.scripts, is_required=True)
        if not (result and shell.has_route(request.url, result.snapshot)):
            get_context(request).browser_fields = None
            return None
        result.failed_requests.insert(0, {"url": request.url, "status": 404, "error": None})
        return accept_result(request, result, RenderReason.APP_ROUTE)


def _build_auto_renderer(addon: Addon, renderer: ResponseRenderer) -> AutoRenderer:
    options, hooks, state, client = addon.options, addon.hooks, addon.state, addon.client
    batch_writer, has_depth_limit = addon.batch_writer, options.depth is not None
    has_consumers = bool(hooks.has_callbacks or hooks.on_record)
    link_follower = None if hooks.has_callbacks else addon.link_follower
    load_state = partial(
        batch_writer.run_in_thread, load_previous_state, addon.repository, addon.crawl.store
    )
    gain_meter = GainMeter(
        renderer,
        client,
        addon.entry_factory,
        addon.seen_cache,
        addon.redactor,
        addon.record_builder,
        # Callbacks choose the links to follow.
        verifies_links=not hooks.has_callbacks,
        # A user's selectors may read any part of a page.
        compares_main_content=not (has_consumers or options.main_text),
        has_depth_limit=has_depth_limit,
    )
    return AutoRenderer(
        renderer,
        gain_meter,
        state,
        EarlyLinkEnqueuer(
            addon.record_builder,
            link_follower,
            batch_writer,
            addon.frontier,
            addon.duplicate_detector,
        ),
        ScriptDependencyCache(state, load_state, client, addon.url_filter, addon.redactor),
        tab_count=options.tabs,
        # A consumer must see each page once, and a requeued page would spoil exact depths.
        waits_for_samples=has_depth_limit or has_consumers,
    )


def _is_app_shell(document: HtmlDocument, response: HtmlResponse) -> bool:
    has_links = any(link.kind == PAGE and link.text and not link.rel for link in document.links)
    return not has_links and is_app_shell(response.text)
