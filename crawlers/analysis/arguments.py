"""Resolves the arguments with which a crawl is analysed."""

from collections.abc import Mapping
from typing import Any

from crawlers.options import CrawlOptions, validate_options
from crawlers.storage.local_state import LocalState
from crawlers.storage.store import CrawlStore

ANALYSER_OPTIONS = {"main_text", "properties", "patterns", "technologies"}
"""The options on which the results of analysers depend."""
_STORED_OPTIONS = {*ANALYSER_OPTIONS, "queries"}


def get_analysis_options(store: CrawlStore, arguments: Mapping[str, Any]) -> CrawlOptions:
    """Return the crawl's options, overridden by stored analysis arguments and then `arguments`.

    Store the result for later commands. Raise UsageError for an invalid value.
    """
    state = LocalState(store)
    stored = state.get_analysis_arguments()
    overrides = {name: value for name, value in arguments.items() if name in _STORED_OPTIONS}
    if "config" in arguments:
        # A config file is complete, so an option that it omits returns to its default.
        overrides = CrawlOptions().model_dump(mode="json", include=_STORED_OPTIONS) | overrides
    options = validate_options(store.get_info().options | stored | overrides)
    resolved = options.model_dump(mode="json", include=_STORED_OPTIONS)
    # The order of `queries` and `properties` is significant, and dicts compare without it.
    if overrides and repr(resolved) != repr(stored):
        state.set_analysis_arguments(resolved)
    return options
