"""Adapts scrapy-playwright's context arguments to a browser that has no network of its own."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from crawlers.errors import UsageError
from crawlers.options import CrawlOptions

_REPLACEMENTS = {
    "http_credentials": "Pass auth=USER:PASSWORD, or set an Authorization header.",
    "client_certificates": "Pass a proxy that presents the certificate.",
}


def check_context_arguments(name: str, arguments: Mapping[str, Any], options: CrawlOptions) -> None:
    """Raise UsageError for an argument that only the browser's network stack could apply."""
    replacements = dict(_REPLACEMENTS)
    if options.verify_tls:
        replacements["ignore_https_errors"] = "Pass verify_tls=false."
    for key, replacement in replacements.items():
        if arguments.get(key):
            raise UsageError(
                f"{key} in the Playwright context {name!r} cannot apply. {replacement}"
            )


def build_proxy_meta(proxy: Mapping[str, str] | None, url: str) -> dict[str, str | None]:
    """Return the meta that sends a request for `url` as Playwright's `proxy` argument would."""
    if not proxy:
        return {}
    bypassed_hosts = (proxy.get("bypass") or "").replace("*.", ".")
    if proxy_bypass_environment(urlsplit(url).netloc, {"no": bypassed_hosts}):
        return {"proxy": None}
    scheme, _, address = proxy["server"].rpartition("://")
    if username := proxy.get("username"):
        address = f"{quote(username, '')}:{quote(proxy.get('password') or '', '')}@{address}"
    return {"proxy": f"{scheme or 'http'}://{address}"}
