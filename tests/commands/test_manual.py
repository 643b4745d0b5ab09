"""Runs the manual's `scrapy` commands as they are written, against a local site."""

import re
import shlex
from itertools import pairwise

import pytest

from tests.support.project import ROOT
from tests.support.site import StubResponse, build_tree_site

# These are interactive or write into the checkout, and have their own tests.
EXCLUDED_COMMANDS = re.compile(r"scrapy (login|dashboard|genspider|crawl shop)|login=")


def extract_commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    lines = re.findall(r"^(?:\w+=\S+ )?scrapy .*", "".join(blocks), re.M)
    return [line for line in lines if not EXCLUDED_COMMANDS.search(line)]


def respond_after_login(request):
    if request.body or request.headers["Cookie"]:
        return StubResponse('<a href="/logout">Log out</a>', headers={"Set-Cookie": "sid=1"})
    return "<form method=post><input name=log><input name=pwd type=password></form>"


PAGES = list(filter(extract_commands, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(page, project, serve):
    site = serve(build_tree_site(5) | {"/pricing": "<title>Pricing</title>"})
    site.pages["/wp-admin/"] = respond_after_login
    commands = extract_commands(page)
    if "scrapy crawl " not in commands[0] or "scrapy diff " in page.read_text():
        project.crawl(site.url)
    for line in commands:
        for name in re.findall(r"\b[ab]\.sqlite", line):
            project.run("copy", "--to", name)
        local_command = re.sub(r"(https://)?[\w.]*example\.com", site.url, line).replace(
            "=59m", "=1s"
        )
        assert {*re.findall(r"https?://[^/\s]+", local_command)} <= {site.url}
        argv = shlex.split(local_command, comments=True)
        program_index = argv.index("scrapy")
        project.environment |= dict(assignment.split("=") for assignment in argv[:program_index])
        assert project.run(*argv[program_index + 1 :]).strip(), line
        for flag, name in pairwise(argv):
            if flag in ("-o", "-O", "--to"):
                assert (project.directory / name).stat().st_size, line
    assert "/" in site.requested_paths
