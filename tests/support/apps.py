"""Real React and Vue apps. `make services` bundles them."""

import json

from tests.support.project import ROOT
from tests.support.site import StubResponse

BUNDLES = ROOT / ".services" / "apps"


def build_app_shell(router="history"):
    return (
        "<!doctype html><html><head><meta charset=utf-8><title>App</title></head><body>"
        f'<div id="app" data-router="{router}"></div><script src="/app.js"></script></body></html>'
    )


def build_item(number, route_count):
    return {
        "title": f"Item {number}",
        "paragraphs": [
            f"Paragraph {index} of item {number} says {'more ' * 40}" for index in range(8)
        ],
        "related": list(range(number * 4 + 1, min(number * 4 + 5, route_count))),
    }


def build_app_files(framework, route_count, router="history"):
    data = {
        f"/api/{index}.json": json.dumps(build_item(index, route_count))
        for index in range(route_count)
    }
    return {
        "/": build_app_shell(router),
        "/app.js": (BUNDLES / f"{framework}.js").read_text(),
        **data,
    }


def build_app_site(framework, route_count, router="history", deep_links=True):
    """Return the pages for a StubSite. With `deep_links`, every path serves the app shell."""
    content_types = {"js": "text/javascript", "json": "application/json"}
    return {
        path: StubResponse(body, type=content_types.get(path.rpartition(".")[2], "text/html"))
        for path, body in build_app_files(framework, route_count, router).items()
    } | (
        {"*": build_app_shell(router), "/robots.txt": StubResponse(status=404)}
        if deep_links
        else {}
    )
