import pytest

from crawlers.middlewares.rendering.render_sampler import RenderGain, RenderSampler
from crawlers.parsing.content.additions import AddedContent
from crawlers.parsing.html import read_html
from crawlers.parsing.scripts import ScriptSignature


def build_signature(*placeholders):
    return ScriptSignature(f"code-{placeholders}", frozenset(placeholders))


def select_sample(sampler, scripts, noindex=False):
    return sampler.select_sample(sampler.add_page(scripts), scripts, 1000, noindex=noindex)


def count_renders(gains, **options):
    """Return how many of `gains` are rendered, after a sample that had the first."""
    group = RenderSampler().add_page(build_signature())
    group.recent_gains.append(group.add_gain(gains[0]))
    for count, gain in enumerate(gains[1:], 2):
        if not group.count_render(group.add_gain(gain), **{"reads_url": False} | options):
            return count
    return len(gains)


def build_gain(word, **fields):
    return RenderGain(AddedContent(frozenset([word]), **fields))


def test_samples_grow_logarithmically():
    sampler, scripts = RenderSampler(), build_signature()
    numbers = [number for number in range(1, 20_000) if select_sample(sampler, scripts)]
    assert numbers == [1, 2, 3, 100, 1000, 10_000]


def test_a_new_group_is_sampled_for_a_new_or_gainful_placeholder():
    sampler = RenderSampler()
    assert all(select_sample(sampler, build_signature("a", "b", "c")) for _ in range(3))
    assert not select_sample(sampler, build_signature("a"))
    assert select_sample(sampler, build_signature("a", "d"))
    script_set = sampler.add_page(build_signature("a")).script_set
    script_set.inert_placeholders |= {"a", "b", "c"}
    script_set.gainful_placeholders.add(frozenset("ad"))
    assert select_sample(sampler, build_signature("b", "d"))
    assert not select_sample(sampler, build_signature("a", "b"))


@pytest.mark.parametrize(("has_indexable_page", "expected"), [(True, 2), (False, 10)])
def test_noindex_pages_get_fewer_samples_beside_indexable_ones(has_indexable_page, expected):
    sampler = RenderSampler()
    select_sample(sampler, build_signature(), noindex=not has_indexable_page)
    samples = [select_sample(sampler, build_signature(str(n)), noindex=True) for n in range(10)]
    assert sum(samples) == expected


@pytest.mark.parametrize(
    ("gains", "expected"),
    [
        ([build_gain(str(number)) for number in range(200)], 200),
        ([RenderGain() if n % 13 else build_gain(str(n)) for n in range(200)], 200),
        ([build_gain("stock", is_substantial=True)] * 200, 200),
        ([build_gain("first"), *[RenderGain()] * 199], 21),
        ([build_gain("label")] * 200, 2),
        ([build_gain("app", is_substantial=True, text_hash=1)] * 200, 5),
    ],
    ids=["all", "sparse", "placeholder", "once", "common", "duplicate"],
)
def test_rendering_stops_when_the_gains_end(gains, expected):
    assert count_renders(gains) == expected


def test_a_script_that_tests_the_url_gets_more_renders():
    assert count_renders([RenderGain()] * 200, reads_url=True) == 51


def test_preloaded_chunks_do_not_change_the_scripts():
    def get_code(chunk, script="app"):
        html = f"<link rel=modulepreload href=/{chunk}.js><script src=/{script}.js></script>"
        return read_html(html, "http://a/", scripts=True).scripts.code

    assert get_code("one") == get_code("two") == get_code("app") != get_code("one", "other")
