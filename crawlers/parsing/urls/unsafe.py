"""Finds evidence in a URL that requesting it would change state on the site.

Each `find_*` function returns the evidence in a few words, or None. Evidence is stored, so it
contains only vocabulary and parameter names, and never a parameter's value.
"""

import re
from collections.abc import Collection
from urllib.parse import parse_qsl, unquote

from crawlers.parsing.urls.csrf import find_token_evidence
from crawlers.parsing.urls.structure import (
    APPLICATION_SECTION,
    ASSET_SUFFIX,
    DATE_PATH,
    DOCUMENT_SUFFIX,
    RECORD_ID,
    REFERENCE_SECTION,
    SCRIPT_SUFFIX,
    ParsedUrl,
)
from crawlers.parsing.urls.verbs import (
    CONTEXT_VERBS,
    OBJECTS,
    PARTICLES,
    READ_WORDS,
    STRONG_VERBS,
    find_idiom_verb,
    find_setter_verb,
    find_verb,
    is_command,
    is_object,
    split_words,
)

LOGOUT_WORDS = r"(log|sign)[-_ ]?(out|off)"

_LOGOUT_NAME = re.compile(rf"([a-z]+[-_.:])?(user|do)?{LOGOUT_WORDS}(\.\w+)?", re.I)
_SEARCH_PARAMETER = re.compile(r"[qsk]|query|search\w*|term|keywords?|tags?|highlight|title", re.I)
_COMMAND_PARAMETER = re.compile(
    r"(\w*[_-]|sub|bulk|fuse)?(action|cmd|command|task|op|operation|method)2?|"
    r"act|do|mode|func|function|sa|a|event|wc-ajax",
    re.I,
)
_ROUTE_PARAMETERS = frozenset({"q", "r", "route", "rest_route", "path", "_route"})
_ADD_TO = re.compile(r"add[-_]?(to|2)[-_]?(cart|basket|bag|wishlist|compare)", re.I)
_ENDPOINT = re.compile(
    r"/((cart|basket|wishlist|compare|product_compare)/(index/)?(add|change)(?=/|$)|form_key(?=/)|"
    r"post-new\.php|(wp-)?cron\.php|run-cron|buildWithParameters|quietDown|safeExit)|"
    r"/job/[^/]+/(build|polling)/?$"
)
_SQL_WRITE = re.compile(r"\s*(delete|drop|truncate|update|insert|alter|create)\s", re.I)
_OPTION_VERBS = frozenset({"reset", "clear", "retry", "vote", "mark"})
_COMMAND_VERBS = (STRONG_VERBS | CONTEXT_VERBS) - {"mark", "trash"}
"""Excludes a given name, as in /users/7/mark-smith, and the name of a listing."""
_MAX_COMMAND_WORDS = 4
_HELP_ARTICLE = re.compile(
    r"/(kb|knowledge-?base|faqs?|help|how-?to|guides?|tutorials?)(/articles?)?/\d+/"
    r"[a-z]+(-my)?-(account|profile|subscription|membership|order|payment|password|cache)/?$"
)
"""The slug is a title, because its object is not something that an article has."""
_ACCOUNT_COLLECTION = re.compile(r"(user|account|member|customer|order|invoice)s?", re.I)


def parse_url(url: str) -> ParsedUrl:
    """Split a resolved HTTP(S) `url` into decoded parts.

    A hash route extends the path and the query. A matrix parameter such as `;id=2` extends the
    query, and one that is a verb, as in `/item/2;delete`, becomes a segment.
    """
    address, _, route = url.partition("#")
    address, _, query = address.partition("?")
    route, _, route_query = route.partition("?")
    host, _, path = address.partition("://")[2].partition("/")
    if route[:1] in ("/", "!"):
        path, query = f"{path}/{route.lstrip('!')}", f"{query}&{route_query}"
    segments = []
    for segment, *matrix_parameters in (part.split(";") for part in path.split("/") if part):
        segments.append(unquote(segment))
        for parameter in matrix_parameters:
            if "=" in parameter:
                query += f"&{parameter}"
            elif find_verb(split_words(command := unquote(parameter))):
                segments.append(command)
    return ParsedUrl(host, segments, parse_qsl(query.replace(";", "&"), keep_blank_values=True))


def is_logout_url(url: ParsedUrl) -> bool:
    """Return whether the path or the query of `url` names a logout."""
    # A site served under /docs/ has its real logout there, so one such section is not enough.
    sections = [*filter(REFERENCE_SECTION.fullmatch, url.segments[:-1])]
    is_documented = len(sections) + bool(DOCUMENT_SUFFIX.search(url.name)) > 1
    is_tag = url.segments[-2:-1] in (["tag"], ["tags"], ["tagged"])
    is_page = is_tag or ASSET_SUFFIX.search(url.name) or is_documented
    names = [] if is_page else [*url.segments]
    for name, value in url.parameters:
        is_search = _SEARCH_PARAMETER.fullmatch(name) and not re.search("[/:]", value)
        names += [] if is_search else [name, *value.split("/")]
    return any(map(_LOGOUT_NAME.fullmatch, names))


def find_url_evidence(url: ParsedUrl, session_parameters: Collection[str] = ()) -> str | None:
    """Find a state-changing verb or a CSRF token, other than `session_parameters`, in `url`."""
    return find_verb_evidence(url) or find_token_evidence(url, session_parameters)


def find_verb_evidence(url: ParsedUrl) -> str | None:
    """Find a state-changing verb in the path or the query of `url`."""
    if ASSET_SUFFIX.search(url.name):
        return None
    return _find_path_evidence(url) or find_parameter_evidence(url)


