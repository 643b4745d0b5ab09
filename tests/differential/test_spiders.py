"""Each spider must give the same result under stock Scrapy and with the add-on."""

import pkgutil
import re
from dataclasses import asdict
from importlib import import_module

import pytest

from tests.differential import spiders
from tests.differential.differences import COMMON_DIFFERENCES, DIFFERENCES
from tests.differential.harness import observe_spider
from tests.differential.site import DifferentialSite
from tests.differential.spiders.base import Case
from tests.support.project import ROOT

SPIDERS = [
    value
    for module in pkgutil.iter_modules(spiders.__path__, f"{spiders.__name__}.")
    for value in vars(import_module(module.name)).values()
    if isinstance(value, type) and Case in value.__mro__[1:] and value.__module__ == module.name
]


@pytest.fixture
def site():
    site = DifferentialSite()
    yield site
    site.stop()


@pytest.mark.parametrize("spider", SPIDERS, ids=lambda spider: spider.name)
def test_spider_gives_the_result_of_stock_scrapy(spider, site, new_project):
    expected = observe_spider(spider, "stock", site, new_project())
    actual = observe_spider(spider, "ours", site, new_project())

    assert expected.requests
    assert expected.items or expected.errors
    for name in COMMON_DIFFERENCES + spider.differences:
        before = asdict(expected)
        DIFFERENCES[name](expected)
        assert asdict(expected) != before, f"the difference {name!r} does not apply"
    assert asdict(actual) == asdict(expected)


def test_the_manual_lists_exactly_the_differences_that_the_spiders_have():
    section = (ROOT / "docs/spiders.md").read_text().split("### Differences from Scrapy\n")[1]
    rows = re.findall(r"^\| (.+?) \|", section.partition("\n#")[0], re.MULTILINE)[1:]
    assert set(rows) == set(DIFFERENCES)
    assert set(rows) == {name for spider in SPIDERS for name in spider.differences} | {
        *COMMON_DIFFERENCES
    }
