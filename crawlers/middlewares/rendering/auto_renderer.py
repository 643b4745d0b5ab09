"""For `render=auto`: renders a script group for as long as the crawl gains from it."""

import asyncio
from urllib.parse import urlsplit

from scrapy import Request
from scrapy.http import HtmlResponse

from crawlers.downloader.browser.render_job import RenderResult
from crawlers.downloader.browser.script_dependencies import UNREPEATABLE, ScriptDependencyCache
from crawlers.downloader.context import get_context
from crawlers.downloader.record_builder import parse_document
from crawlers.middlewares.rendering.early_links import EarlyLinkEnqueuer
from crawlers.middlewares.rendering.gain_meter import GainMeter
from crawlers.middlewares.rendering.render_sampler import RenderGain, RenderSampler, ScriptGroup
from crawlers.middlewares.rendering.response_renderer import ResponseRenderer, accept_result
from crawlers.parsing.scripts import ScriptSignature, list_inline_scripts
from crawlers.parsing.url_conditions import find_tested_paths
from crawlers.parsing.urls.resolve import get_origin
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import MAY_NEED_BROWSER, RenderReason
from crawlers.storage.shared_state import SharedState

_MIN_PROBED_GROUP_SIZE = 10
"""Rendering a smaller group for nothing costs less than requesting its new links twice."""


