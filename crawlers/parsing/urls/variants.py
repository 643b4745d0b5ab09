"""Lists the patterns by which a URL may be a variant of another page. Most URLs are not one."""

import re
from enum import Enum, auto
from typing import NamedTuple
from urllib.parse import unquote


class PatternKind(Enum):
    PARAMETER = auto()
    """A query parameter with one class of values, such as `?sort=*`."""
    TERM = auto()
    """A query parameter with one value, such as `?action=edit`."""
    ADDRESS = auto()
    """A query parameter whose value is a URL, such as `?next=/*`."""
    QUERY = auto()
    """Any query of one path, such as `/editor?*`."""
    SUFFIX = auto()
    """The last path segment, such as `*/print`."""
    DIRECTORY = auto()
    """The path without its last segment, such as `/print/*`."""
    NUMBERING = auto()
    """A link to the next number. This kind and those below describe a link, and not a URL."""
    CALENDAR = auto()
    COMBINATION = auto()
    """A link that adds or changes a parameter or a path segment."""


class UrlPattern(NamedTuple):
    """A set of URLs. `key` identifies it, and `glob` is an `always` pattern that includes it."""

    kind: PatternKind
    key: str
    glob: str


class Variation(NamedTuple):
    """One part of a URL, with the patterns that it matches, from the narrowest to the widest."""

    name: str
    value: str
    base: str
    """The URL without this part."""
    patterns: list[UrlPattern]
    local_count: int = 1

    @property
    def local_patterns(self) -> list[UrlPattern]:
        """The patterns that apply to the URL's own path alone."""
        return self.patterns[: self.local_count]


_MAX_PARAMETERS = 16
_NUMBER = re.compile(r"-?\d+")
_NUMERIC_SEGMENT = re.compile(r"(?<=/)\d+(?=/|$)")
_KEYWORD = re.compile(r"[a-z_]{0,24}|[01]")
_VALUE_CLASS = re.compile(
    r"""(?P<number>\d{1,8}$)
    | (?P<url>/|%2F|https?(:|%3A)|.*(\?|%3F|=|%3D))
    | (?P<token>(?=.*\d)([\da-f.-]{9,}|\w{20,})$)
    | (?P<directory>.*?(/|%2F))
    | (?P<text>)""",
    re.I | re.X,
)
_DATE_IN_URL = re.compile(
    r"""(?<!\d)[12]\d{3}([-/]\d\d?){1,2}/?(\?|$)
    | =[12]\d{3}(-|/|%2F)\d\d?(?!\d)
    | [?&][\w.-]*?(?<![a-z])(month|year|date|day|week)=
    | calendar.*\d""",
    re.I | re.X,
)
_PAGE_PARAMETER = re.compile(r"pg?|.*(page|start|offset|skip|from).*|ofs", re.I)
_LOCALE_TERM = re.compile(r"(lang|language|locale|hl)=[a-z]{2,3}([-_]\w{2,4})?", re.I)
_TERM_SEPARATOR = re.compile(r"[.,|+;]|%2C|%7C", re.I)
_MIN_NUMBERING_DEPTH = 20
"""The depth from which any link to another path is `NUMBERING`."""


def unquote_repeatedly(url: str) -> str:
    """Decode nested percent-encoding, which a URL gains each time it is embedded in a query."""
    return unquote(re.sub("%(25)+", "%", url))


def split_query(url: str) -> tuple[str, list[str]]:
    """Return the address and the `name=value` terms of `url`, or of its hash route."""
    separator_index = url.find("?", url.find("#") + 1)
    if separator_index < 0:
        return url, []
    return url[:separator_index], url[separator_index + 1 :].split("&")


def join_query(address: str, terms: list[str]) -> str:
    return f"{address}?{'&'.join(terms)}" if terms else address


def classify_value(value: str) -> str:
    """Return `number`, `url`, `token`, `text`, or the directory of a value such as `Edit/Page`."""
    match = _VALUE_CLASS.match(value[:200])
    assert match and match.lastgroup
    return match["directory"] or match.lastgroup


def is_locale_term(term: str) -> bool:
    """Untranslated pages repeat the default language, which says nothing about other pages."""
    return bool(_LOCALE_TERM.fullmatch(term))


def list_parameter_variations(url: str) -> list[Variation]:
    address, terms = split_query(url)
    if not terms:
        return []
    # The patterns apply to this path, to its directory, and to the whole host.
    origin, *segments = _split_path(_NUMERIC_SEGMENT.sub("*", address))
    scopes = [_NUMERIC_SEGMENT.sub("*", address), f"{origin}/*"]
    if len(segments) > 2 or (len(segments) == 2 and address.endswith("/")):
        scopes.insert(1, f"{origin}/{segments[0]}/{segments[1]}/*")
    arity = "combined" if len(terms) > 1 else "alone"
    variations = []
    for index, term in enumerate(terms[:_MAX_PARAMETERS]):
        if is_locale_term(term):
            continue
        name, separator, value = term.partition("=")
        value_class = classify_value(value)
        prefix = name + separator + (value_class if value.startswith(value_class) else "")
        patterns: list[UrlPattern] = []
        local_count = 2 if _KEYWORD.fullmatch(value) else 1
        for scope in scopes:
            if local_count == 2:
                glob = f"{scope}?*{term}*"
                patterns.append(UrlPattern(PatternKind.TERM, f"{glob} {arity}", glob))
            glob = f"{scope}?*{prefix}*"
            if value_class == "url":
                patterns.append(UrlPattern(PatternKind.ADDRESS, f"{glob} url", glob))
            else:
                key = f"{glob} {'any' if value_class == 'token' else arity} {value_class}"
                patterns.append(UrlPattern(PatternKind.PARAMETER, key, glob))
        base = join_query(address, terms[:index] + terms[index + 1 :])
        variations.append(Variation(name, value, base, patterns, local_count))
    return variations


