"""Chooses the crawl that a command means: a new one, or an unfinished one to resume."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import batched, count
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from crawlers.errors import UsageError
from crawlers.options import CrawlOptions, validate_options
from crawlers.options.files import read_urls
from crawlers.options.login import read_login
from crawlers.options.model import SCOPE, TUNING, get_option_names
from crawlers.parsing.urls.ranges import is_url_range
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.crawl_scope import (
    CREDENTIALS,
    CREDENTIALS_FOR,
    CrawlSpec,
    build_scope,
    check_resumable,
)
from crawlers.storage.history import SINCE_LAST, find_previous_crawl
from crawlers.storage.local_state import LocalState
from crawlers.storage.replay_source import resolve_replay_values
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import CrawlInfo, StartUrlRow
from crawlers.storage.store import CrawlStore
from crawlers.terminal import get_command_name

if TYPE_CHECKING:
    from crawlers.auth.credentials import SiteCredentials
    from crawlers.auth.start_urls import StartUrlRedactor

_START_ARGUMENTS = {"url", "url_file"}


@dataclass
class OpenedCrawl:
    repository: CrawlRepository
    crawl: CrawlHandle
    options: CrawlOptions
    """Its start URLs have placeholders in place of secrets."""
    is_new: bool
    credentials: SiteCredentials


def open_for_run(
    repository: CrawlRepository, spec: CrawlSpec, redactor_class: type[StartUrlRedactor]
) -> OpenedCrawl:
    """Create or resume a crawl. Raises UsageError, with nothing changed, for a bad argument."""
    values = spec.values
    options = validate_options(values)
    given_urls = options.url
    if options.replay:
        values = resolve_replay_values(repository, spec, options)
        options = validate_options(values)
    elif options.since and options.since != SINCE_LAST and not values.keys() & _START_ARGUMENTS:
        values = _inherit_values(repository, options.since, spec)
        options = validate_options(values)
    read_login(options.login)
    can_start = bool(options.url or options.url_file or spec.has_custom_start)
    if not (can_start or options.crawl or options.keep_alive):
        raise UsageError("There is no start URL. Give one with -a url=https://example.com.")
    file_urls = read_urls(options.url_file, options.url) if options.url_file else []
    with repository.lock():
        crawls = {info.key: info for info in repository.list_crawls(options.crawl)}
        info = crawls.get(options.crawl or "")
        is_by_name = not (spec.explicit_names & _START_ARGUMENTS if info else can_start)
        if is_by_name and info:
            values = _get_overriding_values(info, spec)
            options, file_urls = validate_options(info.options | values), []
        elif is_by_name and not options.keep_alive:
            raise UsageError(f"There is no crawl {options.crawl!r}. Give url to start it.")
        scope = build_scope(options, file_urls, spec)
        sites = (info.scope if info else scope).get(CREDENTIALS_FOR, ())
        redactor = redactor_class(options, sites, given_urls)
        options, file_urls = redactor.redact_options(options), redactor.redact_urls(file_urls)
        # Version 0.1 stored start URLs with their secrets.
        for compared in (scope, *(stored.scope for stored in crawls.values())):
            if "url" in compared:
                compared["url"] = redactor.redact_urls(compared["url"])
        has_scope_values = not is_by_name or values.keys() & get_option_names(SCOPE)
        if info and (info.reason is None or has_scope_values):
            check_resumable(info, spec.spider, options, scope, is_by_name)
        elif not options.crawl and not options.fresh:
            info = _find_unfinished_crawl([*crawls.values()], spec.spider, scope)
        if not (options.replay or (info and info.reason)):
            redactor.check_secrets_available(options.url)
        is_new = info is None
        info = info or _build_crawl_info(spec, options, scope, file_urls, crawls)
        crawl = repository.create(info)
    _check_proxy(crawl.store, info, options, is_given="proxy" in values)
    if scope == info.scope:
        single_urls = [url for url in options.url if not is_url_range(url)]
        _store_start_urls(crawl.store, single_urls + file_urls)
    return OpenedCrawl(repository, crawl, options, is_new, redactor.credentials)


def open_for_worker(
    repository: CrawlRepository, name: str, spec: CrawlSpec, redactor_class: type[StartUrlRedactor]
) -> OpenedCrawl:
    """Open the crawl `name`, which the main process of `workers=N` has chosen."""
    crawl = repository.open(name)
    info = crawl.store.get_info()
    options = validate_options(info.options | _get_overriding_values(info, spec))
    given_urls = validate_options({"url": spec.values.get("url") or ()}).url
    redactor = redactor_class(options, info.scope.get(CREDENTIALS_FOR, ()), given_urls)
    options = redactor.redact_options(options)
    return OpenedCrawl(repository, crawl, options, False, redactor.credentials)


def generate_crawl_name(urls: list[str], spider: str, used_names: Collection[str]) -> str:
    """Return an unused name made of the first URL's host, or else `spider`, and the time."""
    host = urlsplit(strip_userinfo(urls[0])).netloc if urls else spider
    site = re.sub(r"[^\w.]+", "-", host).strip("-.")[:70] or "site"
    stem = f"{site}-{datetime.now():%Y%m%d-%H%M%S}"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in used_names)