class AutoRenderer:
    """A group is sampled until a sample has a gain, and then rendered until the gains end.

    A sample keeps its lease, so a kill loses none, but the crawl continues without it. The other
    pages are stored as they were served, and are requeued if their group starts to be rendered.
    With `waits_for_samples`, they wait for the samples instead.
    """

    def __init__(
        self,
        renderer: ResponseRenderer,
        gain_meter: GainMeter,
        state: SharedState,
        link_enqueuer: EarlyLinkEnqueuer,
        dependencies: ScriptDependencyCache,
        *,
        tab_count: int,
        waits_for_samples: bool,
    ) -> None:
        self._renderer, self._gain_meter, self._state = renderer, gain_meter, state
        self._link_enqueuer, self._dependencies = link_enqueuer, dependencies
        self._waits_for_samples = waits_for_samples
        self._sampler = RenderSampler()
        self._group_slots = asyncio.Semaphore(tab_count)

    async def can_stay_unrendered(self, script_group: str) -> bool:
        """Decide for a page that is unchanged since a crawl that did not render it."""
        if script_group in self._state.rendered_groups:
            return False
        return await self._dependencies.are_unchanged(ScriptSignature(script_group).code)

    async def process_page(
        self, entry: QueueEntry, request: Request, response: HtmlResponse, scripts: ScriptSignature
    ) -> HtmlResponse:
        """Return `response` or its rendered form."""
        sampler, group = self._sampler, self._sampler.add_page(scripts)
        if self._is_tested_path(request, scripts):
            reason = RenderReason.READS_URL
            return await self._renderer.render_response(request, response, scripts, reason)
        if not self._is_rendered(scripts):
            metas = parse_document(response, request).metas
            noindex = any(name == "robots" and "noindex" in value for name, value in metas)
            is_sample = sampler.select_sample(group, scripts, len(response.body), noindex=noindex)
            if is_sample or sampler.should_defer(group):
                self._link_enqueuer.enqueue_links_early(entry, request, response)
                if is_sample or await self._wait_for_gain(group, scripts):
                    return await self._render_sample(entry, request, response, scripts, group)
            elif self._waits_for_samples:
                await group.active_samples.wait_until_finished()
        if self._is_rendered(scripts):
            async with self._group_slots:
                # The group may have stopped gaining while this page waited.
                if self._is_rendered(scripts):
                    return await self._render_member(entry, request, response, scripts, group)
        context = get_context(request)
        if self._renderer.has_browser_error:
            context.script_group = MAY_NEED_BROWSER
        else:
            context.script_group, context.render_reason = scripts.group, RenderReason.NOT_SAMPLED
        return response

    def _is_rendered(self, scripts: ScriptSignature) -> bool:
        return scripts.group in self._state.rendered_groups

    def _is_tested_path(self, request: Request, scripts: ScriptSignature) -> bool:
        paths = self._state.get_tested_paths(scripts.code)
        return bool(paths and urlsplit(request.url).path.endswith(tuple(paths)))

    async def _wait_for_gain(self, group: ScriptGroup, scripts: ScriptSignature) -> bool:
        """Wait for the samples of other groups, and return whether this one needs its own."""
        with self._sampler.deferred_pages.track_task(), group.active_samples.track_task():
            await group.script_set.active_samples.wait_until_finished()
        return group.script_set.may_have_gain(scripts.placeholders)

    async def _render_sample(
        self,
        entry: QueueEntry,
        request: Request,
        response: HtmlResponse,
        scripts: ScriptSignature,
        group: ScriptGroup,
    ) -> HtmlResponse:
        context, script_set = get_context(request), group.script_set
        if not group.active_samples.count:
            group.recent_gains.clear()
        with script_set.active_samples.track_task(), group.active_samples.track_task():
            try:
                if result := await self._renderer.try_render(request, response, scripts):
                    gain = await self._measure_gain(entry, result, scripts, group)
                    group.recent_gains.append(gain)
                    self._detect_url_conditions(result, scripts)
            finally:
                if group.active_samples.count == 1:
                    self._evaluate_samples(group, scripts, entry.url)
        if not result:
            context.script_group = MAY_NEED_BROWSER if self._renderer.has_browser_error else None
            return response
        await group.active_samples.wait_until_finished()
        if self._is_rendered(scripts):
            return accept_result(request, result, self._get_reason(gain, scripts, group))
        if gain.has_unknown_links:
            self._dependencies.add_dependencies(scripts.code, {UNREPEATABLE: ""})
            return accept_result(request, result, RenderReason.ADDS_PAGES)
        self._dependencies.add_dependencies(scripts.code, result.dependencies)
        # The choice of samples is arbitrary, so they are stored like the rest of their group.
        context.browser_fields = {"js_errors": result.js_errors}
        context.script_group, context.render_reason = scripts.group, RenderReason.SAMPLED
        return response

    def _evaluate_samples(self, group: ScriptGroup, scripts: ScriptSignature, url: str) -> None:
        """Judge the samples together, so that what all of them add does not count as a gain."""
        gains, script_set = group.recent_gains, group.script_set
        has_gain = any(map(group.classify_gain, gains))
        is_untried = gains and not self._state.was_group_rendered(scripts.group)
        if has_gain or (is_untried and self._reads_url(scripts)):
            script_set.gainful_placeholders.add(scripts.placeholders)
            self._state.add_rendered_group(scripts.group, url)
        elif gains:
            script_set.inert_placeholders |= scripts.placeholders

    async def _render_member(
        self,
        entry: QueueEntry,
        request: Request,
        response: HtmlResponse,
        scripts: ScriptSignature,
        group: ScriptGroup,
    ) -> HtmlResponse:
        """Render a page of a group that is being rendered, and stop the group if it is futile."""
        if not (result := await self._renderer.try_render(request, response, scripts)):
            return response
        gain = await self._measure_gain(entry, result, scripts, group)
        if not group.count_render(gain, reads_url=self._reads_url(scripts)):
            self._state.remove_rendered_group(scripts.group)
            # A recrawl must sample again, or it would miss the pages that had a gain.
            self._dependencies.add_dependencies(scripts.code, {UNREPEATABLE: ""})
        return accept_result(request, result, self._get_reason(gain, scripts, group))

    async def _measure_gain(
        self, entry: QueueEntry, result: RenderResult, scripts: ScriptSignature, group: ScriptGroup
    ) -> RenderGain:
        is_large = group.page_count >= _MIN_PROBED_GROUP_SIZE
        gain = await self._gain_meter.measure_gain(entry, result, scripts, probes=is_large)
        return group.add_gain(gain)

    def _get_reason(
        self, gain: RenderGain, scripts: ScriptSignature, group: ScriptGroup
    ) -> RenderReason:
        default = RenderReason.READS_URL if self._reads_url(scripts) else RenderReason.GROUP
        return group.classify_gain(gain) or default

    def _reads_url(self, scripts: ScriptSignature) -> bool:
        return self._state.get_tested_paths(scripts.code) is not None

    def _detect_url_conditions(self, result: RenderResult, scripts: ScriptSignature) -> None:
        origin, sources = get_origin(result.job.url), list_inline_scripts(result.job.document.text)
        for url, body in result.script_bodies.items():
            if get_origin(url) == origin:
                sources.append(body.decode(errors="replace"))
        if (paths := find_tested_paths(sources)) is not None:
            self._state.add_tested_paths(scripts.code, paths)
