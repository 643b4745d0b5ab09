"""Converts scrapy-playwright's meta values, which hold functions and pages, to JSON and back."""

import logging
import os
import sys
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

from scrapy import Spider

PAGE_METHODS = "playwright_page_methods"
_METHOD_NAMES = "playwright_page_method_names"
"""The keys of page methods that were given as a dict."""
_PAGE, _HANDLERS = "playwright_page", "playwright_page_event_handlers"
_INIT_CALLBACK, _CONTEXT_ARGUMENTS = "playwright_page_init_callback", "playwright_context_kwargs"
_SPIDER_PREFIX = ":"

_pages_by_id = WeakValueDictionary[str, Any]()
"""The pages of queued requests. Playwright refers to a page for as long as it is open."""

logger = logging.getLogger(__name__)


def encode_playwright_meta(meta: dict[str, Any], spider: Spider) -> None:
    """Replace the values in `meta`. Raises TypeError for a function that has no importable name."""
    if methods := meta.get(PAGE_METHODS):
        if isinstance(methods, dict):
            meta[_METHOD_NAMES], methods = [*methods], methods.values()
        meta[PAGE_METHODS] = [
            [
                _get_reference(call.method, spider),
                [*map(_encode_path, call.args)],
                _encode_paths(call.kwargs),
            ]
            for call in methods
        ]
    if handlers := meta.get(_HANDLERS):
        meta[_HANDLERS] = {event: _get_reference(handlers[event], spider) for event in handlers}
    if callback := meta.get(_INIT_CALLBACK):
        meta[_INIT_CALLBACK] = _get_reference(callback, spider)
    if arguments := meta.get(_CONTEXT_ARGUMENTS):
        meta[_CONTEXT_ARGUMENTS] = _encode_paths(arguments)
    if page := meta.get(_PAGE):
        meta[_PAGE] = page_id = vars(page).setdefault("crawlers_id", uuid4().hex)
        _pages_by_id[page_id] = page


def decode_playwright_meta(meta: dict[str, Any]) -> None:
    """Reverse `encode_playwright_meta`, but leave functions as references."""
    if methods := meta.get(PAGE_METHODS):
        meta[PAGE_METHODS] = build_page_methods(methods)
    if page_id := meta.get(_PAGE):
        meta[_PAGE] = _pages_by_id.get(page_id, page_id)


def resolve_playwright_meta(meta: dict[str, Any], spider: Spider) -> None:
    """Resolve the references in `meta`, once the secrets of its request have been restored."""
    if isinstance(meta.get(_PAGE), str):
        del meta[_PAGE]
        logger.warning(
            "The playwright_page of a request is closed, or belongs to another worker or run, "
            "so the request gets a new page. Pass workers=1 to keep a page between requests."
        )
    if handlers := meta.get(_HANDLERS):
        meta[_HANDLERS] = {event: _resolve_reference(handlers[event], spider) for event in handlers}
    if callback := meta.get(_INIT_CALLBACK):
        meta[_INIT_CALLBACK] = _resolve_reference(callback, spider)
    methods = meta.get(PAGE_METHODS)
    for call in methods if isinstance(methods, list) else ():
        call.method = _resolve_reference(call.method, spider)
    if methods and (names := meta.pop(_METHOD_NAMES, None)):
        meta[PAGE_METHODS] = dict(zip(names, methods, strict=True))


def build_page_methods(calls: list[Any]) -> list[Any]:
    """Return a scrapy-playwright `PageMethod` for each serialized call."""
    from scrapy_playwright.page import PageMethod  # type: ignore[import-untyped]

    return [PageMethod(name, *args, **kwargs) for name, args, kwargs in calls]


def _get_reference(function: Any, spider: Spider) -> str:
    """Return `module:name`, or `:name` for a method of `spider`. A string is returned as it is."""
    if isinstance(function, str):
        return function
    name = getattr(function, "__name__", "")
    if getattr(spider, name, None) == function:
        return _SPIDER_PREFIX + name
    module_name = getattr(function, "__module__", "")
    if getattr(sys.modules.get(module_name), name, None) is function:
        return f"{module_name}:{name}"
    raise TypeError(
        f"the function {name or type(function).__name__} in its meta must be a method of the "
        "spider or a module-level function, so that it can be stored by name"
    )


def _resolve_reference(reference: Any, spider: Spider) -> Any:
    if not isinstance(reference, str) or ":" not in reference:
        return reference
    if reference.startswith(_SPIDER_PREFIX):
        return getattr(spider, reference.removeprefix(_SPIDER_PREFIX))
    return resolve_name(reference)


def _encode_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _encode_paths(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: _encode_path(value) for name, value in arguments.items()}
