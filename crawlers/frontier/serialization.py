"""Converts a spider's request to JSON values for the queue, and back."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from scrapy import Request, Spider

from crawlers.frontier.playwright_meta import decode_playwright_meta, encode_playwright_meta
from crawlers.frontier.value_codec import decode_value, encode_value, find_class_reference

SKIP_DUPEFILTER = "skip_dupefilter_once"
_INTERNAL_META_PREFIX = "crawlers."
_TRANSIENT_META_KEYS = (
    *("depth", "download_latency", "is_start_request", "depth_reset", SKIP_DUPEFILTER),
    *("redirect_reasons", "redirect_times", "redirect_ttl", "redirect_urls", "verbatim_url"),
)
_MAX_BODY_SIZE = 5_000_000


def serialize_request(request: Request, spider: Spider) -> dict[str, Any]:
    """Raises TypeError, naming the cause, if deserializing would not give an equal request."""
    meta = {
        name: value
        for name, value in request.meta.items()
        if name not in _TRANSIENT_META_KEYS and not str(name).startswith(_INTERNAL_META_PREFIX)
    }
    if meta.get("download_slot") == meta.pop("_download_slot_stamp", None):
        # Scrapy's downloader assigned it, for the URL of another request.
        meta.pop("download_slot", None)
    try:
        encode_playwright_meta(meta, spider)
        if len(request.body) > _MAX_BODY_SIZE:
            raise TypeError(f"its body is over {_MAX_BODY_SIZE:,} bytes")
        serialized = {
            "errback": _get_method_name(request.errback, "errback", spider),
            "method": request.method != "GET" and request.method,
            "headers": {
                name.decode("latin-1"): [value.decode("latin-1") for value in values]
                for name, values in request.headers.items()
            },
            "body": b64encode(request.body).decode(),
            "cookies": encode_value(request.cookies, "cookies"),
            "meta": encode_value(meta, "meta"),
            "cb_kwargs": encode_value(request.cb_kwargs, "cb_kwargs"),
            "priority": request.priority,
            "dont_filter": request.dont_filter,
            "flags": encode_value(request.flags, "flags"),
            "subclass": _describe_subclass(request),
            SKIP_DUPEFILTER: bool(request.meta.get(SKIP_DUPEFILTER)),
            "depth_reset": bool(request.meta.get("depth_reset")),
        }
        callback = _get_method_name(request.callback, "callback", spider)
    except TypeError as error:
        raise TypeError(f"The request for {request.url[:200]} cannot be queued: {error}.") from None
    return {"callback": callback} | {name: value for name, value in serialized.items() if value}


def deserialize_request(url: str, serialized: dict[str, Any], spider: Spider) -> Request:
    """A method that `spider` no longer has becomes None. `get_callbacks` raises for it."""
    meta = decode_value(serialized.get("meta", {})) | {"verbatim_url": True}
    decode_playwright_meta(meta)
    request = Request(
        url,
        getattr(spider, serialized["callback"] or "", None),
        serialized.get("method", "GET"),
        serialized.get("headers"),
        b64decode(serialized.get("body", "")),
        decode_value(serialized.get("cookies")),
        meta,
        encoding="latin-1",
        priority=serialized.get("priority", 0),
        dont_filter=serialized.get("dont_filter", False),
        errback=getattr(spider, serialized.get("errback", ""), None),
        cb_kwargs=decode_value(serialized.get("cb_kwargs")),
        flags=decode_value(serialized.get("flags")),
    ).replace(encoding="utf-8")
    subclass = serialized.get("subclass")
    return _convert_to_subclass(request, subclass) if subclass else request


def get_callbacks(serialized: dict[str, Any], spider: Spider) -> tuple[Any, Any]:
    """Return the callback and the errback, either of which may be None."""
    callback, errback = serialized["callback"], serialized.get("errback")
    return callback and getattr(spider, callback), errback and getattr(spider, errback)


def _get_method_name(method: Callable[..., Any] | None, role: str, spider: Spider) -> str | None:
    if method is None:
        return None
    if getattr(spider, name := getattr(method, "__name__", ""), None) == method:
        return name
    # A decorator may have given it another name.
    function = getattr(method, "__func__", method)
    for name in dir(type(spider)) if getattr(method, "__self__", None) is spider else ():
        if getattr(type(spider), name, None) is function:
            return name
    raise TypeError(f"its {role} must be a method of the spider, so that it can be stored by name")


def _describe_subclass(request: Request) -> dict[str, Any] | None:
    """Return the class of `request` and its additional attributes, if it can be imported."""
    if type(request) is Request or not (reference := find_class_reference(type(request))):
        return None
    names = [name for name in request.attributes if name not in Request.attributes]
    attributes = encode_value({name: getattr(request, name) for name in names}, "attributes")
    return {"class": reference, "attributes": attributes}


def _convert_to_subclass(request: Request, subclass: dict[str, Any]) -> Request:
    request_class: type = resolve_name(subclass["class"])
    if not issubclass(request_class, Request):
        raise TypeError(f"The queued class {subclass['class']} is not a subclass of Request.")
    attributes = decode_value(subclass["attributes"])
    return request.replace(cls=request_class, **attributes)
