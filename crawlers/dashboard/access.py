"""Checks the Host header, the origin and the credentials of every request."""

import asyncio
from base64 import b64decode
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web

from crawlers.dashboard.users import Role, UserStore

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_ip_address(host) and ip_address(host).is_loopback)


class AccessControl:
    """Authenticates the requests to a server on `bind_host`, also known as `allowed_hosts`."""

    def __init__(self, users: UserStore, bind_host: str, allowed_hosts: Collection[str]) -> None:
        self._users, self._is_local = users, is_loopback(bind_host) and not allowed_hosts
        self._allowed_hosts = {"localhost", bind_host.lower(), *map(str.lower, allowed_hosts)}
        # A separate pool keeps password guessing from exhausting the threads that serve pages.
        self._hash_executor = ThreadPoolExecutor(2, "passwords")

    async def authenticate_request(self, request: web.Request) -> Role:
        """Return the role of the user who sent `request`, or raise HTTP 401 or 403."""
        self._check_host(request)
        if request.method not in ("GET", "HEAD"):
            _check_origin(request)
        if self._is_local and not self._users.exists():
            return Role.ADMIN
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        try:
            username, _, password = b64decode(credentials).decode().partition(":")
        except ValueError:
            username = password = ""
        if scheme.lower() == "basic" and username:
            loop, verify = asyncio.get_running_loop(), self._users.verify_password
            if role := await loop.run_in_executor(self._hash_executor, verify, username, password):
                return role
        challenge = {"WWW-Authenticate": 'Basic realm="crawlers", charset="UTF-8"'}
        raise web.HTTPUnauthorized(text="Sign in with HTTP Basic credentials.", headers=challenge)

    def _check_host(self, request: web.Request) -> None:
        """Prevent DNS rebinding, which needs a host name and cannot use an IP address."""
        try:
            host = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
        except ValueError:
            host = ""
        is_safe_address = is_loopback(host) if self._is_local else _is_ip_address(host)
        if not is_safe_address and host not in self._allowed_hosts:
            raise web.HTTPForbidden(text=f"Host {host[:80]!r} is not allowed. See --allow-host.")


def _check_origin(request: web.Request) -> None:
    """Reject a cross-site request. Browsers send one of the two headers; other clients, neither."""
    fetch_site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    is_cross_origin = origin is not None and origin.partition("://")[2] != request.host
    if is_cross_origin or fetch_site not in (None, "same-origin", "none"):
        raise web.HTTPForbidden(text="Cross-site requests are refused. Use the dashboard's pages.")


def _is_ip_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False
