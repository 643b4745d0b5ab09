"""Which hosts count as private."""

import asyncio

import pytest

from crawlers.downloader.resolver import PrivateAddressError, PublicAddressResolver
from crawlers.parsing.urls.addresses import is_private_host
from crawlers.parsing.urls.resolve import get_host, resolve_url


@pytest.mark.parametrize(
    "host",
    "127.0.0.1 2130706433 0x7f.1 0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 "  # noqa: SIM905
    "224.0.0.1 [::1] [::] [fe80::1] [fd00::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:a00:1::] "
    "localhost a.LOCALHOST.".split(),
)
def test_private_addresses(host):
    assert is_private_host(get_host(resolve_url("http://a.test/", f"//{host}/")))


@pytest.mark.parametrize(
    "host", ["8.8.8.8", "[2606:4700::1]", "[::ffff:808:808]", "localhost.test"]
)
def test_public_addresses(host):
    assert not is_private_host(host)


def test_a_name_that_resolves_to_a_private_address_is_rejected():
    async def resolve_localhost(is_allowed):
        return await PublicAddressResolver(lambda host: is_allowed).resolve("localhost")

    assert asyncio.run(resolve_localhost(True))[0]["host"] == "127.0.0.1"
    with pytest.raises(PrivateAddressError):
        asyncio.run(resolve_localhost(False))
