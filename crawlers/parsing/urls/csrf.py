"""Finds CSRF tokens in URLs. A link usually carries one only if it changes state."""

import re
from collections.abc import Collection

from crawlers.parsing.urls.structure import ASSET_SUFFIX, ID_PARAMETER, RECORD_ID, ParsedUrl
from crawlers.parsing.urls.verbs import WRITE_WORDS, find_setter_verb, find_verb, split_words

_CSRF_PARAMETER = re.compile(
    r".*([cx]srf|nonce).*|_token|(authenticity|form|atl|security|request)_?token|sesskey|sectok|"
    r"form_?(key|hash)|(jenkins-|\.)?crumb|__requestverificationtoken|my_post_key|_authenticator",
    re.I,
)
# `token` and `hash` have other uses, so the value must have the form that Drupal, MediaWiki,
# phpMyAdmin or phpBB gives it.
_CSRF_PAIR = re.compile(r"token=([\w-]{43}|.*\+\\|[\da-f]{32})|hash=[\da-f]{8}", re.S)
_JOOMLA_TOKEN = re.compile(r"[\da-f]{32}=1")
_PAGINATION = re.compile(r"(page|paged|page_?(no|num|number)|offset)=\d+", re.I)
_CONTROLLER = re.compile(r"(controller|tab)=\w+")
_LIST_OPTION = re.compile(
    r"(limit|per_?page|page_?size)=\d+|(q|search|lang|sort|sort_?by|order_?by)=[^/]*|"
    r"(order|dir|direction)=(asc|desc)",
    re.I,
)
_VIEW_COMMAND = re.compile(r"(action|task|do|op)=(index|list|view|show)|view[a-z_]+=")
_TASK_WORDS = WRITE_WORDS | {"cron", "import", "backup", "migrate", "optimize", "generate"}


def find_token_evidence(url: ParsedUrl, session_parameters: Collection[str] = ()) -> str | None:
    """Return the evidence of a CSRF token in `url`, unless the rest of it only selects a view.

    `session_parameters` are on every URL of the site, and are ignored.
    """
    # OpenID Connect has a nonce too.
    if ASSET_SUFFIX.search(url.name) or any(name == "client_id" for name, _ in url.parameters):
        return None
    parameters = [pair for pair in url.parameters if pair[0] not in session_parameters]
    tokens = [pair for pair in parameters if _is_csrf_token(*pair)]
    others = [pair for pair in parameters if not _is_csrf_token(*pair)]
    if not tokens or _is_read_only_view(url._replace(parameters=others)):
        return None
    name, value = tokens[0]
    if _JOOMLA_TOKEN.fullmatch(f"{name}={value}"):
        return "a CSRF token in the query"
    return f"a CSRF token in the parameter {name[:40]}"


def _is_csrf_token(name: str, value: str) -> bool:
    pair = f"{name}={value}"
    is_named = _CSRF_PARAMETER.fullmatch(name) and "announce" not in name.lower()
    return bool(value and (is_named or _CSRF_PAIR.fullmatch(pair) or _JOOMLA_TOKEN.fullmatch(pair)))


def _is_read_only_view(url: ParsedUrl) -> bool:
    """Return whether every parameter of `url` selects a screen, or a page of a listing.

    Some admin software puts its token in every link. An unknown parameter may be a command, so
    only known forms pass, and a record ID only together with a command to view the record.
    """
    pairs = [f"{name}={value}" for name, value in url.parameters]
    is_view = any(map(_VIEW_COMMAND.fullmatch, pairs))
    has_selector, names = is_view, list(url.segments)
    for pair, (name, value) in zip(pairs, url.parameters, strict=True):
        is_id = ID_PARAMETER.fullmatch(name) or name.startswith("id_")
        if _PAGINATION.fullmatch(pair):
            has_selector = True
        elif _CONTROLLER.fullmatch(pair):
            has_selector = True
            names.append(value)
        elif not (
            _LIST_OPTION.fullmatch(pair) or _VIEW_COMMAND.fullmatch(pair) or (is_view and is_id)
        ):
            return False
    # In /posts/7/bump?page=2 the page number is only where the command returns to.
    has_record = any(map(RECORD_ID.fullmatch, url.segments))
    return has_selector and not has_record and not any(map(_names_task, names))


def _names_task(name: str) -> bool:
    words = split_words(name)
    return bool(find_verb(words) or find_setter_verb(words) or _TASK_WORDS.intersection(words))