def build_query_pattern(url: str) -> UrlPattern:
    glob = f"{split_query(url)[0]}?*"
    return UrlPattern(PatternKind.QUERY, glob, glob)


def list_path_variations(url: str) -> list[Variation]:
    """Return the directory and the last segment of a `url` that has no query."""
    directory, _, segment = url.rstrip("/").rpartition("/")
    if directory.count("/") < 3:
        return []
    directory_glob = _NUMERIC_SEGMENT.sub("*", directory) + "/*"
    suffix_glob = f"{url[: url.index('/', 8)]}/*/{segment}*"
    directory_pattern = UrlPattern(PatternKind.DIRECTORY, directory_glob, directory_glob)
    variations = [Variation("", segment, "", [directory_pattern])]
    if not segment.isdigit():
        suffix_pattern = UrlPattern(PatternKind.SUFFIX, suffix_glob, suffix_glob)
        variations.append(Variation("/", segment, directory, [suffix_pattern]))
    return variations


def list_atoms(url: str) -> list[str]:
    """Return the values that a filter URL combines: those of its query, or its path segments."""
    address, terms = split_query(url)
    if not terms:
        return _split_path(address)[1:]
    pairs = (term.partition("=") for term in terms)
    return [
        f"{name}={atom.lstrip('-')}"
        for name, _, value in pairs
        for atom in _TERM_SEPARATOR.split(value)
    ]


def list_page_names(url: str) -> list[str]:
    """Return what may name a page in `url`: the query's values, or else the last path segment."""
    address, terms = split_query(url)
    values = [term.partition("=")[2] for term in terms] or [address.rstrip("/")]
    names = (value.replace("%2F", "/").replace("%3A", ":").rpartition("/")[2] for value in values)
    return [name for name in names if not name.isdigit()]


def list_changed_parameters(source: str, target: str) -> list[str]:
    """Return the parameters that `target` adds or changes, if it has the address of `source`."""
    (source_address, source_terms), (address, terms) = split_query(source), split_query(target)
    changed_terms = set(terms) - set(source_terms) if address == source_address else ()
    return [term.partition("=")[0] for term in changed_terms]


def find_page_parameter(source: str, target: str) -> str | None:
    """Return the name of the parameter by which `target` is a later page of `source`."""
    if len(names := list_changed_parameters(source, target)) != 1:
        return None
    name = names[0]
    source_terms, terms = (
        dict(term.partition("=")[::2] for term in split_query(url)[1]) for url in (source, target)
    )
    previous, value = source_terms.get(name, ""), terms[name]
    if classify_value(value) != "number":
        return None
    is_next = previous.isdecimal() and len(previous) < 9 and int(value) > int(previous)
    is_named = _PAGE_PARAMETER.fullmatch(name) and (is_next or (not previous and int(value) > 0))
    # A number that doubles is the size of a listing, and not a position in it.
    is_position = is_next and (int(previous) < 2 or int(value) != 2 * int(previous))
    return name if is_named or (is_position and len(terms) <= 2) else None


def classify_link(source: str, target: str, depth: int) -> UrlPattern | None:
    """Return the pattern of a link that may be one of an infinite series."""
    (source_address, source_terms), (address, terms) = split_query(source), split_query(target)
    if _DATE_IN_URL.search(target, 8) and _DATE_IN_URL.search(source, 8):
        kind = PatternKind.CALENDAR
    elif terms and address == source_address:
        is_numbering = find_page_parameter(source, target)
        kind = PatternKind.NUMBERING if is_numbering else PatternKind.COMBINATION
    elif not terms and not source_terms and _is_path_combination(source, target):
        glob = "/".join(_split_path(target)[:2]) + "/*"
        return UrlPattern(PatternKind.COMBINATION, f"{glob} combination", glob)
    elif depth >= _MIN_NUMBERING_DEPTH:
        kind = PatternKind.NUMBERING
    else:
        return None
    path_index = address.index("/", 8)
    glob = address[:path_index] + _NUMBER.sub("*", address[path_index:]) + ("?*" if terms else "")
    if kind == PatternKind.NUMBERING and not terms and "*" not in glob:
        glob = "/".join(_split_path(address)[:-1] or [address[:path_index]]) + "/*"
    return UrlPattern(kind, f"{glob} {kind.name.lower()}", glob)


def _is_path_combination(source: str, target: str) -> bool:
    """Return whether `target` adds segments to `source`, or replaces one of three or more."""
    source_segments, segments = _split_path(source)[1:], _split_path(target)[1:]
    added_count = len(segments) - len(source_segments)
    if added_count < 0 or not source_segments or segments[0] != source_segments[0]:
        return False
    added, removed = set(segments) - set(source_segments), set(source_segments) - set(segments)
    if segments[-1].isdigit() and (added <= {segments[-1], "page"}):
        return False
    return not removed if added_count else len(removed) <= 1 and len(segments) >= 3


def _split_path(address: str) -> list[str]:
    """Return the origin and the non-empty path segments."""
    path_index = address.index("/", 8)
    return [address[:path_index], *filter(None, address[path_index:].split("/"))]
