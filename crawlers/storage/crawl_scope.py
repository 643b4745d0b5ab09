"""The stored scope of a crawl: the values on which two commands must agree to share it."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from crawlers.errors import UsageError
from crawlers.options import CrawlOptions
from crawlers.options.model import SCOPE
from crawlers.parsing.secret_detection import is_secret_name
from crawlers.parsing.urls.resolve import get_origin, parse_user_url, strip_userinfo
from crawlers.storage.rows import CrawlInfo

CREDENTIALS, CREDENTIALS_FOR = "credentials", "credentials_for"
"""Scope keys: the names of the crawl's credentials, and the sites that receive them."""
_SPIDER_ARGUMENT_PREFIX = "own "


@dataclass
class CrawlSpec:
    """The crawl that a command requests."""

    spider: str
    values: dict[str, Any]
    explicit_names: set[str]
    """The names of the `values` that were passed to this run, and are not the spider's defaults."""
    spider_arguments: dict[str, Any]
    has_custom_start: bool
    start_urls: Sequence[str]
    """Those of a spider that has a custom `start`."""


def build_scope(options: CrawlOptions, file_urls: list[str], spec: CrawlSpec) -> dict[str, Any]:
    scope = options.dump_values(SCOPE)
    if file_urls:
        digest = sha256("\n".join(map(strip_userinfo, file_urls)).encode()).hexdigest()[:16]
        scope["url_file"] = f"{len(file_urls)} URLs, {digest}"
    # A value may be secret, so only a short digest is stored. A known secret may change.
    for name, value in spec.spider_arguments.items():
        if not is_secret_name(name):
            scope[_SPIDER_ARGUMENT_PREFIX + name] = sha256(repr(value).encode()).hexdigest()[:6]
    if options.credentials:
        start_urls = options.url or file_urls or map(parse_user_url, spec.start_urls)
        sites = {get_origin(strip_userinfo(url)) + "/" for url in start_urls}
        scope |= {CREDENTIALS: options.credentials, CREDENTIALS_FOR: sorted(sites)}
    return scope


def check_resumable(
    info: CrawlInfo, spider: str, options: CrawlOptions, scope: dict[str, Any], is_by_name: bool
) -> None:
    """Raise UsageError unless a command with these values may resume the crawl `info`."""
    failure, alternative = f"Cannot resume crawl {info.key!r}", "a new -a crawl=NAME"
    if options.fresh:
        raise UsageError(
            f"The crawl {info.key!r} exists, and is never overwritten. With fresh=true, pass "
            f"{alternative}."
        )
    if info.spider != spider:
        raise UsageError(
            f"{failure}: it belongs to the spider {info.spider!r}, not {spider!r}. Run that "
            f"spider, or pass {alternative}."
        )
    if missing_names := set(info.scope.get(CREDENTIALS, ())) - set(options.credentials):
        name = min(missing_names)
        raise UsageError(
            f"{failure}: it was started with {name}, which is never stored. "
            f"Give it again, as -a {name}=... or in CRAWLERS_{name.upper()}."
        )
    unknown_names = {"url_file", "since", CREDENTIALS_FOR} if is_by_name else set()
    for name in sorted({*info.scope, *scope} - unknown_names):
        if info.scope.get(name) == scope.get(name):
            continue
        if name.startswith(_SPIDER_ARGUMENT_PREFIX):
            raise UsageError(
                f"{failure}: spider argument {name.removeprefix(_SPIDER_ARGUMENT_PREFIX)!r} "
                f"differs from the stored value. Pass the original value, or {alternative}."
            )
        stored, given = (f"{values.get(name, 'unset')}"[:100] for values in (info.scope, scope))
        raise UsageError(
            f"{failure}: it has {name} {stored}, not {given}. Pass the original value, only "
            f"-a crawl={info.key}, or {alternative}."
        )
