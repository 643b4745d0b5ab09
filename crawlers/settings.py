"""Scrapy settings for the project. The add-on copies the component tables into other projects.

A component that a crawl does not need raises NotConfigured, and costs nothing per request.
"""

import sys

BOT_NAME = "crawlers"
SPIDER_MODULES = ["crawlers.spiders"]
NEWSPIDER_MODULE = "crawlers.spiders"
COMMANDS_MODULE = "crawlers.commands"
ADDONS = {"crawlers.addon.Addon": 0}

# A URL passes these components in the order of this file.

SCHEDULER = "crawlers.scheduler.FrontierScheduler"

DOWNLOADER_MIDDLEWARES = {
    "crawlers.middlewares.proxies.ProxyInheritanceMiddleware": 30,
    "crawlers.middlewares.addresses.PrivateAddressMiddleware": 40,
    "crawlers.middlewares.robots.RobotsMiddleware": 100,
    "crawlers.middlewares.duplicates.DuplicateMiddleware": 110,
    "crawlers.middlewares.user_agents.UserAgentMiddleware": 500,
    "crawlers.middlewares.login.LoginMiddleware": 510,
    "crawlers.middlewares.unsafe_actions.UnsafeActionMiddleware": 512,
    "crawlers.middlewares.secret_injection.SecretInjectionMiddleware": 515,
    "crawlers.middlewares.render.RenderMiddleware": 520,
    "crawlers.middlewares.playwright.PlaywrightMiddleware": 525,
    "crawlers.middlewares.recrawl.RecrawlMiddleware": 530,
    "crawlers.middlewares.retry.RetryMiddleware": 550,
    "crawlers.middlewares.redirects.SubrequestRedirectMiddleware": 600,
    "crawlers.middlewares.dry_run_login.DryRunLoginMiddleware": 610,
    "crawlers.middlewares.cookies.CookiesMiddleware": 700,
    "crawlers.middlewares.credentials.CredentialsMiddleware": 710,
    "crawlers.middlewares.http_cache.HttpCacheMiddleware": 900,
    "crawlers.middlewares.throttle.ThrottleMiddleware": 950,
    "crawlers.middlewares.replay.ReplayMiddleware": 10_000,
}

DOWNLOAD_HANDLERS = {
    "http": "crawlers.handlers.HttpDownloadHandler",
    "https": "crawlers.handlers.HttpDownloadHandler",
    **dict.fromkeys(("data", "file", "ftp", "ftps", "s3")),
}

SPIDER_MIDDLEWARES = {
    "crawlers.middlewares.extraction.ExtractionMiddleware": 950,
    "crawlers.middlewares.callbacks.CallbackMiddleware": 960,
}

ITEM_PIPELINES = {"crawlers.pipelines.storage.StoragePipeline": 10_000}

EXTENSIONS = {
    "crawlers.extensions.commit.CommitExtension": 10,
    "crawlers.extensions.worker_shutdown.WorkerShutdownExtension": 20,
    "crawlers.extensions.feeds.FeedExtension": 30,
    "crawlers.extensions.progress.ProgressExtension": 100,
    # It closes the store, so it comes last.
    "crawlers.extensions.run.RunExtension": 200,
}

FEED_EXPORTERS = {
    "csv": "crawlers.storage.export.csv.CsvExporter",
    "xml": "crawlers.storage.export.xml_feed.XmlExporter",
}

TWISTED_REACTOR_ENABLED = False
ASYNCIO_EVENT_LOOP = None if sys.platform == "win32" else "uvloop.Loop"

LOG_LEVEL = "WARNING"
LOG_VERSIONS: list[str] = []
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
