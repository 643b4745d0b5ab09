"""Computes URL fingerprints, which are compared for deduplication and never requested."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote, unquote

from crawlers.parsing.urls.escapes import normalize_escape
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, resolve_url, split_fragment, strip_userinfo

TRACKING_PARAMS = (
    *("utm_*", "gclid", "gclsrc", "gad_source", "gbraid", "wbraid", "dclid", "_ga", "_gl"),
    *("fbclid", "igshid", "msclkid", "yclid", "twclid", "ttclid", "li_fat_id", "srsltid"),
    *("mc_cid", "mc_eid", "mkt_tok", "_hsenc", "_hsmi", "__hstc", "__hssc", "__hsfp"),
    *("phpsessid", "jsessionid", "aspsessionid*", "cfid", "cftoken", "oscsid", "zenid"),
)
# These names also identify content (a story, a conference session), so the value must look random.
_SESSION_ID = re.compile(r"(sid|sessid|session_?id)=((?=.*\d)[\da-z]{24,}|~secret-\w{6}~)", re.I)
_PATH_SESSION_ID = re.compile(r";jsessionid=[^/;]*", re.I)
_GUID = re.compile(r"(?<=/)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(?=/|$)", re.I)
_ESCAPE = re.compile(r"%[\da-fA-F]{2}|[\[\]|^{}`'\"]")


def _compile_globs(globs: Iterable[str]) -> re.Pattern[str]:
    escaped_globs = (glob.replace("[", "[[]") for glob in globs)
    return re.compile("|".join(map(fnmatch.translate, escaped_globs)) or "(?!)", re.I)


class UrlFingerprinter:
    """Rewrites and fingerprints URLs. The parameters are the options of the same names."""

    def __init__(
        self,
        drop_params: Iterable[str] = (),
        keep_params: Iterable[str] = (),
        ignore_case: bool = False,
        collapse_ids: bool = False,
        rewrite: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._dropped_names = _compile_globs([*TRACKING_PARAMS, *drop_params])
        self._kept_names = _compile_globs(keep_params)
        self._ignore_case = ignore_case
        self._collapse_ids = collapse_ids
        self._rewrite_rules = [
            (re.compile(pattern), replacement) for pattern, replacement in rewrite
        ]
        self.has_rewrite_rules = bool(rewrite)

    def rewrite_url(self, url: str) -> str | None:
        """Apply the `rewrite` rules to `url`. Return None if the result is malformed."""
        rewritten = url
        for pattern, replacement in self._rewrite_rules:
            rewritten = pattern.sub(replacement, rewritten)
        if rewritten == url:
            return url
        resolved = resolve_url(url, rewritten)
        return resolved and strip_userinfo(split_fragment(resolved)[0])

    def get_fingerprint(self, url: str) -> str:
        """Return a string that is equal for all equivalent forms of the resolved `url`."""
        if not url.startswith(HTTP_PREFIXES):
            return url
        path_start = url.index("/", 8)
        rest, hash_sign, route = _ESCAPE.sub(normalize_escape, url[path_start:]).partition("#")
        path, _, query = rest.partition("?")
        if ";" in path:
            path = _PATH_SESSION_ID.sub("", path)
        if self._collapse_ids:
            path, route = _GUID.sub("{id}", path), _GUID.sub("{id}", route)
        if self._ignore_case:
            path = re.sub("(%[89A-F].)+", _lowercase_escaped_text, path).lower()
        if query:
            # The sort is stable: repeated names keep their order, which can matter.
            significant = filter(self._is_significant, query.split("&"))
            parameters = sorted(significant, key=_get_parameter_name)
            query = "?" + "&".join(parameters) if parameters else ""
        return url[:path_start] + path + query + hash_sign + route

    def _is_significant(self, parameter: str) -> bool:
        name = unquote(_get_parameter_name(parameter))
        is_dropped = (
            not parameter or self._dropped_names.match(name) or _SESSION_ID.fullmatch(parameter)
        )
        return not is_dropped or bool(self._kept_names.match(name))


def _get_parameter_name(parameter: str) -> str:
    return parameter.partition("=")[0]


def _lowercase_escaped_text(match: re.Match[str]) -> str:
    return quote(unquote(match[0], errors="surrogateescape").lower(), errors="surrogateescape")
