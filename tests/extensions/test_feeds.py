"""Feeds hold each row once and stay valid, whatever interrupts the run."""

import csv
import gzip
import json
import os
import pty
import resource
import signal
from xml.etree import ElementTree

import pytest

from tests.support.project import build_crawl_command, wait_until
from tests.support.site import build_link_page, build_tree_site

FILE_SIZE_LIMIT = 3_000_000
SPECIAL_CHARACTERS_SPIDER = r"""
from crawlers import SiteSpider

class SpecialCharactersSpider(SiteSpider):
    name = "special_characters"

    def parse(self, response):
        yield {"text": "a\x1b[2J\0\uffff<", "a b": {"1": "x", "": "y"}, "größe": "z"}
        yield {"text": "lone \ud800"}
"""
NEW_COLUMNS_SPIDER = """
from scrapy import Request
from crawlers import SiteSpider

class NewColumnsSpider(SiteSpider):
    name = "new_columns"

    async def start(self):
        yield {"path": "start"}
        yield Request(self.options.url[0])

    def parse(self, response):
        path = response.url.rpartition("/")[2] or "home"
        yield {"path": path, f"field_{path}": "a,\\r\\nb"}
"""
KILLING_SPIDER = """
import os, shutil
from crawlers import SiteSpider

def kill_process(*arguments):
    os.kill(os.getpid(), 9)

def append_part(source, target, *arguments):
    target.write(source.read(100))
    kill_process()

class KillingSpider(SiteSpider):
    name = "killing"

match os.environ.get("KILL_POINT"):
    case "export":
        from scrapy.exporters import JsonLinesItemExporter
        JsonLinesItemExporter.finish_exporting = kill_process
    case "append":
        shutil.copyfileobj = append_part
    case "sync":
        os.fsync = kill_process
"""


def limit_file_size():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE_LIMIT, FILE_SIZE_LIMIT))


def read_paths(project, site, name):
    path = project.directory / name
    match path.suffix:
        case ".xml":
            urls = [item.findtext("url") for item in ElementTree.parse(path).getroot()]
        case ".csv":
            urls = [row["url"] for row in csv.DictReader(path.read_text().splitlines())]
        case ".json":
            urls = [row["url"] for row in json.loads(path.read_text())]
        case _:
            urls = [row["url"] for row in project.read_json_lines(name) if "url" in row]
    return sorted(url.removeprefix(site.url) for url in urls)


def test_each_row_is_appended_once_after_the_parent_is_killed(project, serve):
    site = serve(build_tree_site(200, delay=0.05))
    command = build_crawl_command(site.url, "-o", "out.jsonl", workers=2)
    with site.hold_responses(after=60):
        process = project.start(*command)
        wait_until(lambda: site.max_in_flight > 8)
        process.kill()
    project.wait_for_exit(process, code=-9)
    project.run(*command)
    assert read_paths(project, site, "out.jsonl") == sorted(site.pages)


def test_workers_that_end_at_different_times_share_a_feed(backend_project, serve):
    site = serve(build_tree_site(100, delay=0.05))
    with site.hold_responses(after=30):
        first = backend_project.start_crawl(site.url, "-o", "out.jsonl", crawl="one")
        second = backend_project.start_crawl(site.url, "-o", "out.jsonl", crawl="one", run_pages=40)
        wait_until(lambda: site.max_in_flight > 8)
    backend_project.wait_for_exit(first), backend_project.wait_for_exit(second)
    assert read_paths(backend_project, site, "out.jsonl") == sorted(site.pages)


def test_every_format_is_one_valid_document_after_several_runs(project, serve):
    site, names = serve(build_tree_site(6)), ("out.jsonl", "out.csv", "out.json", "out.xml")
    flags = [f"-o{name}" for name in names]
    for _ in range(3):
        project.crawl(site.url, *flags, crawl="one", run_pages=4)
    for name in names:
        assert read_paths(project, site, name) == sorted(site.pages)


def test_appended_items_keep_their_columns_and_start_items_appear_once(project, serve):
    site = serve({"/": build_link_page("/1"), "/1": build_link_page("/2"), "/2": ""})
    project.write_file("spider.py", NEW_COLUMNS_SPIDER)
    arguments = (f"-aurl={site.url}", "-acrawl=one", "-arun_pages=1")
    for _ in range(3):
        project.run("runspider", "spider.py", "-oout.csv", *arguments)
    with (project.directory / "out.csv").open(newline="") as file:
        rows = [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)]
    expected = [{"path": path, f"field_{path}": "a,\r\nb"} for path in ("home", "1", "2")]
    assert rows == [{"path": "start"}, *expected]


def test_batched_and_post_processed_feeds_get_each_row_once(project, serve):
    site = serve(build_tree_site(5))
    gzip_options = {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}
    feeds = {
        "batch%(batch_id)d.jsonl": {"format": "jsonlines", "batch_item_count": 2},
        "out.jsonl.gz": {"format": "jsonlines"} | gzip_options,
    }
    for _ in range(2):
        project.crawl(site.url, "-s", f"FEEDS={json.dumps(feeds)}", run_pages=3)
    project.write_file(
        "out.jsonl", gzip.decompress((project.directory / "out.jsonl.gz").read_bytes())
    )
    batches = [
        path for batch_id in (1, 2) for path in read_paths(project, site, f"batch{batch_id}.jsonl")
    ]
    assert sorted(batches) == read_paths(project, site, "out.jsonl") == sorted(site.pages)


