"""Detects technologies by rules in Wappalyzer's format.

Rules for data that a stored page lacks, such as `js` and `dns`, are ignored.
"""

import json
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from selectolax.lexbor import SelectolaxError

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.errors import UsageError
from crawlers.options.files import read_text

_KEYED_FIELDS = ("headers", "cookies", "meta")
_SOURCE_BY_FIELD = {"scriptSrc": "script", "script": "script", "url": "url", "html": "html"}
_LITERAL_PATTERN = re.compile(r"[\w\s\"'=<>/:-]+")


@dataclass(frozen=True, slots=True)
class _TechnologySignature:
    technology: str
    pattern: re.Pattern[str]
    version_template: str
    literal: str | None
    """The pattern in lower case if it has no metacharacters, for a faster substring search."""

    def match_version(self, text: str) -> str | None:
        """Return the version in `text`, "" for a match without one, or None for no match."""
        if not (match := self.pattern.search(text)):
            return None

        def expand_group(reference: re.Match[str]) -> str:
            number = int(reference[1])
            return (match[number] or "") if number <= match.re.groups else ""

        version = re.sub(r"\\(\d)", expand_group, self.version_template)
        if ternary := re.fullmatch(r"(.*)\?([^:]*):(.*)", version):
            version = ternary[2] if ternary[1] else ternary[3]
        return version.strip()[:30]


class TechnologyDetector:
    """Matches pages against `rules`, which maps each technology's name to its rule."""

    def __init__(self, rules: dict[str, Any], categories: dict[str, Any]) -> None:
        self._rules, self._categories = rules, categories
        # The key is the source of a value, such as "url" or "headers server".
        self._signatures = defaultdict[str, list[_TechnologySignature]](list)
        self._dom_signatures: list[tuple[str, str | None, _TechnologySignature]] = []
        for name, rule in rules.items():
            for field, source in _SOURCE_BY_FIELD.items():
                self._signatures[source] += _parse_signatures(name, rule.get(field))
            for field in _KEYED_FIELDS:
                for key, patterns in rule.get(field, {}).items():
                    self._signatures[f"{field} {key.lower()}"] += _parse_signatures(name, patterns)
            self._dom_signatures += _parse_dom_signatures(name, rule.get("dom", {}))
        self._match_value_cached = lru_cache(maxsize=10_000)(self._match_value)

    def detect_technologies(self, page: AnalysisInput) -> list[dict[str, str | None]]:
        """Return the name, version and category of each technology of `page`, sorted by name."""
        versions: dict[str, str] = {}
        for name, version in self._iter_matches(page):
            versions[name] = max(versions.get(name, ""), version, key=len)
        detected: set[str] = set()
        while additions := {
            name
            for name in (versions.keys() | self._get_related(detected, "implies")) - detected
            if detected >= self._get_related({name}, "requires")
        }:
            detected |= additions
        return [
            {
                "name": name,
                "version": versions.get(name) or None,
                "category": self._get_category(name),
            }
            for name in sorted(detected - self._get_related(detected, "excludes"))
        ]

    def _iter_matches(self, page: AnalysisInput) -> Iterator[tuple[str, str]]:
        """Yield the technology and version of each signature that matches `page`."""
        for source, value in _iter_page_values(page):
            if self._signatures.get(source):
                yield from self._match_value_cached(source, value[:2000])
        lowercase_html = page.html.lower()
        for signature in self._signatures["html"]:
            if signature.literal is not None:
                if signature.literal in lowercase_html:
                    yield signature.technology, ""
            elif (version := signature.match_version(page.html)) is not None:
                yield signature.technology, version
        for selector, attribute, signature in self._dom_signatures:
            with suppress(SelectolaxError):
                for node in page.tree.css(selector)[:10]:
                    text = node.attributes.get(attribute) if attribute else node.text()
                    if text is not None and (version := signature.match_version(text)) is not None:
                        yield signature.technology, version

    def _match_value(self, source: str, value: str) -> list[tuple[str, str]]:
        return [
            (signature.technology, version)
            for signature in self._signatures[source]
            if (version := signature.match_version(value)) is not None
        ]

    def _get_related(self, names: set[str], relation: str) -> set[str]:
        return {
            reference.partition("\\;")[0]
            for name in names
            for reference in _to_list(self._rules.get(name, {}).get(relation))
        }

    def _get_category(self, name: str) -> str | None:
        category_id = next(map(str, self._rules.get(name, {}).get("cats", ())), None)
        category: str | None = self._categories.get(category_id or "", {}).get("name", category_id)
        return category


