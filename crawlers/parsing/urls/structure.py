"""Classifies the parts of a URL: record IDs, file types and site sections."""

import re
from typing import NamedTuple

ASSET_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|svg|webp|avif|ico|css|m?js|map|woff2?|ttf|pdf|mp4)$", re.I
)
DOCUMENT_SUFFIX = re.compile(r"\.(html?|md|rst|txt)$", re.I)
SCRIPT_SUFFIX = re.compile(r"\.(php|as[ph]x?|jspa?|do|action|cgi|pl|cfm)$", re.I)
RECORD_ID = re.compile(r"\d+|[\da-f]{12,}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.I)
DATE_PATH = re.compile(r"/(19|20)\d\d/[01]?\d/")
REFERENCE_SECTION = re.compile(
    r"(\w+[-_])?(docs?|documentation|reference|manual|guides?|tutorials?)([-_]\w+)?|api|ref|man|"
    r"wiki|help|support|kb|faq|learn|how-?to|glossary|dictionary|blog|news|tag|tagged|tags|topics|"
    r"category|search|questions|library|commands|cli|sql|functions|methods|operators|examples",
    re.I,
)
APPLICATION_SECTION = re.compile(r"(\w+-)?admin\w*|manage\w*|dashboard|backend|settings", re.I)
ID_PARAMETER = re.compile(r"(.*[_-]|[a-z]?)(id|ids|ID)(\[.*\])?|.*[a-z]Id|post|item|user|key|pk")


class ParsedUrl(NamedTuple):
    """The decoded parts of a URL, as returned by `unsafe.parse_url`."""

    host: str
    segments: list[str]
    parameters: list[tuple[str, str]]

    @property
    def path(self) -> str:
        return "/" + "/".join(self.segments)

    @property
    def name(self) -> str:
        """The last path segment."""
        return self.segments[-1] if self.segments else ""

    @property
    def has_id_parameter(self) -> bool:
        return any(value and ID_PARAMETER.fullmatch(name) for name, value in self.parameters)

    @property
    def has_record_id(self) -> bool:
        """Whether the path ends in a record's ID, or a parameter gives one."""
        return self.has_id_parameter or any(map(RECORD_ID.fullmatch, self.segments[-2:]))

    @property
    def is_reference(self) -> bool:
        """Whether the URL is in a section of documentation, articles or tag pages."""
        if DOCUMENT_SUFFIX.search(self.name):
            return True
        for segment in self.segments[:-1]:
            if APPLICATION_SECTION.fullmatch(segment):
                return False
            if REFERENCE_SECTION.fullmatch(segment):
                return True
        is_dated = DATE_PATH.search(self.path)
        return bool(is_dated or re.match(r"(docs?|developers?|help|wiki)\b", self.host))
