"""Decides which URLs are within the scope of a crawl."""

from functools import cache, lru_cache
from typing import TYPE_CHECKING

from crawlers.parsing.urls.resolve import get_directory, get_host

if TYPE_CHECKING:
    from tldextract import TLDExtract


@cache
def _load_suffix_extractor() -> TLDExtract:
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@lru_cache(maxsize=4096)
def get_registered_domain(hostname: str) -> str:
    """Return the registrable domain of `hostname`, or "" for a public suffix such as `co.uk`."""
    parts = _load_suffix_extractor()(hostname)
    if parts.suffix:
        return parts.top_domain_under_public_suffix
    return hostname if parts.ipv4 or parts.ipv6 else ".".join(hostname.split(".")[-2:])


def split_port(host: str) -> tuple[str, str]:
    """Split `host` into its name and its port. The port keeps its colon, or is empty."""
    name, colon, port = host.rpartition(":")
    return (name, colon + port) if colon and port.isdigit() else (host, "")


class CrawlScope:
    """A set of roots, each a site name followed by a directory.

    `mode` is the `scope` option. The directory is `/` unless `mode` is `path`.
    """

    def __init__(self, mode: str, ignore_case: bool = False) -> None:
        self._mode = mode
        self._ignore_case = ignore_case
        self._directories: dict[str, set[str]] = {}

    def get_site(self, url: str) -> str:
        """Return the site name of `url`, which ignores the scheme and a leading `www.`."""
        name, port = split_port(get_host(url))
        name = name.rstrip(".")
        if self._mode == "domain":
            return (get_registered_domain(name) or name) + port
        return name.removeprefix("www.") + port

    def get_root(self, url: str) -> str:
        """Return the root that the start URL `url` adds to the scope."""
        directory = self._get_path(get_directory(url)) if self._mode == "path" else "/"
        return self.get_site(url) + directory

    def add_root(self, root: str) -> None:
        site, slash, directory = root.partition("/")
        self._directories.setdefault(site, set()).add(slash + directory)

    def remove_root(self, root: str) -> None:
        site, slash, directory = root.partition("/")
        self._directories.get(site, set()).discard(slash + directory)

    def has_site(self, url: str) -> bool:
        """Return whether the site of `url` is in scope."""
        return self._mode == "all" or self.get_site(url) in self._directories

    def has_path(self, url: str) -> bool:
        """Return whether `url` is under the directory of a root. `has_site(url)` must be true."""
        if self._mode != "path":
            return True
        path = self._get_path(url).partition("?")[0] + "/"
        return path.startswith(tuple(self._directories[self.get_site(url)]))

    def _get_path(self, url: str) -> str:
        path = url[url.index("/", 8) :]
        return path.lower() if self._ignore_case else path
