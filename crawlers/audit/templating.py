"""The Jinja environment for reports and the dashboard. It escapes every value."""

import json
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from crawlers.storage.export.rows import open_atomic


def read_asset(name: str) -> str:
    """Return the text of `templates/NAME`, also if the package is a zipped egg."""
    return files("crawlers").joinpath("templates", name).read_text("utf-8")


@cache
def get_template_environment() -> Environment:
    environment = Environment(
        loader=FunctionLoader(read_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["asset"] = lambda name: Markup(read_asset(name))
    environment.filters["number"] = lambda value: "–" if value is None else f"{value:,.0f}"
    environment.filters["format_timestamp"] = lambda text: (
        f"{text[:10]} {text[11:16]} UTC" if text else ""
    )
    environment.filters["format_value"] = _format_value
    return environment


def write_template(name: str, path: Path, /, **context: object) -> None:
    """Render the template `name` with `context`, and replace `path` atomically."""
    chunks = get_template_environment().get_template(name).generate(context)
    with open_atomic(path) as file:
        file.writelines(chunk.encode(errors="replace") for chunk in chunks)


def _format_value(value: object) -> str:
    if isinstance(value, list) and all(isinstance(element, str) for element in value):
        return " ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
