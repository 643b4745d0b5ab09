"""Page actions: the user's own `.js` and `.py` files."""

import inspect
import re
import runpy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crawlers.errors import UsageError
from crawlers.options.files import read_text
from crawlers.options.paths import expand_user_path
from crawlers.parsing.urls.patterns import UrlPatterns

_URLS_COMMENT = re.compile(r"^\s*//\s*urls?:(.*)", re.I | re.M)


@dataclass
class PageAction:
    """A function to run on each rendered page that matches `urls`, or on all if that is empty."""

    name: str
    run: Callable[[Any], Awaitable[object]]
    """Takes the Playwright page."""
    urls: UrlPatterns = field(default_factory=lambda: UrlPatterns(()))
    login_url: str | None = None
    """If set, the action runs only on that page, whenever a login is needed."""

    def matches_url(self, url: str) -> bool:
        return not self.login_url and (not self.urls or bool(self.urls.match(url)))


def read_actions(directory: Path | None) -> list[PageAction]:
    """Load the actions in `directory` in name order, except names that start with `_` or `.`."""
    if directory is None:
        return []
    try:
        paths = sorted(expand_user_path(directory).iterdir())
    except OSError as error:
        raise UsageError(
            f"Cannot read scripts={directory}: {error.strerror}. Pass a directory of page actions."
        ) from None
    loaders = {".js": _load_js_action, ".py": _load_python_action}
    actions = []
    for path in paths:
        if path.name[0] not in "._" and (load_action := loaders.get(path.suffix.lower())):
            try:
                actions.append(load_action(path))
            except UsageError:
                raise
            except Exception as error:
                raise UsageError(
                    f"The action {path} cannot be loaded: {type(error).__name__}: {error}. "
                    "Fix the file, or start its name with `_` to skip it."
                ) from None
    if not actions:
        raise UsageError(f"scripts={directory} holds no .js or .py file. Add one, or omit scripts.")
    return actions


def check_actions(actions: list[PageAction], render: str) -> None:
    """Raise UsageError for an action that `render` would never run. A login always runs."""
    for action in actions:
        if render.lower() == "never" and not action.login_url:
            raise UsageError(
                f"The action {action.name} needs a browser, so it conflicts with render=never, "
                "under which scripts may hold only actions with a LOGIN_URL. Remove one."
            )


def _split_patterns(text: str) -> list[str]:
    return re.sub(r",(\s|$)", " ", text).split()


def _load_js_action(path: Path) -> PageAction:
    source = read_text(path, "scripts")
    # The body of an async function may use `await` and `return`.
    function = f"async () => {{ {source}\n}}"
    patterns = _split_patterns(" ".join(_URLS_COMMENT.findall(source)))
    return PageAction(path.name, lambda page: page.evaluate(function), UrlPatterns(patterns))


def _load_python_action(path: Path) -> PageAction:
    namespace = runpy.run_path(str(path), run_name=path.stem)
    functions = {
        name: value
        for name, value in namespace.items()
        if inspect.iscoroutinefunction(value) and value.__module__ == path.stem and name[0] != "_"
    }
    if "run" not in functions and len(functions) != 1:
        raise UsageError(f"The action {path} must define `async def run(page)`.")
    urls = namespace.get("URLS", ())
    patterns = UrlPatterns(_split_patterns(urls) if isinstance(urls, str) else urls)
    function = functions.get("run") or functions.popitem()[1]
    return PageAction(path.name, function, patterns, namespace.get("LOGIN_URL"))
