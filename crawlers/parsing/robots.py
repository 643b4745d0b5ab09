"""Parses robots.txt (RFC 9309), and the directives of meta robots and `X-Robots-Tag`."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from crawlers.parsing.urls.escapes import normalize_escape

MAX_ROBOTS_SIZE = 512_000

_FIELD_LINE = re.compile(r"^[ \t]*([a-z-]+(?: agent)?)(?:[ \t]*:|[ \t]+)([^#\n]*)", re.I | re.M)
_AGENT_TOKEN = re.compile(r"\w[\w-]*", re.ASCII)
_ESCAPE = re.compile(r"%[\da-f]{2}|[^!-~]|[\"'<>`{}|^]", re.I)
_COMPATIBLE_PRODUCT = re.compile(r"\bcompatible; *(?!msie\b)(\w[\w-]*)", re.ASCII)
_AGENT_COMMENT = re.compile(r"\([^)]*\)|\S*(://|@)\S*|/\S*")
_BROWSER_PRODUCT = re.compile(
    r"mozilla|applewebkit|gecko|(headless)?chrom(e|ium)|safari|firefox|version|mobile|edge?|opr"
)
_VALUED_DIRECTIVES = ("max-", "unavailable_after")


def get_agent_tokens(user_agents: Iterable[str]) -> frozenset[str]:
    """Return the lower-case product tokens by which robots.txt can address `user_agents`."""
    return frozenset(filter(None, map(_find_product_token, user_agents)))


def _find_product_token(user_agent: str) -> str | None:
    """Return the first product, or the crawler's name in a value that imitates a browser's."""
    user_agent = user_agent.strip().lower()
    if user_agent.startswith("mozilla/") and (product := _COMPATIBLE_PRODUCT.search(user_agent)):
        return product[1]
    products = _AGENT_TOKEN.findall(_AGENT_COMMENT.sub(" ", user_agent))
    return next((name for name in products if not _BROWSER_PRODUCT.fullmatch(name)), None)


@dataclass(slots=True)
class _PathRule:
    is_allow: bool
    line: str
    pattern_length: int
    parts: list[str]
    """The literal substrings between the wildcards."""
    is_anchored: bool

    @classmethod
    def from_pattern(cls, is_allow: bool, pattern: str) -> _PathRule:
        line = f"{'Allow' if is_allow else 'Disallow'}: {pattern}".encode(errors="replace").decode()
        pattern = _ESCAPE.sub(normalize_escape, pattern)
        parts = [_unescape_wildcards(part) for part in pattern.removesuffix("$").split("*")]
        return cls(is_allow, line, len(pattern), parts, pattern.endswith("$"))

    def matches_path(self, path: str) -> bool:
        parts = self.parts
        if not path.startswith(parts[0]):
            return False
        position = len(parts[0])
        for part in parts[1 : -1 if self.is_anchored else None]:
            if (position := path.find(part, position)) < 0:
                return False
            position += len(part)
        if not self.is_anchored:
            return True
        if len(parts) == 1:
            return position == len(path)
        return path.endswith(parts[-1]) and len(path) - len(parts[-1]) >= position


def _unescape_wildcards(text: str) -> str:
    return text.replace("%2A", "*").replace("%24", "$")


@dataclass(slots=True)
class RobotsRules:
    """The rules of one robots.txt that apply to one crawler, most specific first."""

    rules: list[_PathRule] = field(default_factory=list)
    crawl_delay: float = 0
    sitemaps: list[str] = field(default_factory=list)

    def find_disallow_rule(self, url: str) -> str | None:
        """Return the `Disallow` line that forbids the resolved `url`, or None if it is allowed."""
        if not self.rules:
            return None
        path = url[url.index("/", 8) :].partition("#")[0]
        path = _unescape_wildcards(_ESCAPE.sub(normalize_escape, path))
        rule = next((rule for rule in self.rules if rule.matches_path(path)), None)
        return None if rule is None or rule.is_allow or path == "/robots.txt" else rule.line


def read_robots(body: bytes, agent_tokens: Collection[str]) -> RobotsRules:
    """Return the rules in `body` for `agent_tokens`, or those for `*` if no group names one."""
    if len(body) >= MAX_ROBOTS_SIZE:
        body = body[: body.rfind(b"\n", 0, MAX_ROBOTS_SIZE) + 1]
    body = re.sub(rb"^\xef(\xbb\xbf?)?", b"", body).replace(b"\r", b"\n")
    specific_rules, default_rules = RobotsRules(), RobotsRules()
    has_specific_group, in_group_header = False, False
    group_targets: list[RobotsRules] = []
    for name, value in _FIELD_LINE.findall(body.decode(errors="surrogateescape")):
        name, value = name.lower().replace("-", "").replace(" ", ""), value.strip()
        if name == "useragent":
            group_targets, in_group_header = group_targets if in_group_header else [], True
            if value.split()[:1] == ["*"]:
                group_targets.append(default_rules)
            elif (token := _AGENT_TOKEN.match(value)) and token[0].lower() in agent_tokens:
                group_targets.append(specific_rules)
                has_specific_group = True
        elif name == "sitemap":
            specific_rules.sitemaps.append(value)
        elif name in ("allow", "disallow"):
            in_group_header = False
            for target in _deduplicate(group_targets) if value else ():
                target.rules.append(_PathRule.from_pattern(name == "allow", value))
        elif name == "crawldelay" and (seconds := re.match(r"\d{1,9}(\.\d+)?|\.\d+", value)):
            for target in _deduplicate(group_targets):
                target.crawl_delay = target.crawl_delay or float(seconds[0])
    selected_rules = specific_rules if has_specific_group else default_rules
    selected_rules.sitemaps = specific_rules.sitemaps
    selected_rules.rules.sort(key=lambda rule: (rule.pattern_length, rule.is_allow), reverse=True)
    return selected_rules


def _deduplicate(group_targets: list[RobotsRules]) -> list[RobotsRules]:
    """Remove repeats in place, so that repeated `User-agent` lines cost linear time."""
    group_targets[:] = {id(target): target for target in group_targets}.values()
    return group_targets


def parse_directives(values: Iterable[str], agent_tokens: Collection[str]) -> set[str]:
    """Return the directives in the meta or header `values` that apply to `agent_tokens`.

    Directives that follow `NAME:` apply only to the crawler of that name.
    """
    directives: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            name, colon, rest = part.strip().partition(":")
            is_agent = colon and _AGENT_TOKEN.fullmatch(name.strip())
            if is_agent and not name.startswith(_VALUED_DIRECTIVES):
                applies, part = name.strip() in agent_tokens or name == "robots", rest
            if applies and ":" not in part:
                directives.update(part.replace(";", " ").split())
    return directives | {"noindex", "nofollow"} if "none" in directives else directives
