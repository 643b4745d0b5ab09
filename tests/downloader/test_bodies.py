import gzip
import hashlib
import itertools
import os
import resource
import signal
import time
from collections import Counter
from pathlib import Path

from tests.support import traps
from tests.support.project import build_crawl_command, wait_until
from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_sitemap,
    build_text_response,
)

MEGABYTE = bytes(10**6)


def stream_slowly():
    while True:
        yield b" "
        time.sleep(0.2)


def test_one_default_crawl_of_a_hostile_site_ends_with_the_expected_records(project, serve):
    gzip_headers = {"Content-Encoding": "gzip"}
    response_head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
    cases = {
        "/mislabelled": (StubResponse("No entry", 403, gzip_headers), 403, "decoding"),
        "/one-packet": (
            RawResponse(
                b"HTTP/1.1 403 No\r\nContent-Encoding: gzip\r\nContent-Length: 8\r\n\r\nNo entry"
            ),
            403,
            "decoding",
        ),
        "/truncated": (
            RawResponse(response_head + b"Content-Length: 99\r\n\r\nshort"),
            200,
            "truncated",
        ),
        "/non-ascii-header": (
            RawResponse(response_head + b"X-Odd: \xff\xfe\r\nContent-Length: 0\r\n\r\n"),
            200,
            None,
        ),
        "/not-http": (RawResponse(b"hello\r\n\r\n"), None, "protocol"),
        "/endless": (StubResponse(itertools.repeat(MEGABYTE)), 200, "too_large"),
        "/bomb": (
            StubResponse(gzip.compress(MEGABYTE * 300, 1), headers=gzip_headers),
            200,
            "too_large",
        ),
        "/video": (
            StubResponse(
                itertools.repeat(MEGABYTE), headers={"Content-Length": 2 * 10**9}, type="video/mp4"
            ),
            200,
            None,
        ),
    }
    endless_pages = {
        "/grow/": traps.build_growing_path_page,
        "/list?a=1": traps.build_growing_query_page,
        "/shop": traps.build_filter_page,
    }
    endless_pages |= {
        "/events?month=2027-01": traps.build_calendar_page,
        "/long?page=1": traps.build_pagination_handler(300),
    }

    def serve_endless_page(request):
        pages = (
            page for start, page in endless_pages.items() if request.path.startswith(start[:5])
        )
        return next(pages, str)(request.path)

    site = serve(
        {path: response for path, (response, _, _) in cases.items()} | {"*": serve_endless_page}
    )
    site.pages["/"] = (
        build_link_page(*cases, *endless_pages, "/private") + "<a rel=nofollow href=/no>x</a>"
    )
    site.pages["/robots.txt"] = build_text_response("User-agent: *\nDisallow: /private")
    site.pages["/sitemap.xml"] = build_sitemap(f"{site.url}/orphan", f"{site.url}/private/too")
    process = project.start_crawl(site.url)
    wait_until(lambda: "/long?page=200&sort=new" in site.requested_paths)
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert int(status.partition("VmHWM:")[2].split()[0]) < 250_000
    assert not has_listening_socket(process.pid)
    output = project.wait_for_exit(process)

    records = project.read_records(site)
    assert {path: (records[path].status, records[path].error) for path in cases} == {
        path: (status, error) for path, (_, status, error) in cases.items()
    }
    assert (records["/video"].size, records["/video"].content_type) == (2 * 10**9, "video/mp4")
    assert {"/orphan", "/long?page=300&sort=new"} < records.keys() and len(records) < 1200
    assert all(f"-a 'always={site.url}{path}" in output for path in ("/grow/", "/events", "/shop"))
    assert set(site.requested_paths) == records.keys()
    probed_paths, request_counts = [], Counter()
    for request in site.log:
        if request.headers["Cache-Control"] == "no-cache":
            probed_paths.append(request.path)
        else:
            request_counts[request.path] += 1
    assert [path for path, count in request_counts.items() if count > 1] == ["/truncated"]
    # The outage detector probes a healthy page, at most once for each failed request.
    assert 0 < len(probed_paths) <= request_counts["/truncated"]
    assert all((records[path].status, records[path].error) == (200, None) for path in probed_paths)
    assert not {"/private", "/private/too", "/no"} & records.keys()


def has_listening_socket(pid):
    socket_inodes = {
        os.path.realpath(fd).partition("[")[2][:-1] for fd in Path(f"/proc/{pid}/fd").iterdir()
    }
    rows = [
        row.split()
        for table in Path("/proc/net").glob("tcp*")
        for row in table.read_text().splitlines()
    ]
    return any(row[3] == "0A" and row[9] in socket_inodes for row in rows)


def test_a_slow_body_times_out_even_if_it_is_a_download(project, serve):
    site = serve(
        {
            "/": build_link_page("/a", "/b"),
            "/a": StubResponse(stream_slowly()),
            "/b": StubResponse(stream_slowly(), type="video/mp4"),
        }
    )
    project.crawl(site.url, timeout=1, retries=0, download="video/*")
    errors = [item.error for item in project.read_records(site).values()]
    assert errors == [None, "timeout", "timeout"]
    assert not list(project.directory.glob("crawls/*/downloads/*"))


def test_matching_files_are_downloaded_and_deleted_with_the_crawl(project, serve):
    def build_pdf_response(body, **headers):
        return StubResponse(body, headers=headers, type="application/pdf")

    bodies = {"/a/report.pdf": os.urandom(3 * 10**6), "/b/report.pdf": b"two", "/get": b"three"}
    site = serve({path: build_pdf_response(body) for path, body in bodies.items()})
    site.pages["/get"] = build_pdf_response(
        b"three", **{"Content-Disposition": 'attachment; filename="../../x"'}
    )
    site.pages |= {
        "/huge": build_pdf_response(itertools.repeat(MEGABYTE)),
        "/zip": StubResponse(b"PK", type="application/zip"),
    }
    site.pages["/"] = build_link_page(*site.pages)
    project.crawl(
        site.url, crawl="one", download="Application/PDF", max_size="1MB", max_download="5MB"
    )
    records = project.read_records(site)
    for path, body in bodies.items():
        item = records[path]
        assert (project.directory / item.path).read_bytes() == body
        assert (item.kind, item.size, item.sha256) == (
            "file",
            len(body),
            hashlib.sha256(body).hexdigest(),
        )
    assert (records["/huge"].error, records["/zip"].path) == ("too_large", None)
    assert len(list(project.directory.glob("crawls/one.files/downloads/*"))) == 3
    project.run("delete", "--crawl", "one", "--yes")
    assert not list(project.directory.glob("crawls/one*"))


def test_a_disk_too_full_for_a_download_pauses_the_crawl(project, serve):
    site = serve(
        {"/": build_link_page("/big"), "/big": StubResponse(MEGABYTE * 5, type="application/pdf")}
    )

    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (3 * 10**6, 3 * 10**6))

    command = build_crawl_command(site.url, download="*/pdf")
    assert "Error: Cannot write" in project.run(*command, code=1, preexec_fn=limit_file_size)
    project.run(*command)
    assert project.read_records(site)["/big"].path
