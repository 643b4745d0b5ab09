"""Resolves host names, and filters the very addresses that are then connected to."""

import socket
from collections.abc import Callable

import aiohttp
from aiohttp.abc import ResolveResult

from crawlers.options import CrawlOptions
from crawlers.parsing.urls.addresses import is_localhost, is_private_host
from crawlers.storage.shared_state import SharedState


class PrivateAddressError(OSError):
    """The host resolves only to private addresses, which are not allowed."""


class PublicAddressResolver(aiohttp.ThreadedResolver):
    """Drops the private addresses of each host for which `may_be_private` returns false."""

    def __init__(self, may_be_private: Callable[[str], bool]) -> None:
        super().__init__()
        self._may_be_private = may_be_private

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        # As in browsers, every name under localhost is this machine.
        results = await super().resolve("localhost" if is_localhost(host) else host, port, family)
        allowed_results = [
            result | {"hostname": host}
            for result in results
            if self._may_be_private(host) or not is_private_host(result["host"])
        ]
        if results and not allowed_results:
            raise PrivateAddressError(f"{host} is {results[0]['host']}")
        return allowed_results


def allows_private_addresses(options: CrawlOptions, state: SharedState) -> bool:
    """Return `allow_private`, which defaults to whether a start URL has a private address."""
    return state.has_private_start if options.allow_private is None else options.allow_private


async def resolves_to_private(host: str) -> bool:
    """Return whether `host` has addresses, all of which are private."""
    try:
        await PublicAddressResolver(lambda _: False).resolve(host, family=socket.AF_UNSPEC)
    except (OSError, UnicodeError) as error:
        return isinstance(error, PrivateAddressError)
    return False
