"""Selects the crawl that the option `replay` names, and the arguments that it passes on."""

from typing import Any

from crawlers.errors import UsageError
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import get_host, strip_userinfo
from crawlers.storage.crawl_scope import CrawlSpec
from crawlers.storage.history import SINCE_LAST
from crawlers.storage.repository import CrawlRepository
from crawlers.storage.rows import CrawlInfo, StartUrlRow
from crawlers.terminal import get_command_name

_UNINHERITED_NAMES = {"since", "metadata", "max_time", "max_pages", "url"}
_READ_CONCURRENCY = 64
"""The requests in progress, whose records are read with one query."""


def resolve_replay_values(
    repository: CrawlRepository, spec: CrawlSpec, options: CrawlOptions
) -> dict[str, Any]:
    """Return `spec.values` over those of the replayed crawl. Raises UsageError if there is none."""
    if options.since:
        raise UsageError("replay sends no requests, so since cannot apply. Give one of the two.")
    info = _find_source(repository.list_crawls(), spec, options)
    excluded_names = _UNINHERITED_NAMES | (set() if info.spider == spec.spider else {"items"})
    values = {name: value for name, value in info.options.items() if name not in excluded_names}
    values |= spec.values
    has_start = options.url or options.url_file or spec.has_custom_start
    if not has_start or _overrides_default_url(info, spec):
        with repository.open(info.key) as crawl:
            start_urls = [row.url for row in crawl.store.iter_rows(StartUrlRow)]
        values["url"] = [*dict.fromkeys([*info.options.get("url", ()), *start_urls])]
    return values | {"replay": info.key, "concurrency": _READ_CONCURRENCY, "keep_alive": False}


def _overrides_default_url(info: CrawlInfo, spec: CrawlSpec) -> bool:
    """Return whether the `url` of the crawl `info` replaces the one that its spider declares."""
    is_url_given = bool(spec.explicit_names & {"url", "url_file"})
    return info.spider == spec.spider and "url" in info.options and not is_url_given


def _find_source(crawls: list[CrawlInfo], spec: CrawlSpec, options: CrawlOptions) -> CrawlInfo:
    """`last` is the latest live crawl of the site or, without `url`, preferably of the spider."""
    if options.replay != SINCE_LAST:
        candidates = [info for info in crawls if info.key == options.replay]
    else:
        hosts = _list_hosts(options.url)
        candidates = [
            info
            for info in crawls
            if "replay" not in info.options
            and (
                not hosts
                or hosts & _list_hosts(info.options.get("url", ()))
                or _overrides_default_url(info, spec)
            )
        ]
        if not hosts:
            candidates.sort(key=lambda info: info.spider == spec.spider)
    if not candidates:
        raise UsageError(
            f"There is no crawl for replay={options.replay}. "
            f"`{get_command_name()} status` lists them."
        )
    return candidates[-1]


def _list_hosts(urls: tuple[str, ...] | list[str]) -> set[str]:
    return {get_host(strip_userinfo(url)) for url in urls}
