"""Every name in the three libraries has a treatment, and the start-up check applies it."""

import re
from importlib.metadata import distribution
from pathlib import Path

import pytest
import scrapy
from scrapy import exceptions, signals
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.settings import Settings, default_settings

from crawlers.compat import scrapy_names
from crawlers.compat.built_ins import apply_disabled_built_ins
from crawlers.compat.components import REPLACED_COMPONENTS, install_components
from crawlers.compat.settings_check import TREATMENTS, check_settings
from crawlers.compat.treatments import TreatmentKind
from crawlers.errors import UsageError
from crawlers.options import CrawlOptions

SCRAPY_DIRECTORY = Path(scrapy.__file__).parent
RETRY_PATH = "scrapy.downloadermiddlewares.retry.RetryMiddleware"
SETTING_ACCESS = r"""settings(?:\.get\w*\(|\[)\s*["']([A-Z][A-Z\d_]+)["']"""
PLUGIN_SETTING = r"""["'`]((?:REDIS|SCHEDULER|PLAYWRIGHT)_[A-Z_]+)["'`]"""


class CustomRetryMiddleware(RetryMiddleware):
    pass


def find_names(pattern, paths):
    names = {name for path in paths for name in re.findall(pattern, path.read_text())}
    assert len(names) >= 5, f"{pattern} no longer matches the library's source"
    return names


def list_names(kind):
    return [name for name, treatment in TREATMENTS.items() if treatment.kind == kind]


@pytest.mark.parametrize("library", ["scrapy", "scrapy-redis", "scrapy-playwright"])
def test_every_setting_has_a_treatment(library):
    paths = [file.locate() for file in distribution(library).files if file.suffix == ".py"]
    if library == "scrapy":
        names = find_names(SETTING_ACCESS, paths) | {*filter(str.isupper, dir(default_settings))}
    else:
        names = find_names(SETTING_ACCESS, paths) | find_names(PLUGIN_SETTING, paths)
    assert sorted(names - TREATMENTS.keys()) == []


def test_every_meta_key_signal_exception_and_replaced_stat_has_a_treatment():
    meta_pattern = r"""(?:meta(?:\.get\(|\.pop\(|\[)"|reqmeta:(?:: |`))([a-z][a-z_]+)"""
    meta_keys = find_names(meta_pattern, SCRAPY_DIRECTORY.rglob("*.py"))
    # `redirect_ttl` is the private counter of Scrapy's RedirectMiddleware.
    assert meta_keys - scrapy_names.META_KEYS.keys() == {"redirect_ttl"}
    signal_names = {name for name, value in vars(signals).items() if type(value) is object}
    assert signal_names == scrapy_names.SIGNALS.keys()
    classes = {name for name, value in vars(exceptions).items() if isinstance(value, type)}
    assert {name for name in classes if name[0] != "_"} - {"Any"} == scrapy_names.EXCEPTIONS.keys()
    middlewares = REPLACED_COMPONENTS["DOWNLOADER_MIDDLEWARES"]
    middlewares = [*middlewares, *REPLACED_COMPONENTS["SPIDER_MIDDLEWARES"]]
    modules = ["/".join(path.split(".")[1:-1]) for path in middlewares]
    paths = [
        SCRAPY_DIRECTORY / f"{name}.py" for name in (*modules, "core/scheduler", "dupefilters")
    ]
    assert find_names(r'(?:inc|max|set)_value\(\s*f?"(\w+)', paths) <= scrapy_names.STATS.keys()


def test_a_mapped_setting_names_an_argument():
    arguments = {TREATMENTS[name].detail for name in list_names(TreatmentKind.MAPPED)}
    assert arguments and arguments <= CrawlOptions.model_fields.keys()


@pytest.mark.parametrize("name", list_names(TreatmentKind.REFUSED))
def test_a_refused_setting_is_named_without_its_value(name):
    with pytest.raises(UsageError, match=f"^The setting {name} is not supported. .+$") as caught:
        check_settings(Settings({name: "private.Value"}))
    assert "private" not in str(caught.value)


def test_only_a_value_that_has_no_effect_is_reported(caplog):
    defaults = {name: vars(default_settings).get(name) for name in TREATMENTS}
    check_settings(Settings(defaults | {"RANDOMIZE_DOWNLOAD_DELAY": "False"}))
    check_settings(Settings({"SCHEDULER": "scrapy_redis.scheduler.Scheduler"}))
    assert caplog.messages == []
    check_settings(Settings({"COOKIES_DEBUG": "1"}))
    assert [message.split(".")[0] for message in caplog.messages] == [
        "The setting COOKIES_DEBUG has no effect"
    ]


@pytest.mark.parametrize("key", [RETRY_PATH, RetryMiddleware])
def test_a_disabled_built_in_disables_its_replacement(key):
    settings = Settings({"DOWNLOADER_MIDDLEWARES": {key: None}})
    assert apply_disabled_built_ins(settings) == {RETRY_PATH}
    assert not settings.getbool("RETRY_ENABLED")


def test_a_subclass_of_a_built_in_runs_instead_of_its_replacement():
    settings = Settings({"DOWNLOADER_MIDDLEWARES": {RETRY_PATH: None, CustomRetryMiddleware: 550}})
    apply_disabled_built_ins(settings)
    install_components(settings, is_plain=True)
    assert settings.getbool("RETRY_ENABLED")
    assert settings["DOWNLOADER_MIDDLEWARES"]["crawlers.middlewares.retry.RetryMiddleware"] is None


@pytest.mark.parametrize("values", [{}, {"LOGSTATS_INTERVAL": 5}])
def test_a_built_in_is_loaded_only_if_its_setting_is_set(values):
    install_components(settings := Settings(values), is_plain=False)
    assert ("scrapy.extensions.logstats.LogStats" in settings["EXTENSIONS_BASE"]) == bool(values)
