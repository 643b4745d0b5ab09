"""The Scrapy settings that the API runs with."""

from collections.abc import Mapping
from typing import Any

from scrapy.settings import Settings

settings_overrides: list[Mapping[str, Any]] = []
"""The settings of each active `fake_site`."""


def merge_overrides(user_settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the active overrides, with `user_settings` taking precedence."""
    layers = (*settings_overrides, user_settings or {})
    return {name: value for layer in layers for name, value in layer.items()}


def build_settings(user_settings: Mapping[str, Any] | None) -> Settings:
    settings = Settings()
    settings.setmodule("crawlers.settings", "project")
    settings.set("CRAWL_PROGRESS", False, "project")
    settings.setdict(merge_overrides(user_settings), "cmdline")
    return settings
