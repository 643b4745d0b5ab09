"""Determines the media type of a response from its header, its first bytes and its file name."""

import mimetypes
import re
from functools import lru_cache

HTML, SVG = "text/html", "image/svg+xml"
SNIFFED_SIZE = 16
"""The number of leading bytes that identify a binary format."""

_QUOTED_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_MEDIA_TYPE = re.compile(r"(?:^|,)\s*+([^\s;,(/]++/[^\s;,(]++)")
_UNKNOWN_TYPES = ("unknown/unknown", "application/unknown", "*/*")
_UNRELIABLE_TYPE = re.compile(r"|text/(plain|html)|application/x-.*|.*(octet|binary|download).*")
# The tags of the WHATWG MIME Sniffing standard, which Chromium matches as prefixes.
_HTML_START = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+<(?:!doctype html|!--|html|head|script|iframe|h1|div|font|table|style"
    rb"|title|[abp])",
    re.I,
)
_XHTML_ROOT = re.compile(
    rb"""(?:[^<]++|<!--.*?-->|<[?!][^>]*+>)*+
    <html\s[^>]*?xmlns\s*=\s*["']http://www\.w3\.org/1999/xhtml""",
    re.S | re.X,
)
_ZIP = "application/zip"
_SIGNATURES = {
    "application/pdf": rb"\s*%PDF-",
    "application/postscript": rb"%!PS",
    "application/gzip": rb"\x1f\x8b\x08",
    "application/x-7z-compressed": rb"7z\xbc\xaf",
    _ZIP: rb"PK\x03\x04",
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/tiff": rb"II\*\x00|MM\x00\*",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"....ftypavi[fs]",
    "audio/mpeg": rb"ID3[\x02-\x04]",
    "audio/ogg": rb"OggS\x00",
    "audio/flac": rb"fLaC",
    "video/mp4": rb"....ftyp(?:mp4|iso)",
    "video/webm": rb"\x1a\x45\xdf\xa3",
    "font/woff": rb"wOFF",
    "font/woff2": rb"wOF2",
}


@lru_cache(maxsize=256)
def get_media_type(content_type: str) -> str:
    """Return the last valid type in a Content-Type value, in lower case, or "" if it is unknown."""
    media_types = _MEDIA_TYPE.findall(_QUOTED_STRING.sub("", content_type).lower())
    return next((name for name in reversed(media_types) if name not in _UNKNOWN_TYPES), "")


def is_xml(media_type: str) -> bool:
    return media_type.endswith(("/xml", "+xml"))


def starts_as_html(body: bytes) -> bool:
    """Return whether a browser reads `body` as HTML when it has no media type."""
    return _HTML_START.match(body, 0, 1024) is not None


def has_xhtml_root(body: bytes) -> bool:
    """Return whether the XML document `body` is XHTML."""
    return _XHTML_ROOT.match(body, 0, 2048) is not None


def is_unreliable(media_type: str) -> bool:
    """Return whether servers send `media_type` for files of other types, as a default or alias."""
    return _UNRELIABLE_TYPE.fullmatch(media_type) is not None


def list_file_types(declared_type: str, file_name: str, prefix: bytes = b"") -> list[str]:
    """Return the media types of a file whose body starts with `prefix`, most precise first."""
    if not is_unreliable(declared_type):
        return [declared_type]
    signatures = _SIGNATURES.items()
    sniffed = next((name for name, pattern in signatures if re.match(pattern, prefix, re.S)), None)
    if not sniffed and (declared_type == HTML or starts_as_html(prefix)):
        # This is a page about the file, such as a login form.
        return [declared_type]
    named = mimetypes.guess_file_type(file_name)[0]
    # Office documents and e-books are ZIP archives, which only the name distinguishes.
    is_container = sniffed == _ZIP and named and not is_unreliable(named)
    detected = named if is_container or not sniffed else sniffed
    return [detected, declared_type] if detected else [declared_type]
