"""Finds evidence of a change of state in a link's markup, and in a script's request."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from selectolax.lexbor import LexborNode

from crawlers.parsing.html import get_base_url
from crawlers.parsing.icons import find_icon_verb
from crawlers.parsing.links import normalize_text
from crawlers.parsing.login_forms import is_login_url
from crawlers.parsing.text import expose_shadow_roots, parse_html
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, LinkResolver
from crawlers.parsing.urls.skip_reasons import SkipReason
from crawlers.parsing.urls.structure import ParsedUrl
from crawlers.parsing.urls.unsafe import (
    LOGOUT_WORDS,
    find_parameter_evidence,
    find_verb_evidence,
    parse_url,
)
from crawlers.parsing.urls.verbs import (
    CONTEXT_VERBS,
    READ_WORDS,
    STRONG_VERBS,
    WRITE_WORDS,
    find_idiom_verb,
    find_setter_verb,
    find_verb,
    is_command,
    split_words,
)

_AttributeMap = Mapping[str, str | None]

_LOGOUT_TEXT = re.compile(rf"\W*{LOGOUT_WORDS}( ?\(.*\)| \[.*\])?\W*", re.I)
_METHOD_ATTRIBUTE = re.compile(r"(?:data-)?(?:(?:turbo|ajax|request|http)-)?method")
_HTMX_ATTRIBUTE = re.compile(r"(?:data-)?(?:hx|ic|up)-(post|put|patch|delete)(?:-to|-from)?")
_CONFIRM_ATTRIBUTE = re.compile(r"(?:data-|hx-|wire:|up-)(?:[a-z]+-)?confirm(?:-[a-z]+)?")
_CONFIRM_CALL = re.compile(r"confirm\w*\s*\(", re.I)
_EXIT_PROMPT = re.compile(r"leav(e|ing)|external", re.I)
_DELETE_CLASS = re.compile(
    r"(?<!\S)(?:(?:js|btn|button|action|link|row|item|submit)[-_]?)?(delete|remove|destroy|trash)"
    r"(?:[-_]?(?:link|btn|button|action|item|row))?(?!\S)",
    re.I,
)
_HIDDEN_LABEL = ".sr-only, .visually-hidden, .screen-reader-text, svg title"
_RECORD_NAME = re.compile(r"""(?<=\s)(?:[“„"«「‘'].*[”“"»」’']|#\d+)""")
"""The quoted title or the number of a record, as in `Delete “Hello world”`."""
_RESOURCE_METHODS = ("put", "patch", "delete")
_GRAPHQL_NOISE = re.compile(r'"(?:[^"\\\n]|\\.)*"?|#.*')
_GRAPHQL_MUTATION = re.compile(r"(?:^|\})\s*mutation\b")
_GRAPHQL_QUERY = re.compile(r"\s*(\{|(query|fragment|subscription)\b)")
_SESSION_WORDS = frozenset(
    {"auth", "oauth", "token", "session", "login", "introspect", "verify", "socket", "sockjs"}
)
"""Path words of requests that keep a login or a connection alive."""
_OPERATION_FIELDS = ("action", "method", "operationName", "op", "cmd")
_MAX_BODY_SIZE = 1_000_000


class UnsafeEvidence(NamedTuple):
    """The skip reason for an unsafe request, and the `rule` that `scrapy why` prints."""

    reason: SkipReason
    rule: str
    is_link_only: bool = False
    """A plain link to the same URL may be followed, as in Rails, where "Show" and "Destroy"
    differ only in their method."""


def find_unsafe_links(html: str, url: str, encoding: str = "utf-8") -> dict[str, UnsafeEvidence]:
    """Return, by URL, the links of a page whose attributes or text show a change of state."""
    tree = parse_html(expose_shadow_roots(html))
    resolve = LinkResolver(get_base_url(tree, url), encoding)
    evidence_by_url: dict[str, UnsafeEvidence] = {}
    plain_urls: set[str] = set()
    for node in tree.css(":is(a, area)[href]"):
        attributes = node.attributes
        href = (attributes["href"] or "").strip()
        target, fragment = resolve(href)
        # Such a link only carries a script's event handler.
        if not target or target == url or href[:1] in "#" or not target.startswith(HTTP_PREFIXES):
            continue
        image = node.css_first("img[alt]")
        labels = [node.text(), attributes.get("aria-label"), attributes.get("title")]
        labels.append(image.attributes["alt"] if image else attributes.get("alt"))
        text = next(
            filter(None, (normalize_text(label or "") for label in labels if _has_word(label))), ""
        )
        evidence = (
            _find_attribute_evidence(attributes, target)
            or (None if fragment else find_text_evidence(text, target))
            or _find_class_evidence(attributes, target)
            or (None if fragment else _find_icon_evidence(node, target))
        )
        if evidence is None:
            plain_urls.add(target)
        elif target not in evidence_by_url or evidence_by_url[target].is_link_only:
            evidence_by_url[target] = evidence
    return {
        target: evidence
        for target, evidence in evidence_by_url.items()
        if not (evidence.is_link_only and target in plain_urls)
    }


def _has_word(label: str | None) -> bool:
    return bool(label and re.search(r"\w", label))


def _find_attribute_evidence(attributes: _AttributeMap, url: str) -> UnsafeEvidence | None:
    rules = []
    for name, raw_value in attributes.items():
        value = raw_value or ""
        htmx = _HTMX_ATTRIBUTE.fullmatch(name)
        method = htmx[1] if htmx else value.lower() if _METHOD_ATTRIBUTE.fullmatch(name) else None
        if method == "post" or method in _RESOURCE_METHODS:
            rule = f"the attribute {name}" + ("" if htmx else f"={method}")
            # With htmx, the request is for the attribute's URL, and `href` is a fallback.
            is_link_only = method != "post" or bool(htmx and value and not url.endswith(value))
            return UnsafeEvidence(SkipReason.UNSAFE_ACTION, rule, is_link_only)
        if name == "onclick" and ".submit(" in value:
            return UnsafeEvidence(
                SkipReason.UNSAFE_ACTION, "a form submission in onclick", is_link_only=True
            )
        if (
            _CONFIRM_ATTRIBUTE.fullmatch(name)
            and value != "false"
            and not _EXIT_PROMPT.search(value)
        ):
            rules.append(f"the attribute {name[:40]}")
        elif name == "onclick" and _CONFIRM_CALL.search(value) and not _EXIT_PROMPT.search(value):
            rules.append("a confirmation in onclick")
    return UnsafeEvidence(SkipReason.UNSAFE_ACTION, rules[0]) if rules else None


def _find_class_evidence(attributes: _AttributeMap, url: str) -> UnsafeEvidence | None:
    for name in ("class", "data-action"):
        match = _DELETE_CLASS.search(attributes.get(name) or "")
        if match and not _is_navigation(parsed := parse_url(url)):
            return _build_label_evidence(match[1].lower(), f"the attribute {name}", parsed)
    return None


def _find_icon_evidence(node: LexborNode, url: str) -> UnsafeEvidence | None:
    """Judge a link without visible text by its icon. Beside text, an icon is only decoration."""
    if _has_word(node.text()) and not node.css_first(_HIDDEN_LABEL):
        return None
    verb = find_icon_verb(node)
    if not verb or _is_navigation(parsed := parse_url(url)):
        return None
    is_unsafe = verb in STRONG_VERBS or _has_operand(parsed)
    return _build_label_evidence(verb, "the link's icon", parsed) if is_unsafe else None


def _has_operand(url: ParsedUrl) -> bool:
    return url.has_record_id or any(value.isdigit() for _, value in url.parameters)


def _build_label_evidence(verb: str, label: str, url: ParsedUrl) -> UnsafeEvidence:
    """Weaker verbs, and "Remove" without a record ID, apply only to the labelled link."""
    is_link_only = verb not in STRONG_VERBS or (verb == "remove" and not url.has_record_id)
    return UnsafeEvidence(SkipReason.UNSAFE_ACTION, f"the verb {verb} in {label}", is_link_only)


def _is_navigation(url: ParsedUrl) -> bool:
    """Return whether `url` is a listing or a document, which a label cannot make unsafe."""
    is_filter = any(re.search("status|filter", name) for name, _ in url.parameters)
    is_home = not url.segments and not url.parameters
    return is_home or (not url.has_id_parameter and (is_filter or url.is_reference))


def find_text_evidence(text: str, url: str) -> UnsafeEvidence | None:
    """Return the evidence that a link to `url` labelled `text` is a command, not a title."""
    if _LOGOUT_TEXT.fullmatch(text):
        # A script may do the logout, with the link leading to the home page or the login form.
        is_link_only = _is_navigation(parse_url(url)) or is_login_url(url)
        return UnsafeEvidence(SkipReason.LOGOUT, "the link's text", is_link_only)
    label = _RECORD_NAME.sub("", text[:300])
    words = [word for word in split_words(label[:60]) if word != "the"]
    idiom_verb, setter_verb = find_idiom_verb(words), find_setter_verb(words)
    verb = (is_command(words) and find_verb(words[:1])) or idiom_verb or setter_verb
    if not verb:
        return None
    parsed = parse_url(url)
    has_operand = _has_operand(parsed)
    # Without an operand, `Remove "Powered by" footer` is the title of an article.
    if label != text[:300] and not has_operand:
        return None
    # A search term, or a wiki page's name as in id=howto:delete.
    is_name = any(split_words(value.rpartition(":")[2]) == words for _, value in parsed.parameters)
    if _is_navigation(parsed) or is_name or "(" in label:
        return None
    verb = "trash" if words[-1] == "trash" else verb
    if verb in STRONG_VERBS or words[-1] in ("trash", "spam", "read"):
        is_unsafe = len(words) > 1 or verb not in ("trash", "spam") or parsed.has_record_id
    else:
        # "Cancel", "Reset" and "Clear" also lead from a form or a filter back to a page.
        is_back_link = words in (["cancel"], ["reset"], ["clear"], ["clear", "all"], ["retry"])
        is_applied = has_operand and bool(verb in CONTEXT_VERBS or setter_verb)
        is_unsafe = idiom_verb == words[0] or (is_applied and not is_back_link)
    return _build_label_evidence(verb, "the link's text", parsed) if is_unsafe else None


def is_read_request(url: ParsedUrl) -> bool:
    """Return whether the last path segment or a parameter of `url` names a read operation."""
    return _is_read_operation(url, dict(url.parameters))


def find_request_evidence(method: str, url: str, body: bytes) -> str | None:
    """Return the evidence that a script's non-GET request changes state, or None.

    A POST is unsafe unless its `url` or its `body` names a read operation.
    """
    if method in ("HEAD", "OPTIONS"):
        return None
    if method != "POST":
        return f"a script's {method[:10]} request"
    parsed = parse_url(url)
    for fields in _parse_body(body):
        query = fields.get("query")
        document = _GRAPHQL_NOISE.sub("", query) if isinstance(query, str) else ""
        if _GRAPHQL_MUTATION.search(document):
            return "a script's GraphQL mutation"
        if _GRAPHQL_QUERY.match(document):
            continue
        pairs = [(name, value) for name, value in fields.items() if isinstance(value, str)]
        posted_url = parsed._replace(parameters=pairs)
        if find_verb_evidence(parsed) or find_parameter_evidence(posted_url):
            return "a state-changing verb in a script's POST request"
        if not _is_read_operation(parsed, dict(parsed.parameters) | fields):
            return "a script's POST request that names no read operation"
    return None


def _is_read_operation(url: ParsedUrl, fields: Mapping[str, Any]) -> bool:
    operations = [url.name, *(str(fields.get(name, "")) for name in _OPERATION_FIELDS)]
    phrases = [words for words in map(split_words, operations) if words]
    for words in phrases:
        is_write = find_verb(words) or WRITE_WORDS.intersection(words) or "mutation" in words
        if is_write and words[0] not in ("get", "list", "search", "find", "fetch", "load"):
            return False
    # /messages/7/read and /posts/7/view record that something was seen.
    if url.name in ("read", "view") and url.has_record_id:
        return False
    if any("graphql" in segment.lower() for segment in url.segments):
        return True
    phrases += map(split_words, url.segments[-2:-1])
    if not url.has_record_id and any(_SESSION_WORDS.intersection(words) for words in phrases):
        return True
    # A field named `content` or `data` is as likely to contain a value to store.
    names = {word for name in fields for word in split_words(name)} - {"content", "data", "read"}
    return "q" in fields or not READ_WORDS.isdisjoint(names.union(*phrases))


def _parse_body(body: bytes) -> Iterator[dict[str, Any]]:
    """Yield the fields of each operation in a JSON, GraphQL or form body, and at least one."""
    text = body[:_MAX_BODY_SIZE].decode(errors="replace")
    try:
        parsed = json.loads(text)
    except ValueError, RecursionError:
        if re.match(r"\s*(\{|(query|mutation)[\s({])", text):
            parsed = {"query": text}
        elif text.startswith("--"):
            parsed = dict(re.findall(r' name="([^"\r]{1,100})"\r\n\r\n([^\r]*)', text))
        else:
            parsed = dict(parse_qsl(text))
    for operation in parsed if isinstance(parsed, list) and parsed else [parsed]:
        yield operation if isinstance(operation, dict) else {}
