"""The Scrapy add-on. It opens the crawl, and builds the objects that the components share."""

import os
import socket
from dataclasses import replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import BaseSettings

from crawlers.auth.authenticator import Authenticator
from crawlers.auth.browser_login import BrowserLogin
from crawlers.auth.cookies import CookieStore
from crawlers.auth.credential_validator import CredentialValidator
from crawlers.auth.expiry import ExpiryProbe
from crawlers.auth.form_login import FormLogin
from crawlers.auth.log_redaction import redact_logs
from crawlers.auth.login_detector import LoginDetector
from crawlers.auth.secret_store import SecretStore
from crawlers.auth.start_urls import StartUrlRedactor
from crawlers.callbacks.pushed_urls import PushConfig, PushedUrlReader, build_default_config
from crawlers.callbacks.request_serializer import RequestSerializer
from crawlers.callbacks.runner import CallbackRunner
from crawlers.callbacks.stored_starts import iter_stored_starts
from crawlers.compat import built_ins, components, redis_adapter, settings_check
from crawlers.downloader.browser.actions import PageAction
from crawlers.downloader.browser.renderer import build_renderer
from crawlers.downloader.record_builder import RecordBuilder
from crawlers.downloader.redirect_policy import RedirectPolicy
from crawlers.downloader.subrequests import SubrequestClient
from crawlers.frontier.batch_writer import BatchWriter
from crawlers.frontier.discovery import SeenCache
from crawlers.frontier.duplicates import DuplicateDetector
from crawlers.frontier.entries import build_entry_factory
from crawlers.frontier.frontier import Frontier
from crawlers.frontier.links import LinkFollower
from crawlers.frontier.request_identity import RequestIdentity
from crawlers.frontier.results import ResultCollector
from crawlers.frontier.run_controller import RunController
from crawlers.frontier.sitemaps import SitemapEnqueuer
from crawlers.frontier.spider_requests import RequestEnqueuer
from crawlers.frontier.synchronizer import QueueSynchronizer
from crawlers.invocation import Invocation, WorkerCommand, WorkerConfig, split_run_pages
from crawlers.options.model import TUNING
from crawlers.parsing.robots import get_agent_tokens
from crawlers.spider_config import build_crawl_spec, build_hooks, load_page_actions
from crawlers.spiders.site import SiteSpider
from crawlers.storage.crawl_scope import CrawlSpec
from crawlers.storage.crawl_selection import OpenedCrawl, open_for_run, open_for_worker
from crawlers.storage.export.feed_paths import check_feed_path
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.rows import RunRow


