"""For `render=auto`: selects the samples of each script group, and accounts for their gains."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crawlers.caching import BoundedDict
from crawlers.parsing.content.additions import AddedContent
from crawlers.parsing.scripts import ScriptSignature
from crawlers.storage.rows import RenderReason


class _Limits(NamedTuple):
    """For one set of scripts."""

    initial_samples: int
    novel_groups: int
    """Past this maximum, one group per `_EXCESS_GROUP_INTERVAL` is sampled."""


_DEFAULT_LIMITS, _UTILITY_LIMITS = _Limits(3, 30), _Limits(1, 2)
_EXCESS_GROUP_INTERVAL = 20
_FIRST_RESAMPLED_PAGE, _RESAMPLE_FACTOR = 100, 10
_MAX_DEFERRED_COUNT = 200
_LARGE_PAGE_BYTES = 200_000
"""A page this large is a sample only if it is the first of its group."""
_MIN_FUTILE_COUNT, _MAX_FUTILE_COUNT = 20, 50
"""The range of consecutive renders without a gain after which a group is no longer rendered."""
_DUPLICATE_WEIGHT = 5
"""The futile renders that one duplicate counts for: a whole app was rendered for nothing."""
_MAX_GROUPS, _MAX_COUNTED_ADDITIONS = 50_000, 100_000


@dataclass(frozen=True, slots=True)
class RenderGain:
    """What rendering added to one page."""

    content: AddedContent = field(default_factory=AddedContent)
    page_urls: frozenset[str] = frozenset()
    """Links to real pages that the crawl did not know."""
    has_unknown_links: bool = False
    """Also true for links that are broken or skipped, which the crawl must report."""
    redirects: bool = False
    is_duplicate: bool = False
    """The rendered content is that of an earlier page of the group."""


class TaskCounter:
    """Counts tasks in progress, so that others can wait for them."""

    def __init__(self) -> None:
        self.count = 0
        self._finished = asyncio.Event()

    @contextmanager
    def track_task(self) -> Iterator[None]:
        self.count += 1
        self._finished.clear()
        try:
            yield
        finally:
            self.count -= 1
            if not self.count:
                self._finished.set()

    async def wait_until_finished(self) -> None:
        if self.count:
            await self._finished.wait()


class AdditionCounter:
    """Counts the renders that added each word or URL."""

    def __init__(self) -> None:
        self._render_count = 0
        self._counts: Counter[str] = Counter()

    def add_gain(self, gain: RenderGain) -> None:
        if len(self._counts) > _MAX_COUNTED_ADDITIONS:
            self._render_count, self._counts = 0, Counter()
        self._render_count += 1
        self._counts.update(gain.content.words | gain.page_urls)

    def is_common(self, addition: str) -> bool:
        """Return whether several renders added it, and they are more than half of all."""
        return self._counts[addition] > max(1, self._render_count // 2)


@dataclass
class ScriptSet:
    """The state of all groups that have one `ScriptSignature.code`."""

    sample_count: int = 0
    novel_group_counts: Counter[_Limits] = field(default_factory=Counter)
    sampled_placeholders: set[str] = field(default_factory=set)
    inert_placeholders: set[str] = field(default_factory=set)
    """Those of the groups whose samples had no gain."""
    gainful_placeholders: set[frozenset[str]] = field(default_factory=set)
    """For each group that is or was rendered, its placeholders."""
    additions: AdditionCounter = field(default_factory=AdditionCounter)
    active_samples: TaskCounter = field(default_factory=TaskCounter)
    """Those being rendered. The first page of a group without a sample waits for them."""

    def may_have_gain(self, placeholders: frozenset[str]) -> bool:
        """Return whether a group with `placeholders` may share the cause of another's gain."""
        causes = (gainful - self.inert_placeholders for gainful in self.gainful_placeholders)
        return any(not cause or cause & placeholders for cause in causes)


