"""Applies the tables of treatments to the settings of a run."""

import logging
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawlers.compat import playwright_settings, redis_settings, scrapy_settings
from crawlers.compat.treatments import TreatmentKind, get_import_path
from crawlers.downloader.connections import build_connector_arguments
from crawlers.errors import UsageError
from crawlers.options import CrawlOptions

logger = logging.getLogger(__name__)

TREATMENTS = scrapy_settings.SETTINGS | redis_settings.SETTINGS | playwright_settings.SETTINGS


def check_settings(settings: BaseSettings) -> None:
    """Raise UsageError for a refused setting, and log a warning for each that has no effect.

    Values are never shown, as they may be secrets.
    """
    # The handler is built lazily, and Scrapy would report its error for each request.
    build_connector_arguments(settings)
    for name, treatment in TREATMENTS.items():
        if (
            treatment.kind not in (TreatmentKind.REFUSED, TreatmentKind.WARNED)
            or not settings.getpriority(name)
            or _has_default_value(settings, name)
            or treatment.is_supported(settings[name])
        ):
            continue
        if treatment.kind == TreatmentKind.REFUSED:
            raise UsageError(f"The setting {name} is not supported. {treatment.detail}")
        logger.warning("The setting %s has no effect. %s", name, treatment.detail)


def get_argument_defaults(settings: BaseSettings) -> dict[str, Any]:
    """Return, by argument name, the values of the mapped settings that the user has set."""
    values = {
        treatment.detail: settings[name]
        for name, treatment in TREATMENTS.items()
        if treatment.kind == TreatmentKind.MAPPED
        and (settings.getpriority(name) or 0) >= SETTINGS_PRIORITIES["project"]
    }
    unlimited_names = (name for name in ("depth", "max_size") if values.get(name) in (0, "0"))
    return values | dict.fromkeys(unlimited_names)


def apply_arguments(settings: BaseSettings, options: CrawlOptions) -> None:
    """Scrapy's downloader applies these two settings too, so an argument must override them."""
    for name in ("CONCURRENT_REQUESTS_PER_DOMAIN", "DOWNLOAD_DELAY"):
        if (priority := settings.getpriority(name) or 0) >= SETTINGS_PRIORITIES["project"]:
            settings.set(name, getattr(options, TREATMENTS[name].detail), priority)


def _has_default_value(settings: BaseSettings, name: str) -> bool:
    """`-s` gives every value as a string."""
    value, default = settings[name], vars(default_settings).get(name)
    if isinstance(default, bool):
        return str(value).lower() in (str(default).lower(), str(int(default)))
    if isinstance(default, list):
        return {*map(str, settings.getlist(name))} == {*map(str, default)}
    return get_import_path(value) == str(default) or (default is None and value in ("", {}))
