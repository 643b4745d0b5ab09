"""Reads what a spider declares about its crawl: arguments, defaults, hooks and page actions."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from scrapy import Spider

from crawlers.downloader.browser.actions import PageAction, check_actions, read_actions
from crawlers.errors import UsageError
from crawlers.frontier.hooks import CrawlHooks, wrap_hook
from crawlers.options import CrawlOptions, gather_arguments
from crawlers.parsing.urls.patterns import UrlPatterns
from crawlers.parsing.urls.resolve import get_host
from crawlers.parsing.urls.scope import split_port
from crawlers.spiders.site import SiteSpider
from crawlers.storage.crawl_scope import CrawlSpec

_PLAIN_SPIDER_DEFAULTS = {"follow": False, "scope": "all", "sitemaps": "off"}
_URL_HOOKS = ("should_crawl", "priority_of", "identity_of")


def build_crawl_spec(
    spider: Spider, passed: Mapping[str, Any], defaults: dict[str, Any]
) -> CrawlSpec:
    """`passed` has the arguments of `-a` or `crawl()`. A SiteSpider knows its own."""
    has_custom_start = _is_overridden(spider, "start")
    if isinstance(spider, SiteSpider):
        passed, given = spider.passed_arguments, spider.crawl_arguments
        defaults |= {"url": spider.start_urls} if spider.start_urls and not has_custom_start else {}
        for name in CrawlOptions.model_fields:
            if hasattr(spider, name) and not callable(value := getattr(spider, name)):
                defaults[name] = value
    else:
        given = {name: passed[name] for name in passed if _is_crawl_option(type(spider), name)}
        defaults |= _PLAIN_SPIDER_DEFAULTS
    start_urls = getattr(spider, "start_urls", ()) if has_custom_start else ()
    return CrawlSpec(
        spider.name,
        gather_arguments(given, defaults),
        {*gather_arguments(given)},
        {name: passed[name] for name in passed if name not in given and name[:1] != "_"},
        has_custom_start,
        start_urls if isinstance(start_urls, list | tuple) else (),
    )


def load_page_actions(spider: Spider, spec: CrawlSpec) -> list[PageAction]:
    """Return the actions in the `scripts` directory, followed by the spider's `act`."""
    directory = spec.values.get("scripts")
    actions = read_actions(directory and Path(directory))
    check_actions(actions, str(spec.values.get("render")))
    if isinstance(spider, SiteSpider) and _is_overridden(spider, "act"):
        patterns = spider.act_on.split() if isinstance(spider.act_on, str) else spider.act_on
        actions.append(PageAction("act", spider.act, UrlPatterns(patterns)))
    return actions


def build_hooks(spider: Spider, *, has_actions: bool) -> CrawlHooks:
    """Raises UsageError if the spider's routes or login are inconsistent."""
    hooks = CrawlHooks(is_allowed_domain=_build_domain_filter(spider), has_actions=has_actions)
    if not isinstance(spider, SiteSpider):
        return replace(hooks, has_callbacks=True)
    _check_routes(spider)
    if bool(spider.login_url) != _is_overridden(spider, "log_in"):
        raise UsageError(
            f"The spider {spider.name!r} has only one of login_url and log_in. Define both."
        )
    functions: dict[str, Any] = {
        name: wrap_hook(name, getattr(spider, name))
        for name in _URL_HOOKS
        if _is_overridden(spider, name)
    }
    if _is_overridden(spider, "should_stop"):
        functions["should_stop"] = wrap_hook("should_stop", lambda _: spider.should_stop())
    has_methods = _is_overridden(spider, "parse") or _is_overridden(spider, "start")
    has_callbacks = bool(spider.routes or has_methods)
    return replace(
        hooks, **functions, has_login=bool(spider.login_url), has_callbacks=has_callbacks
    )


def _is_overridden(spider: Spider, name: str) -> bool:
    """For a plain spider, every method counts as overridden."""
    return getattr(type(spider), name, None) is not getattr(SiteSpider, name)


def _is_crawl_option(spider_class: type[Spider], name: str) -> bool:
    """A plain spider keeps a name that it declares as a class attribute or `__init__` parameter."""
    if name not in CrawlOptions.model_fields or hasattr(spider_class, name):
        return False
    initializers = filter(None, (vars(base).get("__init__") for base in spider_class.__mro__))
    return not any(name in inspect.signature(function).parameters for function in initializers)


def _check_routes(spider: SiteSpider) -> None:
    try:
        UrlPatterns(spider.routes)
    except ValueError as error:
        raise UsageError(f"Bad route in the spider {spider.name!r}: {error}.") from None
    for pattern, method in spider.routes.items():
        if not callable(getattr(spider, name := getattr(method, "__name__", str(method)), None)):
            raise UsageError(
                f"The spider {spider.name!r} routes {pattern!r} to {name!r}, which is not one of "
                "its methods. Define the method, or correct routes."
            )


def _build_domain_filter(spider: Spider) -> Callable[[str], bool] | None:
    domains = getattr(spider, "allowed_domains", None) or ()
    suffixes = tuple(f".{split_port(domain.lower())[0]}" for domain in domains)
    if not suffixes:
        return None
    return lambda url: f".{split_port(get_host(url))[0]}".endswith(suffixes)