def list_rule_files(path: Path | None) -> list[Path]:
    """Return the JSON files under the directory `path`, or else `path` itself."""
    return [] if path is None else sorted(path.rglob("*.json")) or [path]


@cache
def load_detector(path: Path | None) -> TechnologyDetector:
    """Load the built-in rules and those at `path`. Raise UsageError if a file is invalid."""
    rules = json.loads(files(__package__).joinpath("technologies.json").read_text("utf-8"))
    categories: dict[str, Any] = {}
    rule_file = path
    try:
        for rule_file in list_rule_files(path):
            document = json.loads(read_text(rule_file, "technologies"))
            if rule_file.stem.lower() == "categories":
                categories |= document
            elif rule_file.stem.lower() != "groups":
                categories |= document.get("categories", {})
                rules |= document.get("technologies") or document.get("apps") or document
        return TechnologyDetector(rules, categories)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(
            f"technologies: {rule_file} is not a file of Wappalyzer's rules: {error}. "
            "Correct the file, or give another path."
        ) from None


def _iter_page_values(page: AnalysisInput) -> Iterator[tuple[str, str]]:
    """Yield the source and value of the URL and of each header, cookie, script and meta tag."""
    yield "url", page.record.item.url
    for name, value in page.record.headers:
        yield f"headers {name.lower()}", value
        if name.lower() == "set-cookie":
            yield f"cookies {value.partition('=')[0].lower()}", ""
    for node in page.tree.css(":is(meta[content], script[src])"):
        attributes = node.attributes
        if node.tag == "script":
            yield "script", page.url(attributes["src"])
        else:
            name = attributes.get("name") or attributes.get("property") or ""
            yield f"meta {name.lower()}", attributes["content"] or ""


def _to_list(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _parse_signatures(technology: str, patterns: Any) -> Iterator[_TechnologySignature]:
    """Yield a signature for each pattern, unless `re` rejects it or its confidence is 0."""
    for text in _to_list(patterns):
        pattern, *tag_texts = text.split("\\;")
        # Translate JavaScript's syntax for named groups and for any character.
        pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern).replace("[^]", r"[\s\S]")
        tags = dict(tag.partition(":")[::2] for tag in tag_texts)
        literal = pattern.lower() if _LITERAL_PATTERN.fullmatch(pattern) else None
        with suppress(re.error), warnings.catch_warnings(action="ignore"):
            if tags.get("confidence") != "0":
                regex = re.compile(pattern, re.I)
                yield _TechnologySignature(technology, regex, tags.get("version", ""), literal)


def _parse_dom_signatures(
    technology: str, dom: Any
) -> Iterator[tuple[str, str | None, _TechnologySignature]]:
    """Yield a selector, an attribute (None for the text) and a signature for each `dom` test."""
    if not isinstance(dom, dict):
        dom = {selector.partition("\\;")[0]: {"exists": ""} for selector in _to_list(dom)}
    for selector, tests in dom.items():
        text_tests = [(None, tests.get(name)) for name in ("exists", "text")]
        for attribute, patterns in (*text_tests, *tests.get("attributes", {}).items()):
            for signature in _parse_signatures(technology, patterns):
                yield selector, attribute, signature
