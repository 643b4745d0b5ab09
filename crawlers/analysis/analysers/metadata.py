"""Extracts a page's description, language, canonicals, headings and structured data."""

import json
import re
from typing import Any

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.parsing.links import normalize_text

VERSION = 1

_METADATA_SELECTOR = ":is(meta, link[rel], h1, h2, h3, h4, h5, h6, script[type*='ld+json' i])"
_CANONICAL_HEADER = re.compile(r"<([^>]*)>[^,<]*;\s*rel=\"?canonical", re.I)


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    if not subject.is_page:
        return None
    root, link_header = subject.tree.root, subject.record.get_header("link") or ""
    metadata: dict[str, Any] = {
        "description": None,
        "language": (root and root.attributes.get("lang"))
        or subject.record.get_header("content-language"),
        "canonicals": [subject.url(href) for href in _CANONICAL_HEADER.findall(link_header)],
        "hreflang": [],
        "headings": [],
        "open_graph": {},
        "json_ld": [],
        "bad_json_ld": 0,
    }
    for node in subject.tree.css(_METADATA_SELECTOR):
        tag, attributes = node.tag or "", node.attributes
        if tag == "meta":
            name = (attributes.get("property") or attributes.get("name") or "").lower()
            content = " ".join((attributes.get("content") or "").split())
            if name == "description":
                metadata["description"] = metadata["description"] or content or None
            elif name.startswith("og:"):
                metadata["open_graph"].setdefault(name[3:], content)
        elif tag == "link":
            rels, href = (attributes.get("rel") or "").lower().split(), attributes.get("href")
            if "canonical" in rels:
                metadata["canonicals"].append(subject.url(href))
            if "alternate" in rels and "hreflang" in attributes:
                metadata["hreflang"].append([attributes["hreflang"] or "", subject.url(href)])
        elif tag == "script":
            _add_json_ld(node.text().strip(), metadata)
        else:
            image = None if (text := normalize_text(node.text())) else node.css_first("img[alt]")
            metadata["headings"].append(
                [int(tag[1]), image.attributes["alt"] or "" if image else text]
            )
    metadata["canonicals"] = list(dict.fromkeys(metadata["canonicals"]))
    return metadata


def _add_json_ld(text: str, metadata: dict[str, Any]) -> None:
    try:
        if text:
            # `int` raises ValueError for NaN and Infinity, which JSON does not allow.
            metadata["json_ld"].append(json.loads(text, strict=False, parse_constant=int))
    except ValueError, RecursionError:
        metadata["bad_json_ld"] += 1
