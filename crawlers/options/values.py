"""The types of option values. Each accepts its command-line text or a Python value."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import unquote_plus

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, TypeAdapter, ValidationError
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from crawlers.items import RESOURCE_KINDS
from crawlers.options.paths import expand_user_path
from crawlers.parsing.urls.patterns import compile_pattern, compile_regex
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, parse_user_url, resolve_url

BROWSER_ENGINES = ("chromium", "firefox", "webkit")
VIEWPORTS = {"phone": "390x844", "tablet": "820x1180", "desktop": "1280x800"}

_JSON_START = re.compile(r'\s*(\[\s*["[\]\']|\{)')
_QUANTITY = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", re.I | re.ASCII)
_SECONDS_PER_UNIT = {"": 1, "ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def parse_json(value: Any) -> Any:
    """Decode `value` if it is text that starts like a JSON array or object, or else return it."""
    if not isinstance(value, str) or not _JSON_START.match(value):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from None


def _parse_list(value: Any) -> Any:
    value = parse_json(value)
    return value.split() if isinstance(value, str) else value


def _parse_words(value: Any) -> Any:
    value = parse_json(value)
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _parse_duration(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = _match_quantity(value)
    if not match or match[2].lower() not in _SECONDS_PER_UNIT:
        raise ValueError("expected a duration such as 90, 90s, 59m or 2h")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2].lower()]


def _parse_size(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # ByteSize ignores trailing text, so on its own it would read "1,000" as 1 byte.
    if match := _match_quantity(value):
        with suppress(ValidationError):
            return int(TypeAdapter(ByteSize).validate_python(match[1].rstrip(".") + match[2]))
    raise ValueError("expected a size such as 5000, 500KB or 20MB")


def _match_quantity(text: str) -> re.Match[str] | None:
    return _QUANTITY.fullmatch(text) if len(text) <= 30 else None


def _validate_pattern(pattern: str) -> str:
    if pattern in ("", "re:"):
        raise ValueError("a pattern is empty; remove it")
    compile_pattern(pattern)
    return pattern


def _parse_resource_kinds(value: Any) -> Any:
    words = _parse_words(value)
    if not isinstance(words, list | tuple):
        return words
    words = {str(word).lower() for word in words}
    if unknown_kinds := words - {*RESOURCE_KINDS, "all", "none"}:
        raise ValueError(
            f"{min(unknown_kinds)!r} is not one of: all, none, {', '.join(RESOURCE_KINDS)}"
        )
    return [kind for kind in RESOURCE_KINDS if kind in words or "all" in words]


def _parse_pairs(value: Any) -> Any:
    value = _parse_list(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, list | tuple) and all(isinstance(part, str) for part in value):
        if len(value) % 2:
            raise ValueError("give a replacement after each regular expression")
        return list(zip(value[::2], value[1::2], strict=True))
    return value


def _validate_rewrite_rule(rule: tuple[str, str]) -> tuple[str, str]:
    try:
        compile_regex(rule[0]).sub(rule[1], "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{rule[1]!r} is not a valid replacement: {error}") from None
    return rule


def _build_mapping_parser(
    pair_separator: str, value_separator: str, example: str
) -> Callable[[Any], Any]:
    def parse_mapping(value: Any) -> Any:
        value = parse_json(value)
        if isinstance(value, str):
            value = value.strip().removeprefix("?")
            value = [part for part in re.split(pair_separator, value) if part.strip()]
        if not isinstance(value, list | tuple):
            return value
        if not all(isinstance(part, str) and value_separator in part for part in value):
            raise ValueError(f"expected {example} or a JSON object")
        pairs = (part.split(value_separator, 1) for part in value)
        decode = unquote_plus if pair_separator == "&" else str
        return {decode(name.strip()): decode(text.strip()) for name, text in pairs}

    return parse_mapping


def _validate_single_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("it contains a line break or another control character")
    return text


def _validate_header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("a name may contain only letters, digits and !#$%&'*+-.^_`|~")
    return name


def _parse_string_or_list(value: Any) -> Any:
    value = parse_json(value)
    return [value] if isinstance(value, str) else value


def _validate_credentials(text: str) -> str:
    if ":" not in text:
        raise ValueError("expected the form user:password")
    return text


def parse_proxy_url(text: str) -> str:
    """Return the URL of a proxy, whose default scheme is http. Errors do not quote `text`."""
    scheme, _, rest = text.strip().partition("://") if "://" in text else ("http", "", text)
    url = resolve_url("http://proxy/", f"{scheme}://{rest}") or ""
    if scheme.lower() in ("socks5", "socks5h"):
        # The URL parser validates only the hosts of web schemes, and drops their default ports.
        is_valid = bool(
            re.fullmatch(r"[^/?#]+/?", rest) and resolve_url("http://proxy/", f"//{rest}")
        )
        if not unquote_plus(rest).isascii():
            raise ValueError("the host, user and password of a SOCKS5 proxy must be ASCII")
        url = f"socks5://{rest.removesuffix('/')}/"
    else:
        is_valid = url.startswith(HTTP_PREFIXES) and url.count("/") == 3 and url.endswith("/")
    if not is_valid:
        raise ValueError("expected the form http://user:password@host:3128 or socks5://host:1080")
    return url


def _parse_proxy(text: str) -> str:
    return "" if text.lower() == "none" else parse_proxy_url(text)


def _parse_media_glob(glob: str) -> str:
    if "/" not in glob and "*" not in glob:
        raise ValueError("expected media types, such as application/pdf or image/*")
    return glob.lower()


def _parse_viewport(name: str) -> str:
    name = name.lower().replace("×", "x")
    if name not in VIEWPORTS and not re.fullmatch(r"[1-9]\d{1,3}x[1-9]\d{1,3}", name):
        raise ValueError(f"expected any of {', '.join(VIEWPORTS)}, or a size such as 1024x768")
    return name


def _parse_viewports(value: Any) -> Any:
    word = str(value).strip().lower()
    return (
        ["desktop"] if word == "true" else [] if word in ("false", "off") else _parse_words(value)
    )


def _validate_email_address(text: str) -> str:
    if not re.fullmatch(r"[^\s@<>,;]+@[\w.-]+", text):
        raise ValueError(f"{text[:80]!r} is not an email address")
    return text


def _validate_css_selector(text: str) -> str:
    try:
        LexborHTMLParser("").css(text)
    except SelectolaxError:
        raise ValueError(f"{text[:80]!r} is not a CSS selector") from None
    return text


def _parse_browser(text: str) -> str:
    if text.lower() in BROWSER_ENGINES:
        return text.lower()
    if re.match(r"(https?|wss?)://", text):
        return text
    if not (executable := shutil.which(expand_user_path(text))):
        raise ValueError(
            f"expected {', '.join(BROWSER_ENGINES)}, a URL or the path of an executable"
        )
    return executable


CaseInsensitive = BeforeValidator(
    lambda value: value.strip().lower() if isinstance(value, str) else value
)
PositiveCount = Annotated[int, Field(ge=1, le=10**12)]
NonNegativeSeconds = Annotated[float, Field(ge=0, le=10**9), BeforeValidator(_parse_duration)]
PositiveSeconds = Annotated[NonNegativeSeconds, Field(gt=0)]
ByteCount = Annotated[int, Field(gt=0), BeforeValidator(_parse_size)]
NameList = Annotated[tuple[str, ...], BeforeValidator(_parse_words)]
PatternList = Annotated[
    tuple[Annotated[str, AfterValidator(_validate_pattern)], ...], BeforeValidator(_parse_list)
]
UrlList = Annotated[
    tuple[Annotated[str, AfterValidator(parse_user_url)], ...], BeforeValidator(_parse_list)
]
ResourceKinds = Annotated[tuple[str, ...], BeforeValidator(_parse_resource_kinds)]
RewriteRules = Annotated[
    tuple[Annotated[tuple[str, str], AfterValidator(_validate_rewrite_rule)], ...],
    BeforeValidator(_parse_pairs),
]
SingleLine = Annotated[str, AfterValidator(_validate_single_line)]
LineList = Annotated[
    tuple[SingleLine, ...], BeforeValidator(_parse_string_or_list), Field(min_length=1)
]
_FieldMap = dict[Annotated[str, AfterValidator(_validate_header_name)], SingleLine]
HeaderMap = Annotated[
    _FieldMap, BeforeValidator(_build_mapping_parser(r"[\r\n]", ":", "'Name: value'"))
]
CookieMap = Annotated[
    _FieldMap, BeforeValidator(_build_mapping_parser(r"[;\r\n]", "=", "'a=1; b=2'"))
]
QueryMap = Annotated[
    dict[str, SingleLine], BeforeValidator(_build_mapping_parser("&", "=", "'a=1&b=2'"))
]
BasicCredentials = Annotated[SingleLine, AfterValidator(_validate_credentials)]
ProxyUrl = Annotated[str, AfterValidator(_parse_proxy)]
MediaGlobs = Annotated[
    tuple[Annotated[str, AfterValidator(_parse_media_glob)], ...], BeforeValidator(_parse_words)
]
ViewportList = Annotated[
    tuple[Annotated[str, AfterValidator(_parse_viewport)], ...], BeforeValidator(_parse_viewports)
]
EmailAddresses = Annotated[
    tuple[Annotated[str, AfterValidator(_validate_email_address)], ...],
    BeforeValidator(_parse_words),
]
CssSelector = Annotated[str, AfterValidator(_validate_css_selector)]
BrowserSpec = Annotated[str, AfterValidator(_parse_browser)]