@dataclass
class ScriptGroup:
    """This worker's state of the pages that have one `ScriptSignature.group`."""

    script_set: ScriptSet
    page_count: int = 0
    next_sample_number: int = _FIRST_RESAMPLED_PAGE
    gainful_count: int = 0
    futile_count: int = 0
    """The renders since the last gain."""
    additions: AdditionCounter = field(default_factory=AdditionCounter)
    text_hashes: deque[int] = field(default_factory=lambda: deque(maxlen=100))
    recent_gains: deque[RenderGain] = field(default_factory=lambda: deque(maxlen=10))
    """Those of the latest samples, and of the gainful renders since."""
    active_samples: TaskCounter = field(default_factory=TaskCounter)

    def add_gain(self, gain: RenderGain) -> RenderGain:
        """Count `gain`, and return it without content that an earlier page had."""
        self.additions.add_gain(gain)
        self.script_set.additions.add_gain(gain)
        if (text_hash := gain.content.text_hash) in self.text_hashes:
            # A duplicate's links tend to repeat its own parameters, so each of them looks new.
            page_urls = frozenset(url for url in gain.page_urls if "?" not in url)
            return replace(gain, content=AddedContent(), page_urls=page_urls, is_duplicate=True)
        if text_hash is not None:
            self.text_hashes.append(text_hash)
        return gain

    def classify_gain(self, gain: RenderGain) -> RenderReason | None:
        """Return None unless `gain` is particular to its page. What most renders add is not."""

        def is_common(addition: str) -> bool:
            counters = self.additions, self.script_set.additions
            return any(counter.is_common(addition) for counter in counters)

        if gain.redirects:
            return RenderReason.REDIRECTS
        if not all(map(is_common, gain.page_urls)):
            return RenderReason.ADDS_PAGES
        if gain.content.is_substantial or not all(map(is_common, gain.content.words)):
            return RenderReason.ADDS_CONTENT
        return None

    def count_render(self, gain: RenderGain, *, reads_url: bool) -> bool:
        """Count a render of the whole group, and return whether rendering should continue."""
        has_gain = bool(self.classify_gain(gain))
        self.gainful_count += has_gain
        self.futile_count += _DUPLICATE_WEIGHT if gain.is_duplicate else 1
        if has_gain:
            self.futile_count = 0
            self.recent_gains.append(gain)
        limit = min(_MIN_FUTILE_COUNT + self.gainful_count // 2, _MAX_FUTILE_COUNT)
        if reads_url:
            limit = _MAX_FUTILE_COUNT
        elif self.recent_gains and not any(map(self.classify_gain, self.recent_gains)):
            # What seemed to be gains has turned out to be common to the group.
            limit = 1
        if self.futile_count < limit:
            return True
        self.futile_count = 0
        self.next_sample_number = max(self.next_sample_number, 2 * self.page_count)
        return False


class RenderSampler:
    def __init__(self) -> None:
        self._groups = BoundedDict[str, ScriptGroup](_MAX_GROUPS)
        self._script_sets = BoundedDict[str, ScriptSet](_MAX_GROUPS)
        self._has_indexable_pages = False
        self.deferred_pages = TaskCounter()
        """The first pages of groups that wait for the samples of other groups."""

    def add_page(self, scripts: ScriptSignature) -> ScriptGroup:
        """Count a page, and return its group."""
        if not (group := self._groups.get(scripts.group)):
            script_sets, code = self._script_sets, scripts.code
            script_set = script_sets.get(code) or script_sets.put(code, ScriptSet())
            group = self._groups.put(scripts.group, ScriptGroup(script_set))
        group.page_count += 1
        return group

    def select_sample(
        self, group: ScriptGroup, scripts: ScriptSignature, body_size: int, *, noindex: bool
    ) -> bool:
        """Return whether the page that was last added to `group` is a sample."""
        script_set, is_small = group.script_set, body_size < _LARGE_PAGE_BYTES
        self._has_indexable_pages |= not noindex
        # Beside indexable pages, `noindex` marks forms and tools, which have many layouts.
        limits = _UTILITY_LIMITS if noindex and self._has_indexable_pages else _DEFAULT_LIMITS
        is_sample = is_small and script_set.sample_count < limits.initial_samples
        if group.page_count == 1:
            is_sample = (
                is_sample
                or script_set.may_have_gain(scripts.placeholders)
                or _select_novel_group(script_set, scripts, limits)
            )
        elif is_small and group.page_count >= group.next_sample_number:
            group.next_sample_number *= _RESAMPLE_FACTOR
            is_sample = True
        if is_sample:
            script_set.sample_count += 1
            script_set.sampled_placeholders |= scripts.placeholders
        return is_sample

    def should_defer(self, group: ScriptGroup) -> bool:
        """Return whether a page that is no sample becomes one if another group has a gain."""
        is_undecided = group.page_count == 1 and group.script_set.active_samples.count > 0
        return is_undecided and self.deferred_pages.count < _MAX_DEFERRED_COUNT


def _select_novel_group(script_set: ScriptSet, scripts: ScriptSignature, limits: _Limits) -> bool:
    """Return whether to sample a new group, because no sample had one of its placeholders."""
    if script_set.sample_count and scripts.placeholders <= script_set.sampled_placeholders:
        return False
    script_set.novel_group_counts[limits] += 1
    group_count = script_set.novel_group_counts[limits]
    return group_count <= limits.novel_groups or group_count % _EXCESS_GROUP_INTERVAL == 0
