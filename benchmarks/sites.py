"""The sites to crawl, served by nginx on loopback."""

import json
import random
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from string import Template, ascii_lowercase

from tests.support.apps import build_app_files, build_item
from tests.support.servers import find_free_port, run_server

PYTHON_DOCS = Path("/usr/share/doc/python3.11/html")
POSTGRESQL_DOCS = Path("/usr/share/doc/postgresql-doc-15/html")
SQLITE_DOCS = Path("/usr/share/doc/sqlite3")
CACHE = Path(__file__).parents[1] / ".services" / "sites"


def generate_site(pages):
    """Return a directory of `pages` pages of about 27 KB, with 30 shared and 50 own links."""
    directory = CACHE / f"generated-{pages}"
    if (directory / "index.html").exists():
        return directory
    (directory / "p").mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    words = ["".join(rng.choices(ascii_lowercase, k=rng.randint(2, 9))) for _ in range(3000)]
    paragraphs = [" ".join(rng.choices(words, k=70)) for _ in range(5000)]

    def build_link(number):
        href = f"/p/{number}.html" if number else "/index.html"
        return f'<a href="{href}">{words[number % 3000]} {number}</a>'

    menu = "".join(f"<li>{build_link(number)}</li>" for number in range(30))
    for number in reversed(range(pages)):
        targets = [(number * 4 + step) % pages for step in range(1, 5)]
        targets += rng.choices(range(pages), k=46)
        text = "".join(
            f"<p>{rng.choice(paragraphs)} {build_link(target)}</p>\n" for target in targets
        )
        (directory / (f"p/{number}.html" if number else "index.html")).write_text(
            f"<!doctype html><html><head><meta charset=utf-8><title>Page {number}</title></head>"
            f"<body><nav><ul>{menu}</ul></nav><main><h1>Page {number}</h1>{text}</main></html>"
        )
    return directory


def generate_app_site(framework, routes):
    return _write_files(CACHE / f"{framework}-{routes}", build_app_files(framework, routes))


def generate_mixed_site(pages):
    """Every page runs the site's one script. On every twentieth, that fetches the content."""
    script = Path(__file__).with_name("mixed.js").read_text()
    files = {"/site.js": script}
    for number in range(pages):
        data = build_item(number, pages)
        links = "".join(
            f'<li><a href="/p/{target}.html">Item {target}</a></li>' for target in data["related"]
        )
        text = "".join(f"<p>{paragraph}</p>" for paragraph in data["paragraphs"])
        content = f"<article><h1>{data['title']}</h1>{text}<ul>{links}</ul></article>"
        if number % 20 == 7:
            files[f"/api/{number}.json"] = json.dumps(content)
            content = f'<div data-source="/api/{number}.json"></div>'
        files[f"/p/{number}.html" if number else "/"] = (
            f"<!doctype html><meta charset=utf-8><title>{data['title']}</title>"
            f'<nav><a href="/">Home</a></nav>{content}<script src="/site.js"></script>'
        )
    return _write_files(CACHE / f"mixed-{pages}", files)


def _write_files(directory, files):
    for name, text in files.items():
        path = directory / (name.lstrip("/") or "index.html")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return directory


@contextmanager
def serve_with_nginx(directory, log=None, extra_config=""):
    """Serve `directory`, and yield the URL of its index.html. `log` gets each response's size."""
    port = find_free_port()
    template = Template(Path(__file__).with_name("nginx.conf").read_text())
    with tempfile.TemporaryDirectory() as work_directory:
        user = subprocess.check_output(["id", "-un"], text=True).strip()
        config = Path(work_directory, "nginx.conf")
        config.write_text(
            template.safe_substitute(
                port=port,
                root=directory,
                user=user,
                extra_config=extra_config,
                log=f"{log} sizes" if log else "off",
            )
        )
        with run_server(["nginx", "-p", work_directory, "-c", config, "-e", "error.log"], port):
            yield f"http://127.0.0.1:{port}/index.html"