def _find_unfinished_crawl(
    crawls: list[CrawlInfo], spider: str, scope: dict[str, Any]
) -> CrawlInfo | None:
    unfinished = (info for info in reversed(crawls) if info.reason is None)
    return next((info for info in unfinished if (info.spider, info.scope) == (spider, scope)), None)


def _build_crawl_info(
    spec: CrawlSpec,
    options: CrawlOptions,
    scope: dict[str, Any],
    file_urls: list[str],
    crawls: dict[str, CrawlInfo],
) -> CrawlInfo:
    if options.credentials and not scope[CREDENTIALS_FOR]:
        raise UsageError(f"Give url too, to say which site gets {options.credentials[0]}.")
    urls = [*options.url, *file_urls[:1], *spec.start_urls[:1]]
    name = options.crawl or generate_crawl_name(urls, spec.spider, crawls)
    info = CrawlInfo(name, spec.spider, options.dump_values(SCOPE, TUNING), scope)
    # The stored options name the earlier crawl, while the scope keeps `since=last`.
    since = info.options.pop("since", None)
    if since == SINCE_LAST:
        previous = find_previous_crawl(info, crawls.values())
        since = previous and previous.key
    elif since and since not in crawls:
        command = get_command_name()
        raise UsageError(f"There is no crawl {since!r} for since. `{command} status` lists them.")
    info.options |= {"since": since} if since else {}
    return info


def _check_proxy(
    store: CrawlStore, info: CrawlInfo, options: CrawlOptions, *, is_given: bool
) -> None:
    if is_given:
        LocalState(store).set_uses_proxy(bool(options.proxy))
    elif info.reason is None and LocalState(store).uses_proxy():
        raise UsageError(
            f"The crawl {info.key!r} uses a proxy, which is never stored. Give it again, "
            "or go without it: -a proxy=none."
        )


def _store_start_urls(store: CrawlStore, urls: list[str]) -> None:
    if not LocalState(store).has_start_urls():
        for chunk in batched(map(strip_userinfo, urls), 2000, strict=False):
            store.write(rows=[StartUrlRow(url, url) for url in chunk])
        LocalState(store).mark_start_urls_stored()


def _inherit_values(repository: CrawlRepository, name: str, spec: CrawlSpec) -> dict[str, Any]:
    """With `since=NAME` and no start URL, the arguments are those of that crawl."""
    with repository.open(name) as previous:
        info = previous.store.get_info()
    if missing_names := set(info.scope.get(CREDENTIALS, ())) - spec.values.keys():
        raise UsageError(
            f"The crawl {name!r} had {min(missing_names)}, which is never stored. Give it again."
        )
    if "url_file" in info.scope:
        raise UsageError(f"The crawl {name!r} started from a url_file. Give it again.")
    return info.options | {"metadata": None} | _get_overriding_values(info, spec) | {"since": name}


def _get_overriding_values(info: CrawlInfo, spec: CrawlSpec) -> dict[str, Any]:
    """Stored values take precedence over the spider's defaults, but not over explicit values."""
    stored_names = get_option_names(SCOPE) | {"url_file", "exclude_file", *info.options}
    fixed_names = stored_names - spec.explicit_names
    if spec.values.get("replay") == SINCE_LAST and "replay" in info.options:
        # The stored value names the crawl that `last` meant.
        fixed_names.add("replay")
    return {name: value for name, value in spec.values.items() if name not in fixed_names}