@pytest.mark.parametrize(
    ("flag", "kill_point"), [("-O", "export"), ("-o", "export"), ("-o", "append"), ("-o", "sync")]
)
def test_a_kill_while_the_feed_is_written_loses_and_repeats_no_row(
    project, serve, flag, kill_point
):
    site = serve(build_tree_site(6))
    project.write_file("spider.py", KILLING_SPIDER)
    command = ("runspider", "spider.py", flag, "out.jsonl", f"-aurl={site.url}", "-acrawl=one")
    project.run(*command, "-arun_pages=2")
    previous = (project.directory / "out.jsonl").read_bytes()
    project.environment["KILL_POINT"] = kill_point
    project.run(*command, code=-9)
    assert (project.directory / "out.jsonl").read_bytes().startswith(previous)
    del project.environment["KILL_POINT"]
    project.run(*command)
    assert read_paths(project, site, "out.jsonl") == sorted(site.pages)
    assert not list(project.directory.glob(".*.part"))


@pytest.mark.parametrize("flag", ["-o", "-O"])
def test_a_full_disk_leaves_the_previous_file(project, serve, flag):
    # The rows are large in the feed, and small in the store, which compresses links.
    link_count = 6000 if flag == "-O" else 5
    site = serve(
        {
            "/": build_link_page("/1", "/2", "/3", "/4"),
            "*": build_link_page(*["/#" + "x" * 50] * link_count),
        }
    )
    previous = json.dumps({"padding": "x" * (FILE_SIZE_LIMIT - 1000)}) + "\n"
    project.write_file("out.jsonl", previous)
    command = build_crawl_command(site.url, flag, "out.jsonl", flag, "small.csv", crawl="one")
    error = project.run(*command, code=1, preexec_fn=limit_file_size).splitlines()[-1]
    assert "Cannot write out.jsonl" in error and "-a crawl=one" in error
    is_intact = (project.directory / "out.jsonl").read_text() == previous
    assert is_intact and not list(project.directory.glob(".*.part"))
    project.run(*command)
    for name in ("out.jsonl", "small.csv"):
        assert read_paths(project, site, name) == ["/", "/1", "/2", "/3", "/4"]


def test_a_full_disk_under_keep_alive_loses_no_row(project, serve):
    site = serve(build_tree_site(6))
    project.write_file("out.jsonl", json.dumps({"padding": "x" * (FILE_SIZE_LIMIT - 2500)}) + "\n")
    command = build_crawl_command(site.url, "-o", "out.jsonl", keep_alive="true")
    assert "Cannot write out.jsonl" in project.run(*command, code=1, preexec_fn=limit_file_size)
    process = project.start(*command)
    wait_until(
        lambda: (project.directory / "out.jsonl").read_text().count("\n") == 7, poll_interval=0.05
    )
    process.kill()
    assert read_paths(project, site, "out.jsonl") == sorted(site.pages)


def test_a_symbolic_link_and_the_file_mode_are_kept(project, serve):
    site = serve(build_tree_site(2))
    project.write_file("real.jsonl", "")
    (project.directory / "real.jsonl").chmod(0o600)
    (project.directory / "link.jsonl").symlink_to("real.jsonl")
    project.crawl(site.url, "-O", "link.jsonl")
    assert read_paths(project, site, "real.jsonl") == ["/", "/1"]
    assert (project.directory / "real.jsonl").stat().st_mode & 0o777 == 0o600


def test_any_name_and_text_can_be_written(project, serve):
    project.write_file("spider.py", SPECIAL_CHARACTERS_SPIDER)
    flags = ("-Oout.xml", "-Oout.json", "-Oout.csv", f"-aurl={serve(build_tree_site(1)).url}")
    project.run("runspider", "spider.py", *flags)
    first, second = ElementTree.parse(project.directory / "out.xml").getroot()
    assert first.findtext("text") == r"a\x1b[2J\x00\uffff<" and first.findtext("größe") == "z"
    assert first.findtext("field[@name='a b']/field[@name='1']") == "x"
    assert second.findtext("text") == r"lone \ud800"
    assert json.loads((project.directory / "out.json").read_text())[1] == {"text": r"lone \ud800"}
    assert r"lone \ud800" in (project.directory / "out.csv").read_text()


@pytest.mark.parametrize("flag", ["-O-:csv", "-o-:csv", "-O/dev/stdout:csv"])
def test_control_characters_do_not_reach_a_terminal(project, serve, flag):
    site = serve({"/": build_link_page(title="a\x1b[2Jb")})
    controller, terminal = pty.openpty()
    process = project.start(*build_crawl_command(site.url, flag), stdout=terminal)
    process.communicate()
    os.write(terminal, b"END")
    output = b""
    while not output.endswith(b"END"):
        output += os.read(controller, 100_000)
    os.close(controller), os.close(terminal)
    assert rb"a\x1b[2Jb" in output and b"\x1b" not in output
