"""Validates the crawls and arguments that a dashboard user may launch."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from crawlers.dashboard.users import Role
from crawlers.errors import CrawlError, UsageError
from crawlers.options import gather_arguments, validate_options
from crawlers.options.model import CREDENTIAL_NAMES
from crawlers.parsing.urls.addresses import is_private_host
from crawlers.parsing.urls.resolve import get_host, strip_userinfo
from crawlers.parsing.urls.scope import split_port
from crawlers.storage.crawl_scope import CREDENTIALS
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.shared_state import SharedState

ALLOWED_ARGUMENTS = frozenset(
    """url follow scope include exclude always first last sitemaps resources external download
    drop_params keep_params ignore_case collapse_ids depth max_pages max_time run_pages run_time
    timeout max_size concurrency delay rate throttle max_delay retries retry_delay robots
    follow_nofollow user_agent verify_tls render wait_for wait initial_wait scroll screenshots
    screenshot_of accessibility main_text crawl since workers keep_alive metadata""".split()  # noqa: SIM905
)
"""The arguments that the start form accepts. None reads a file, runs code or holds a secret."""
_PRIVATE_ADDRESS_ERROR = "Only an admin may crawl private addresses. Sign in as one."


class PermissionDeniedError(CrawlError):
    """The user's role does not permit the request."""


@dataclass
class LaunchSpec:
    """A run to launch: on the Scrapyd node `node`, or on this machine if that is None."""

    spider: str
    arguments: dict[str, str]
    node: str | None


def parse_start_form(form: Mapping[str, Any], role: Role) -> LaunchSpec:
    """Validate `form` for `role`. Its field `more` holds further NAME=VALUE lines."""
    lines = (line.partition("=") for line in str(form.get("more", "")).splitlines() if line.strip())
    arguments = {name.strip(): value.strip() for name, _, value in lines}
    for name, value in form.items():
        if name != "more" and value not in ("", None):
            arguments[name] = format_argument(value)
    spider, node = arguments.pop("spider", "site"), arguments.pop("node", None)
    for name in arguments.keys() - ALLOWED_ARGUMENTS - {"allow_private"}:
        gather_arguments({name.lstrip("_"): ""})  # Raises with a suggestion if it is misspelled.
        raise UsageError(f"The form does not accept {name[:80]}. Put it in a saved job.")
    options = validate_options(arguments)
    if any(strip_userinfo(url) != url for url in options.url):
        raise UsageError("The form does not accept a password in url. Put it in a saved job.")
    if options.workers > (os.cpu_count() or 1) and not node:
        raise UsageError(f"workers={options.workers} is too high. Use at most {os.cpu_count()}.")
    if spider == "site" and not options.url:
        raise UsageError("url is empty. Give a start URL.")
    if role < Role.ADMIN:
        if options.allow_private or any(map(_is_private_url, options.url)):
            raise PermissionDeniedError(_PRIVATE_ADDRESS_ERROR)
        if spider != "site" and options.url:
            raise PermissionDeniedError(f"Only an admin may set url for spider {spider[:80]!r}.")
        arguments["allow_private"] = "false"
    return LaunchSpec(spider, arguments | _build_empty_credentials(spider), node)


def build_resume_spec(crawl: CrawlHandle, role: Role, node: str | None) -> LaunchSpec:
    """Return the run that resumes `crawl`. Raises CrawlError if `role` cannot resume it."""
    info = crawl.store.get_info()
    check_write_permission(crawl, role)
    if info.reason:
        raise UsageError(f"The crawl {crawl.name!r} has ended. Retry its failures or add URLs.")
    if info.spider == "site" and (credential_names := info.scope.get(CREDENTIALS)):
        raise UsageError(
            f"The crawl {crawl.name!r} needs {credential_names[0]}, which is never stored. Resume "
            "it from the command line, or make it a saved job."
        )
    arguments = {"crawl": crawl.name} | ({"allow_private": "false"} if role < Role.ADMIN else {})
    return LaunchSpec(info.spider, arguments | _build_empty_credentials(info.spider), node)


def check_write_permission(crawl: CrawlHandle, role: Role, added_urls: Iterable[str] = ()) -> None:
    """Raise PermissionDeniedError unless `role` may change `crawl` and add `added_urls`.

    An added URL extends the scope to its host, and a private one disables the address check.
    """
    if role < Role.ADMIN:
        if _allows_private_addresses(crawl):
            raise PermissionDeniedError(_PRIVATE_ADDRESS_ERROR)
        start_hosts = set(map(get_host, crawl.load_options().url))
        if new_hosts := set(map(get_host, added_urls)) - start_hosts:
            raise PermissionDeniedError(f"Only an admin may add the host {min(new_hosts)!r}.")


def _build_empty_credentials(spider: str) -> dict[str, str]:
    """Return empty arguments that override the credentials in this machine's environment."""
    return dict.fromkeys((*CREDENTIAL_NAMES, "config"), "") if spider == "site" else {}


def format_argument(value: Any) -> str:
    """Format `value` for `-a NAME=VALUE`."""
    return json.dumps(value, default=str) if isinstance(value, bool | list | dict) else str(value)


def _allows_private_addresses(crawl: CrawlHandle) -> bool:
    options = crawl.load_options()
    if options.allow_private is not None:
        return options.allow_private
    state = SharedState.from_store(crawl.store)
    return state.has_private_start or any(map(_is_private_url, options.url))


def _is_private_url(url: str) -> bool:
    return is_private_host(split_port(get_host(url))[0])
