"""Classifies hosts as public or private."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_IPV4_EMBEDDING_NETWORKS = (
    IPv6Network("64:ff9b::/96"),
    IPv6Network("::/96"),
    IPv6Network("::ffff:0:0/96"),
)


@lru_cache(maxsize=4096)
def is_private_host(host: str) -> bool:
    """Return whether `host` is a non-public IP address or `localhost`. No name is resolved."""
    try:
        address = ip_address(host.strip("[]"))
    except ValueError:
        return is_localhost(host)
    if isinstance(address, IPv6Address):
        if any(address in network for network in _IPV4_EMBEDDING_NETWORKS):
            address = IPv4Address(int(address) & 0xFFFF_FFFF)
        elif address.is_site_local:
            return True
        else:
            address = address.sixtofour or address
    return not address.is_global or address.is_multicast


def is_localhost(host: str) -> bool:
    """Return whether `host` is `localhost` or one of its subdomains."""
    return host.rstrip(".").rpartition(".")[2] == "localhost"
