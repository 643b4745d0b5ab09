"""Gathers arguments from `-a`, the environment and the config file, and validates them."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crawlers.errors import UsageError
from crawlers.options.files import read_lines, read_text
from crawlers.options.model import SECRET, CrawlOptions, get_option_names
from crawlers.options.paths import expand_user_path
from crawlers.parsing.urls.patterns import compile_pattern

_ENVIRONMENT_PREFIX = "CRAWLERS_"
_TABLE_OPTIONS = ("items", "properties", "patterns", "queries", "jobs")
_PATH_OPTIONS = ("url_file", "exclude_file", "login", "scripts", "technologies")


def gather_arguments(
    arguments: Mapping[str, Any], defaults: Mapping[str, Any] = {}
) -> dict[str, Any]:
    """Merge `arguments`, the environment, the config file and `defaults`, in that precedence.

    An empty value unsets an argument. Raise UsageError for an unknown name.
    """
    environment = {
        name.removeprefix(_ENVIRONMENT_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(_ENVIRONMENT_PREFIX) and value
    }
    # Scrapyd adds _job and _version.
    explicit = {name: value for name, value in arguments.items() if not name.startswith("_")}
    values = _check_names(environment, " in the environment") | _check_names(explicit, "")
    if config := values.get("config", defaults.get("config")):
        values = _read_config(Path(config)) | values
    values = {**defaults, **values}
    return {name: value for name, value in values.items() if value not in ("", None)}


def validate_options(values: Mapping[str, Any]) -> CrawlOptions:
    """Build the options from `values`, and append the patterns of `exclude_file` to `exclude`.

    Raise UsageError for the first invalid value. The message omits the value of a secret.
    """
    try:
        options = CrawlOptions(**values)
    except ValidationError as error:
        detail = error.errors()[0]
        cause = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if not detail["loc"]:
            raise UsageError(f"Bad arguments: {cause}.") from None
        name = str(detail["loc"][0])
        if name in _TABLE_OPTIONS:
            field_path = ".".join(str(key) for key in detail["loc"][:4] if "[" not in str(key))
            raise UsageError(f"Bad argument {field_path.removesuffix('.str')}: {cause}.") from None
        is_secret = name in {"url", *get_option_names(SECRET)}
        value_text = "" if is_secret else f"={str(values[name])[:80]!r}"
        raise UsageError(f"Bad argument {name}{value_text}: {cause}.") from None
    if options.exclude_file is None:
        return options
    exclude = (*options.exclude, *_read_patterns(options.exclude_file))
    return options.model_copy(update={"exclude": exclude})


def _check_names(values: dict[str, Any], source: str) -> dict[str, Any]:
    """Return `values`, or raise UsageError if one of its keys is not an option."""
    for name in values:
        if name not in CrawlOptions.model_fields:
            closest = difflib.get_close_matches(name.lower(), CrawlOptions.model_fields, 1, 0)[0]
            raise UsageError(f"Unknown argument {name[:80]!r}{source}. Did you mean {closest!r}?")
    return values


def _read_config(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads("\n".join(read_text(path, "config").splitlines()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"The config file {path} is not valid TOML: {error}.") from None
    values = {name.lower().replace("-", "_"): value for name, value in document.items()}
    jobs = values.get("jobs")
    for table in (values, *(jobs.values() if isinstance(jobs, dict) else ())):
        for name in _PATH_OPTIONS if isinstance(table, dict) else ():
            if isinstance(table.get(name), str):
                table[name] = path.parent / expand_user_path(table[name])
    return _check_names(values, f" in {path}")


def _read_patterns(path: Path) -> list[str]:
    lines = list(read_lines(path, "exclude_file"))
    for line_number, pattern in lines:
        try:
            compile_pattern(pattern)
        except ValueError as error:
            raise UsageError(f"{path}, line {line_number}: {error}.") from None
    return [pattern for _, pattern in lines]
