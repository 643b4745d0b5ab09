"""Parses a Set-Cookie header, and decides whether its cookie is accepted, as RFC 6265bis does."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import ParseResult

from crawlers.parsing.urls.scope import get_registered_domain

_MAX_AGE = 400 * 86400
_MAX_PAIR_BYTES, _MAX_ATTRIBUTE_BYTES = 4096, 1024
_WHITESPACE = b" \t"
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")
_INTEGER = re.compile(r"-?[0-9]+")
_IP_ADDRESS = re.compile(r"[0-9.]+|.*:.*")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_DELIMITER = re.compile(r"[\x09\x20-\x2f\x3b-\x40\x5b-\x60\x7b-\x7e]+")
_DATE_FIELDS = {
    "time": re.compile(r"[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS)),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


@dataclass(frozen=True, slots=True)
class Cookie:
    """The HTTP client sends headers as UTF-8, so other bytes in `name` and `value` are replaced."""

    name: str
    value: str
    domain: str
    """A host. With a leading dot, it includes the subdomains."""
    path: str = "/"
    expires: float | None = None
    is_secure: bool = False
    is_http_only: bool = False

    @property
    def pair(self) -> str:
        """The cookie as it appears in a Cookie header."""
        return f"{self.name}={self.value}" if self.name else self.value

    def is_expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now


def parse_set_cookie(header: bytes, url: ParseResult, now: float) -> Cookie | None:
    """Return the cookie that `header` in a response from `url` sets, or None if it is invalid."""
    pair, *attribute_parts = header.split(b";")
    parts = pair.split(b"=", 1) if b"=" in pair else [b"", pair]
    raw_name, raw_value = (part.strip(_WHITESPACE) for part in parts)
    if _CONTROL_CHARACTER.search(header) or not 0 < len(raw_name + raw_value) <= _MAX_PAIR_BYTES:
        return None
    attributes = _parse_attributes(attribute_parts)
    domain = _resolve_domain(attributes.get("domain", ""), url.hostname or "")
    if domain is None:
        return None
    if not (path := attributes.get("path", "")).startswith("/"):
        path = url.path.rpartition("/")[0] or "/"
    expires: float | None
    if "max-age" in attributes:
        expires = now + min(float(attributes["max-age"]), _MAX_AGE)
    elif (expires := parse_cookie_date(attributes.get("expires", ""))) is not None:
        expires = min(expires, now + _MAX_AGE)
    name, value = (part.decode(errors="replace") for part in (raw_name, raw_value))
    cookie = Cookie(
        name, value, domain, path, expires, "secure" in attributes, "httponly" in attributes
    )
    return cookie if _meets_requirements(cookie, attributes) else None


def parse_cookie_date(text: str) -> float | None:
    """Return the Unix time of an Expires attribute, or None if it is invalid."""
    fields: dict[str, str] = {}
    for token in _DATE_DELIMITER.split(text.lower()):
        for name, pattern in _DATE_FIELDS.items():
            if name not in fields and (match := pattern.match(token)):
                fields[name] = match[0]
                break
    try:
        year, month = int(fields["year"]), _MONTHS.index(fields["month"]) + 1
        year += 2000 if year < 70 else 1900 if year < 100 else 0
        hour, minute, second = map(int, fields["time"].split(":"))
        date = datetime(year, month, int(fields["day"]), hour, minute, second, tzinfo=UTC)
    except KeyError, ValueError:
        return None
    return date.timestamp() if year > 1600 else None


def list_cookie_domains(host: str) -> list[str]:
    """Return each value of `Cookie.domain` that matches `host`."""
    labels = [host] if _IP_ADDRESS.fullmatch(host) else host.split(".")
    return [host, *("." + ".".join(labels[index:]) for index in range(len(labels)))]


def _parse_attributes(parts: list[bytes]) -> dict[str, str]:
    """Return the last valid value of each attribute, by its name in lower case."""
    attributes = {}
    for part in parts:
        raw_name, _, raw_value = (piece.strip(_WHITESPACE) for piece in part.partition(b"="))
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode(errors="replace")
        if not (
            len(raw_value) > _MAX_ATTRIBUTE_BYTES
            or (name == "max-age" and not _INTEGER.fullmatch(value))
            or (name == "expires" and parse_cookie_date(value) is None)
        ):
            attributes[name] = value
    return attributes


def _resolve_domain(attribute: str, host: str) -> str | None:
    """Return `Cookie.domain`, or None if `host` may not set the Domain `attribute`."""
    if not (domain := attribute.removeprefix(".").lower()):
        return host
    if not attribute.isascii() or f".{domain}" not in list_cookie_domains(host):
        return None
    if "." in domain and not _IP_ADDRESS.fullmatch(domain) and get_registered_domain(domain):
        return f".{domain}"
    return host if domain == host else None


def _meets_requirements(cookie: Cookie, attributes: dict[str, str]) -> bool:
    """Check what `SameSite=None` and the name prefixes `__Secure-` and `__Host-` require."""
    prefix = cookie.pair[:9].lower()
    if prefix.startswith("__host-"):
        has_root_path = "path" in attributes and cookie.path == "/"
        if cookie.domain.startswith(".") or not has_root_path:
            return False
    if prefix.startswith(("__secure-", "__host-")):
        return cookie.is_secure and bool(cookie.name)
    return cookie.is_secure or attributes.get("samesite", "").lower() != "none"
