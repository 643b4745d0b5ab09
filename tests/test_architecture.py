"""The rules of docs/architecture.md that the import contract cannot express."""

import ast
import re

from scrapy.utils.misc import load_object

from crawlers import settings
from tests.support.project import ROOT

SOURCE_TREES = {
    path.relative_to(ROOT).as_posix(): ast.parse(path.read_text())
    for path in (ROOT / "crawlers").rglob("*.py")
}


def list_functions_that_call(name):
    return {
        (path, function.name)
        for path, tree in SOURCE_TREES.items()
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == name
    }


def test_only_from_crawler_looks_up_the_addon():
    callers = list_functions_that_call("get_addon") - {("crawlers/addon.py", "get_addon")}
    assert {name for _, name in callers} == {"from_crawler"}


def test_only_the_commit_extension_commits_the_live_batch():
    paths = {path for path, _ in list_functions_that_call("commit_batch")}
    offline_paths = {"crawlers/frontier/queue_admin.py", "crawlers/frontier/synchronizer.py"}
    assert paths - offline_paths == {"crawlers/extensions/commit.py"}


def test_every_component_is_listed_in_the_settings():
    tables = [settings.DOWNLOADER_MIDDLEWARES, settings.SPIDER_MIDDLEWARES, settings.EXTENSIONS]
    listed = {load_object(path).__name__ for table in tables for path in table}
    defined = {
        node.name
        for tree in SOURCE_TREES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef) and node.name.endswith(("Middleware", "Extension"))
    }
    assert defined == listed


def test_the_architecture_page_names_classes_that_exist():
    defined = {
        node.name
        for tree in SOURCE_TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
    }
    text = (ROOT / "docs/architecture.md").read_text()
    named = set(re.findall(r"\b(?:[A-Z][a-z]+){2,}\b", text))
    assert named - defined <= {"JavaScript", "NotConfigured", "WebSocket"}