class Addon:
    """A component's `from_crawler` takes what it needs from `get_addon(crawler)`."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: BaseSettings) -> None:
        """Raises UsageError if an argument is invalid, and CrawlError if the store is."""
        spider = self._crawler.spider
        self.invocation = invocation = Invocation.from_crawler(self._crawler)
        # Scrapy's own `shell` has no spider yet, and `scrapy check` makes its own callbacks.
        if spider is None or invocation.command == "check":
            components.remove_components(settings)
            return
        redis_adapter.adapt_settings(settings, is_dry_run=invocation.is_dry_run)
        push_config = redis_adapter.adapt_spider(spider, settings)
        is_plain = not isinstance(spider, SiteSpider)
        settings_check.check_settings(settings)
        disabled_built_ins = built_ins.apply_disabled_built_ins(settings)
        defaults = settings_check.get_argument_defaults(settings)
        if push_config and push_config.idle_timeout is None:
            defaults["keep_alive"] = True
        if built_ins.ROBOTS_MIDDLEWARE in disabled_built_ins:
            defaults["robots"] = False
        spec = build_crawl_spec(spider, invocation.spider_arguments, defaults)
        actions = load_page_actions(spider, spec)
        self.hooks = invocation.merge_hooks(build_hooks(spider, has_actions=bool(actions)))
        if built_ins.OFFSITE_MIDDLEWARE in disabled_built_ins:
            self.hooks = replace(self.hooks, is_allowed_domain=None)
        if settings.getpriority("URLLENGTH_LIMIT") and (size := settings.getint("URLLENGTH_LIMIT")):
            self.hooks = replace(self.hooks, max_url_length=min(size, self.hooks.max_url_length))
        components.install_components(settings, is_plain=is_plain)
        if settings["LOG_FILE"] and settings["LOG_LEVEL"] == "WARNING":
            # The project's level keeps a terminal quiet. A log file, as under Scrapyd, gets more.
            settings.set("LOG_LEVEL", "INFO", "project")
        self.worker_config = None if invocation.is_dry_run else WorkerConfig.from_environment()
        self.worker_command = WorkerCommand.from_current_process()
        if str(spec.values.get("workers", 1)) != "1":
            self.worker_command = invocation.build_worker_command()

        self._set_crawl(self._open_crawl(settings, spec))
        if self.options.replay:
            components.remove_network_middlewares(settings)
            if push_config:
                # The pushed URLs that wait in Redis belong to a live crawl.
                source = self.repository, self.options.replay
                push_config, vars(spider)["start"] = (
                    None,
                    partial(iter_stored_starts, *source, spider),
                )
        if self.options.items:
            # `crawl=NAME` and `since=NAME` take `items` from the store, so `spec` may lack it.
            self.hooks = replace(self.hooks, has_callbacks=True)
        self.request_identity = RequestIdentity(self._crawler, self.options, is_plain=is_plain)
        self._build_frontier()
        self._build_downloader(settings, actions)
        self._build_callbacks(spider)
        self._build_start_sources(settings, push_config)
        self._build_auth(spider.login_url if isinstance(spider, SiteSpider) else None)
        self.run.has_start_requests = self.run.is_awaiting_start = spec.has_custom_start
        self.renders_on_demand = is_plain and "render" not in spec.values | self.crawl_info.options
        """Only requests with `playwright` in their `meta` are rendered."""
        if isinstance(spider, SiteSpider):
            spider.options, spider.link_follower = self.options, self.link_follower
        if invocation.start:
            vars(spider)["start"] = invocation.start
        invocation.crawl_name, invocation.run = self.crawl.name, self.run
        settings_check.apply_arguments(settings, self.options)
        settings.setdict(components.build_scrapy_settings(self.options), "addon")

    def _open_crawl(self, settings: BaseSettings, spec: CrawlSpec) -> OpenedCrawl:
        if self.invocation.is_dry_run:
            self._temporary_directory = TemporaryDirectory()
            settings.set("CRAWL_PROGRESS", False, "cmdline")
            if self.invocation.writes_feeds:
                settings["EXTENSIONS"][components.SCRAPY_FEED_EXPORTER] = 0
            overrides = {"workers": 1, "notify": (), "since": None}
            spec.values = {"allow_private": True} | spec.values | overrides
            default_urls = spec.start_urls or self.invocation.default_url or ()
            spec.values["url"] = spec.values.get("url") or default_urls
            spec.has_custom_start = True
            local = {"CRAWLS_DIR": self._temporary_directory.name, "MONGO_URI": "", "REDIS_URL": ""}
            return open_for_run(CrawlRepository(BaseSettings(local)), spec, StartUrlRedactor)
        if config := self.worker_config:
            spec.values |= {"workers": 1, "run_pages": config.run_pages, "notify": ()}
            settings.set("CRAWL_PROGRESS", False, "cmdline")
            repository = CrawlRepository(settings)
            return open_for_worker(repository, config.crawl_name, spec, StartUrlRedactor)
        for uri in settings.getdict("FEEDS"):
            check_feed_path(str(uri))
        return open_for_run(CrawlRepository(settings), spec, StartUrlRedactor)

    def _set_crawl(self, opened: OpenedCrawl) -> None:
        self.repository, self.crawl, self.options = opened.repository, opened.crawl, opened.options
        self.is_new_crawl = opened.is_new
        self.crawl_info = self.crawl.store.get_info()
        """As of the start of the run. It has a `reason` if the crawl had already ended."""
        self.files_directory = self.repository.paths.get_files_directory(self.crawl.name)
        self.credentials, self.redactor = opened.credentials, opened.credentials.redactor
        redact_logs(self.redactor)
        worker_id, tuning = self.crawl.queue.worker_id, self.options.dump_values(TUNING)
        self.run_row = RunRow(worker_id, socket.gethostname(), os.getpid(), tuning)

    def _build_frontier(self) -> None:
        options, hooks, crawl, redactor = self.options, self.hooks, self.crawl, self.redactor
        self.entry_factory = entry_factory = build_entry_factory(options, hooks)
        self.state, self.url_filter = entry_factory.state, entry_factory.url_filter
        self.seen_cache = seen_cache = SeenCache(self.state)
        self.link_follower = LinkFollower(entry_factory, seen_cache)
        self.sitemap_enqueuer = SitemapEnqueuer(options, entry_factory)
        self.request_enqueuer = RequestEnqueuer(
            options, entry_factory, seen_cache, self.request_identity
        )
        slots = self._crawler.settings.getdict("DOWNLOAD_SLOTS").values()
        # The throttle applies each slot's limit, and the frontier must start enough for them all.
        concurrency = options.concurrency + sum(slot.get("concurrency", 0) for slot in slots)
        self.frontier = Frontier(
            options.model_copy(update={"concurrency": concurrency}), crawl.queue
        )
        own_options = options.model_copy(update={"run_pages": split_run_pages(options)[0]})
        self.run = RunController(own_options, hooks, self.state, self.frontier, redactor.redact)
        self.synchronizer = QueueSynchronizer(crawl.store, crawl.queue, options, hooks, redactor)
        self.batch_writer = BatchWriter(
            self.synchronizer, self.frontier, self.run, entry_factory, seen_cache
        )
        self.duplicate_detector = DuplicateDetector(entry_factory)
        self.result_collector = ResultCollector(
            hooks,
            self.state,
            self.frontier,
            self.batch_writer,
            self.run,
            self.sitemap_enqueuer,
            self.request_enqueuer,
            self.duplicate_detector,
            redactor.redact,
        )

    def _build_downloader(self, settings: BaseSettings, actions: list[PageAction]) -> None:
        options = self.options
        self.client = SubrequestClient(self._crawler)
        self.agent_tokens = get_agent_tokens(options.user_agent)
        self.record_builder = RecordBuilder(
            self.agent_tokens, self.redactor, RedirectPolicy(settings)
        )
        self.cookies = CookieStore(self.credentials)
        self.renderer = build_renderer(
            settings=settings,
            options=options,
            actions=actions,
            client=self.client,
            entry_factory=self.entry_factory,
            batch_writer=self.batch_writer,
            credentials=self.credentials,
            cookies=self.cookies,
            files_directory=self.files_directory,
        )
        self._crawler.signals.connect(self.renderer.close, signals.spider_closed)

    def _build_callbacks(self, spider: Spider) -> None:
        self.secret_store = SecretStore(self.redactor)
        self.request_serializer = RequestSerializer(
            spider, self.options, self.state, self.secret_store, self.redactor
        )
        self.callback_runner = CallbackRunner(spider, self.client, self.request_serializer)

    def _build_start_sources(self, settings: BaseSettings, config: PushConfig | None) -> None:
        self.run.is_persistent = settings.getbool("SCHEDULER_PERSIST") and not self.options.replay
        if self.run.is_persistent and not (self.is_new_crawl or self.worker_config):
            self.request_enqueuer.start_token = self.run_row.key
        self.crawl.queue.reads_pushed_head = config is not None
        if self.options.keep_alive:
            config = config or build_default_config(settings.get("REDIS_ENCODING", "utf-8"))
            config = replace(config, idle_timeout=None)
        self.pushed_url_reader: PushedUrlReader | None = None
        if config:
            self.pushed_url_reader = PushedUrlReader(
                config,
                self.entry_factory,
                self.request_serializer,
                self.request_enqueuer,
                self.batch_writer,
                ends_crawl=not self.run.is_persistent,
            )

    def _build_auth(self, login_url: str | None) -> None:
        options, client, state, redactor = self.options, self.client, self.state, self.redactor
        url_filter, run, batch_writer = self.url_filter, self.run, self.batch_writer
        detector = LoginDetector(client, url_filter)
        probe = ExpiryProbe(client, detector, state, url_filter, redactor)
        self.credential_validator = CredentialValidator(
            options, self.credentials, probe, run, self.frontier, batch_writer
        )
        self.form_login = self.callback_runner.form_login = FormLogin(
            self.callback_runner, client, state, url_filter, redactor, options.url, login_url
        )
        password_login = None
        if options.form_auth:
            from crawlers.auth.password_login import PasswordLogin

            password_login = PasswordLogin(options, self.credentials, client, self.renderer)
        self.authenticator = Authenticator(
            options,
            run,
            batch_writer,
            url_filter,
            detector,
            probe,
            self.credential_validator,
            self.form_login,
            BrowserLogin(self.renderer, client, state, redactor, options.url),
            password_login,
        )


def get_addon(crawler: Crawler) -> Addon:
    """Return the add-on of `crawler`. Only a component's `from_crawler` may call this."""
    addon = crawler.get_addon(Addon)
    if addon is None:
        raise NotConfigured('The setting ADDONS lacks "crawlers.addon.Addon".')
    return addon
