"""Applies what a project's component tables say about the built-ins that are replaced."""

from typing import Any

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawlers.compat.components import REPLACED_COMPONENTS
from crawlers.compat.treatments import get_import_path

OFFSITE_MIDDLEWARE = "scrapy.downloadermiddlewares.offsite.OffsiteMiddleware"
ROBOTS_MIDDLEWARE = "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware"

_SETTINGS_BY_DISABLED_CLASS: dict[str, dict[str, Any]] = {
    "CookiesMiddleware": {"COOKIES_ENABLED": False},
    "DefaultHeadersMiddleware": {"DEFAULT_REQUEST_HEADERS": {}},
    "DepthMiddleware": {"DEPTH_LIMIT": 0, "DEPTH_PRIORITY": 0},
    "DownloaderStats": {"DOWNLOADER_STATS": False},
    "HttpCompressionMiddleware": {"COMPRESSION_ENABLED": False},
    "HttpErrorMiddleware": {"HTTPERROR_ALLOW_ALL": True},
    "HttpProxyMiddleware": {"HTTPPROXY_ENABLED": False},
    "MetaRefreshMiddleware": {"METAREFRESH_ENABLED": False},
    "RedirectMiddleware": {"REDIRECT_ENABLED": False},
    "RetryMiddleware": {"RETRY_ENABLED": False},
    "UrlLengthMiddleware": {"URLLENGTH_LIMIT": 0},
}
_OWN_RETRY_MIDDLEWARE = "crawlers.middlewares.retry.RetryMiddleware"


def apply_disabled_built_ins(settings: BaseSettings) -> set[str]:
    """Turn off the replacement of each built-in that is set to None. Return their import paths.

    A subclass that takes a built-in's position reads the same settings, so those stay as they are.
    """
    disabled_paths = set()
    for table_name in ("DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"):
        table = settings[table_name]
        for key, priority in [*table.items()]:
            path = get_import_path(key)
            if priority is not None or path not in REPLACED_COMPONENTS[table_name]:
                continue
            disabled_paths.add(path)
            class_name = path.rpartition(".")[2]
            if not _has_subclass(table, path):
                for name, value in _SETTINGS_BY_DISABLED_CLASS.get(class_name, {}).items():
                    settings.set(name, value, "cmdline")
            elif class_name == "RetryMiddleware":
                table[_OWN_RETRY_MIDDLEWARE] = None
    return disabled_paths


def _has_subclass(table: BaseSettings, path: str) -> bool:
    components = (load_object(key) for key, priority in table.items() if priority is not None)
    base_class = load_object(path)
    return any(isinstance(cls, type) and issubclass(cls, base_class) for cls in components)
