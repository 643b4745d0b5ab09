"""The requests that the browser makes, and the responses that it is served."""

import re
from base64 import b64encode
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Self

from scrapy.http import HtmlResponse, Response

from crawlers.downloader.browser.script_dependencies import compute_version
from crawlers.downloader.responses import get_response_media_type
from crawlers.parsing.media_types import is_xml

_DROPPED_HEADERS = {"content-encoding", "transfer-encoding"}
"""The browser is served the decoded body."""
_SHADOW_TEMPLATE = re.compile(rb"""<template(?=\s[^<>]{0,200}shadowrootmode=)""")
_XHTML_TYPE = "application/xhtml+xml"


class ActionPhase(Enum):
    """The progress of a page's actions."""

    NOT_STARTED = auto()
    RUNNING = auto()
    FINISHED = auto()


@dataclass
class BrowserRequest:
    """Header names are in lower case. `resource_type` is Playwright's."""

    url: str
    resource_type: str
    headers: dict[str, str]
    method: str = "GET"
    body: bytes = b""
    is_navigation: bool = False
    """Whether it requests a new document for the main frame."""
    action_phase: ActionPhase = ActionPhase.NOT_STARTED


@dataclass
class BrowserResponse:
    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""

    @classmethod
    def from_response(
        cls, response: Response, overrides: Mapping[str, str] = {}, omitted: Collection[str] = ()
    ) -> Self:
        """Convert `response`, setting the headers in `overrides` and dropping the `omitted`."""
        if response.body:
            overrides = {**overrides, "content-length": str(len(response.body))}
        elif not (response.request and response.request.method == "HEAD"):
            omitted = (*omitted, "content-length")
        dropped = _DROPPED_HEADERS.union(overrides, omitted)
        headers = ((name.lower(), value) for name, value in response.headers.to_tuple_list())
        kept = [(name, value) for name, value in headers if name not in dropped]
        return cls(response.status, [*kept, *overrides.items()], response.body)

    @classmethod
    def from_document(cls, document: HtmlResponse) -> Self:
        """Convert the page to render. The browser has its cookies, which may have changed since."""
        is_xhtml = is_xml(get_response_media_type(document))
        content_type = f"{_XHTML_TYPE if is_xhtml else 'text/html'}; charset={document.encoding}"
        # Without this attribute, no script can read into a closed root that the parser attaches.
        body = _SHADOW_TEMPLATE.sub(b"<template shadowrootserializable", document.body)
        return cls.from_response(
            document.replace(body=body),
            {"content-type": content_type},
            omitted=("set-cookie", "refresh", "content-disposition"),
        )

    @cached_property
    def base64_body(self) -> str:
        return b64encode(self.body).decode()

    @cached_property
    def version(self) -> str:
        return compute_version(self.body, self.headers)