def find_parameter_evidence(url: ParsedUrl) -> str | None:
    """Find a state-changing verb in the name or the value of a parameter of `url`."""
    for name, value in url.parameters:
        if verb := _find_parameter_verb(url, name, value):
            return f"the verb {verb} in the query"
    return None


def _find_parameter_verb(url: ParsedUrl, name: str, value: str) -> str | None:
    if name == "_method":
        return value.upper() if value.lower() in ("post", "put", "patch", "delete") else None
    if name == "sql_query" and (statement := _SQL_WRITE.match(value)):
        return statement[1].upper()
    if _ADD_TO.fullmatch(name):
        return "add"
    if name in _ROUTE_PARAMETERS and "/" in value and " " not in value:
        return _find_path_verb(url._replace(segments=[*filter(None, re.split("[/.|]", value))]))
    if _COMMAND_PARAMETER.fullmatch(name):
        words = split_words(value)
        if _ADD_TO.search(value):
            return "add"
        is_read = bool(words) and (words[0] in READ_WORDS - {"page", "content", "data", "config"})
        return None if is_read else find_verb(words) or find_setter_verb(words)
    words = split_words(name)
    # In `setstatus=0` the value is the new state, and does not switch the command off.
    if url.has_record_id and (verb := find_setter_verb(words)):
        return verb
    verb = find_verb(words)
    if not verb or not is_command([word for word in words if word not in ("id", "ids")]):
        return None
    if value.lower() in ("0", "false", "no"):
        return None
    if verb in STRONG_VERBS or (verb in CONTEXT_VERBS and verb not in _OPTION_VERBS):
        return verb
    has_object = len(words) > 1 or words[0] != verb or is_object(value)
    return verb if verb in CONTEXT_VERBS and (has_object or url.has_id_parameter) else None


def _find_path_evidence(url: ParsedUrl) -> str | None:
    if not DOCUMENT_SUFFIX.search(url.name) and (endpoint := _ENDPOINT.search(url.path)):
        return f"the endpoint {endpoint[1] or endpoint[6]}"
    verb = _find_path_verb(url)
    return verb and f"the verb {verb} in the path"


def _find_path_verb(url: ParsedUrl) -> str | None:
    if _HELP_ARTICLE.search(url.path) and url.is_reference and not url.parameters:
        url = url._replace(segments=url.segments[:-1])
    for index, segment in enumerate(url.segments):
        stem = DOCUMENT_SUFFIX.sub("", SCRIPT_SUFFIX.sub("", segment))
        if _ADD_TO.fullmatch(stem) and not url.is_reference:
            return "add"
        words = split_words(stem)
        verb = len(words) <= _MAX_COMMAND_WORDS and find_verb(words)
        if verb and _is_command_segment(url, index, words, verb):
            return verb
        if (verb := _find_phrase_verb(url, index, words)) and not url.is_reference:
            return verb
    return None


def _find_phrase_verb(url: ParsedUrl, index: int, words: list[str]) -> str | None:
    """Return the verb if the segment at `index`, split into `words`, is an idiom or a setter."""
    preceding, following = url.segments[:index], url.segments[index + 1 :]
    if not following:
        subject = [segment.lower() for segment in preceding[-1:]]
        if verb := find_idiom_verb(words) or find_idiom_verb(subject + words):
            return verb
    follows_id = any(map(RECORD_ID.fullmatch, preceding[-1:]))
    has_id = follows_id or url.has_id_parameter or any(map(RECORD_ID.fullmatch, following[:1]))
    if has_id and (verb := find_setter_verb(words)):
        return verb
    # An account or an order has no title, so a slug after its ID is a command with any object.
    is_account = follows_id and any(map(_ACCOUNT_COLLECTION.fullmatch, preceding[-2:-1]))
    is_verb = bool(words) and words[0] in _COMMAND_VERBS
    return words[0] if is_account and is_verb else None


def _is_command_segment(url: ParsedUrl, index: int, words: list[str], verb: str) -> bool:
    """Return whether the segment at `index`, which has `verb`, is a command, not a title."""
    segment = url.segments[index]
    preceding, following = url.segments[:index], url.segments[index + 1 :]
    is_dated = DATE_PATH.search(url.path)
    follows_id = bool(preceding and RECORD_ID.fullmatch(preceding[-1]) and not is_dated)
    # Magento writes parameters as segments: /delete/id/7/.
    precedes_id = any(map(RECORD_ID.fullmatch, following[:2])) and not is_dated
    has_id = follows_id or precedes_id or url.has_id_parameter
    is_script = SCRIPT_SUFFIX.search(segment) is not None
    if DOCUMENT_SUFFIX.search(segment):
        return verb in STRONG_VERBS and is_command(words) and url.has_id_parameter
    if not is_command(words):
        # In /questions/7/remove-duplicates the segment is a title, as an identifier is not.
        is_identifier = "-" not in segment or precedes_id or url.has_id_parameter
        is_applied = (has_id and is_identifier) or is_script
        return verb in STRONG_VERBS and verb != "trash" and is_applied and not url.is_reference
    if verb not in STRONG_VERBS and verb not in CONTEXT_VERBS:
        if url.is_reference or verb in ("update", "copy", "move"):
            return False
        return not following and (follows_id or (is_script and url.has_id_parameter))
    if has_id:
        return True
    if url.is_reference and not is_script:
        return False
    if verb in STRONG_VERBS:
        # Without an ID, /trash lists what was deleted.
        return words != ["trash"]
    has_object = not PARTICLES.issuperset({*words} - {verb})
    follows_object = not OBJECTS.isdisjoint(preceding[-1:])
    return has_object or follows_object or any(map(APPLICATION_SECTION.fullmatch, preceding))
