"""Text from a site cannot send control sequences to a terminal, in any command or format."""

import csv
import json
import os
import pty
import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from crawlers.terminal import escape_json
from tests.support.faulty import build_anchor, build_valid_page

PAYLOAD = "\x1b]0;title\x07\x9b31m\x7f\u202e"
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
SPIDER = """
import crawlers

class Titles(crawlers.SiteSpider):
    name = "titles"

    def parse(self, response):
        self.logger.warning("Body: %s", response.text)
"""


def run_on_terminal(project, *command):
    """Return what the command sends to a pseudo-terminal, without the status line's codes."""
    controller, terminal = pty.openpty()
    process = project.start(*command, stdout=terminal, stderr=terminal)
    os.close(terminal)
    output = b""
    # Linux reports the end of a pseudo-terminal's output as EIO.
    with suppress(OSError):
        while data := os.read(controller, 65536):
            output += data
    os.close(controller)
    process.communicate()
    assert process.returncode == 0, output
    return output.decode().replace("\r\x1b[K", "").replace("\r", "")


def test_no_command_sends_control_characters_to_a_terminal(project, serve):
    path = "/%1B%5D0;title%07%C2%9B"
    site = serve(
        {
            "/": build_valid_page(
                "home", build_anchor(path, PAYLOAD) + build_anchor(f"http://[{PAYLOAD}")
            ),
            path: build_valid_page("a"),
        }
    )
    project.crawl(site.url)
    site.pages[path] = build_valid_page("a", title=PAYLOAD)
    project.write_file("titles.py", SPIDER)
    commands = [
        *(f"crawl site -a url={site.url} -o -:{kind}" for kind in ("csv", "jsonl", "json")),
        f"runspider titles.py -a url={site.url}",
        *(f"query pages --format {kind}" for kind in ("table", "csv", "json")),
        *("export pages", "export links", "tree", "tree --format markdown", f"why {path}"),
    ]
    with project.open() as crawl:
        commands += [f"diff {crawl.name}", f"diff {crawl.name} --format csv"]
    for command in commands:
        output = run_on_terminal(project, *command.split())
        assert re.search(r"\\(x|u00)1b", output) and not CONTROL_CHARACTERS.search(output), command

    assert "\x1b" not in project.run("query", "pages", "--format", "csv")
    assert PAYLOAD in [
        json.loads(line)["title"] for line in project.run("export", "pages").splitlines()
    ]
    with (project.directory / "redirected.csv").open("w+") as file:
        process = project.start("query", "pages", "--format", "csv", stdout=file)
        process.communicate()
        file.seek(0)
        assert PAYLOAD in [row["title"] for row in csv.DictReader(file)]


@given(st.text(st.sampled_from([*PAYLOAD, *'\\"\né😀', "\ud800"])))
def test_escaped_json_has_the_same_value(text):
    escaped = escape_json(json.dumps([text], ensure_ascii=False))
    assert json.loads(escaped.encode()) == [text] and not CONTROL_CHARACTERS.search(escaped)
