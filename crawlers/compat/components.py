"""Replaces Scrapy's built-in components with those of this project."""

import logging
from typing import Any

from scrapy.settings import BaseSettings, default_settings

from crawlers import settings as project_settings
from crawlers.errors import UsageError
from crawlers.frontier.lease_buffer import MAX_LEASES
from crawlers.options import CrawlOptions

_COMPONENT_TABLES = (
    "DOWNLOADER_MIDDLEWARES",
    "DOWNLOAD_HANDLERS",
    "SPIDER_MIDDLEWARES",
    "ITEM_PIPELINES",
    "EXTENSIONS",
    "FEED_EXPORTERS",
)

SCRAPY_FEED_EXPORTER = "scrapy.extensions.feedexport.FeedExporter"

REPLACED_COMPONENTS = {
    "DOWNLOADER_MIDDLEWARES": [
        f"scrapy.downloadermiddlewares.{name}"
        for name in (
            "cookies.CookiesMiddleware",
            "defaultheaders.DefaultHeadersMiddleware",
            "downloadtimeout.DownloadTimeoutMiddleware",
            "httpauth.HttpAuthMiddleware",
            "httpcache.HttpCacheMiddleware",
            "httpcompression.HttpCompressionMiddleware",
            "httpproxy.HttpProxyMiddleware",
            "offsite.OffsiteMiddleware",
            "redirect.MetaRefreshMiddleware",
            "redirect.RedirectMiddleware",
            "retry.RetryMiddleware",
            "robotstxt.RobotsTxtMiddleware",
            "stats.DownloaderStats",
            "uriuserinfo.UriUserInfoMiddleware",
            "useragent.UserAgentMiddleware",
        )
    ],
    "SPIDER_MIDDLEWARES": [
        f"scrapy.spidermiddlewares.{name}"
        for name in (
            "depth.DepthMiddleware",
            "httperror.HttpErrorMiddleware",
            "metacopy.MetaCopyDetectionMiddleware",
            "referer.RefererMiddleware",
            "start.StartSpiderMiddleware",
            "urllength.UrlLengthMiddleware",
        )
    ],
    "EXTENSIONS": [
        SCRAPY_FEED_EXPORTER,
        "scrapy.extensions.logstats.LogStats",
        # These two listen on a port and run Python.
        "scrapy.extensions.remote_control.RemoteControl",
        "scrapy.extensions.telnet.TelnetConsole",
    ],
}

_ENABLING_SETTINGS = {
    "HttpAuthMiddleware": ("HTTPAUTH_USER",),
    "LogStats": ("LOGSTATS_INTERVAL",),
    "RefererMiddleware": ("REFERER_ENABLED", "REFERRER_POLICIES", "REFERRER_POLICY"),
    "RemoteControl": ("REMOTE_CONTROL_ENABLED",),
    "TelnetConsole": ("TELNETCONSOLE_ENABLED",),
    "UrlLengthMiddleware": ("URLLENGTH_LIMIT",),
}
"""These built-ins are kept if the user has given one of their settings a true value."""
_KEPT_FOR_PLAIN_SPIDERS = ("HttpAuthMiddleware", "LogStats", "RefererMiddleware")


def install_components(settings: BaseSettings, *, is_plain: bool) -> None:
    """Add the components of `crawlers.settings`, and remove the built-ins that they replace."""
    settings.set("SCHEDULER", project_settings.SCHEDULER, "cmdline")
    _replace_playwright_components(settings)
    logging.getLogger("scrapy.commands").addFilter(_is_not_feed_warning)
    for name in _COMPONENT_TABLES:
        # Scrapy imports even a component that is set to None.
        for path in REPLACED_COMPONENTS.get(name, ()):
            if not _is_kept(settings, path, is_plain=is_plain):
                settings[f"{name}_BASE"].pop(path, None)
        for key, value in getattr(project_settings, name).items():
            settings[name].setdefault(key, value)


def _replace_playwright_components(settings: BaseSettings) -> None:
    """Make scrapy-playwright's handler select ours. Raises UsageError for its memory extension."""
    handlers = settings["DOWNLOAD_HANDLERS"]
    for scheme in [scheme for scheme in handlers if _is_playwright_component(handlers[scheme])]:
        del handlers[scheme]
        # Its default value makes `PlaywrightMiddleware` take every request with the meta key.
        settings.setdefault("PLAYWRIGHT_CONTEXTS", {}, "addon")
    extensions = settings["EXTENSIONS"]
    if any(_is_playwright_component(key) and extensions[key] is not None for key in extensions):
        raise UsageError(
            "ScrapyPlaywrightMemoryUsageExtension cannot measure this crawler's browser. "
            "Enable scrapy.extensions.memusage.MemoryUsage instead, which measures the crawler."
        )


def _is_playwright_component(component: object) -> bool:
    """`component` is a class or its import path."""
    return str(getattr(component, "__module__", component)).startswith("scrapy_playwright.")


def remove_components(settings: BaseSettings) -> None:
    """Remove this project's components, for a command that runs no crawl."""
    if settings["SCHEDULER"] == project_settings.SCHEDULER:
        settings.set(
            "SCHEDULER", default_settings.SCHEDULER, settings.getpriority("SCHEDULER") or 0
        )
    for name in _COMPONENT_TABLES:
        for key, value in getattr(project_settings, name).items():
            if key in settings[name] and settings[name][key] == value:
                del settings[name][key]


def remove_network_middlewares(settings: BaseSettings) -> None:
    """For `replay`, remove the middlewares that log in, wait, retry or render."""
    for path in project_settings.DOWNLOADER_MIDDLEWARES:
        if path.split(".")[-2] not in ("robots", "redirects", "replay"):
            del settings["DOWNLOADER_MIDDLEWARES"][path]


def build_scrapy_settings(options: CrawlOptions) -> dict[str, Any]:
    """Return the Scrapy settings that follow from `options`."""
    return {
        "USER_AGENT": options.user_agent[0],
        "DOWNLOAD_TIMEOUT": options.timeout,
        "DOWNLOAD_MAXSIZE": options.max_size,
        "DOWNLOAD_VERIFY_CERTIFICATES": options.verify_tls,
        # The throttle sets the limits. Scrapy's own would count the requests that wait in it.
        "CONCURRENT_REQUESTS": 2 * MAX_LEASES,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2 * MAX_LEASES,
        "RESPONSE_MAX_ACTIVE_SIZE": 64_000_000,
        "FEED_EXPORT_ENCODING": "utf-8",
        "FEED_MODE": "append",
    }


def _is_not_feed_warning(record: logging.LogRecord) -> bool:
    """Scrapy's `crawl` command does not know that `FeedExtension` writes the feeds."""
    return not str(record.msg).startswith("The FeedExporter extension is not enabled")


def _is_kept(settings: BaseSettings, path: str, *, is_plain: bool) -> bool:
    class_name = path.rpartition(".")[2]
    return (is_plain and class_name in _KEPT_FOR_PLAIN_SPIDERS) or any(
        settings.getpriority(name) and settings[name]
        for name in _ENABLING_SETTINGS.get(class_name, ())
    )
