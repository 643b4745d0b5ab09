import asyncio
import gc
import logging
import signal
import subprocess
import sys
import threading

import pytest

from crawlers import CrawlError, acrawl, crawl, open_crawl
from crawlers.api.keywords import CallbackKeywords, CrawlKeywords
from crawlers.options import CrawlOptions
from tests.support.project import wait_until
from tests.support.site import StubResponse, build_link_page, build_redirect, build_tree_site


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_keywords_match_the_options():
    api_keywords = {*CallbackKeywords.__annotations__, "spider", "settings"}
    assert {"url", *CrawlKeywords.__annotations__} - api_keywords == {*CrawlOptions.model_fields}


def test_callbacks_pages_and_the_result(serve, capfd):
    page = StubResponse("<h1>Né</h1>", headers={"X-A": "b"}, type="text/html; charset=utf-8")
    site = serve(
        {"/": build_link_page("/old", "/gone", "/no"), "/old": build_redirect("/new"), "/new": page}
    )
    received = {name: [] for name in ("on_page", "on_error", "on_progress", "on_finish")}

    def get_process_state():
        handlers = [*map(signal.getsignal, (signal.SIGINT, signal.SIGTERM)), *logging.root.handlers]
        return handlers, logging.root.level, gc.get_threshold(), logging.getLogger("scrapy").level

    before = get_process_state()
    result = crawl(
        site.url,
        should_crawl=lambda url: not url.endswith("/no"),
        on_request=lambda request: request.headers.update({"X-Mine": "1"}),
        **{name: values.append for name, values in received.items()},
    )
    assert (get_process_state(), tuple(capfd.readouterr())) == (before, ("", ""))
    for crawled in (received["on_page"][1], result.page(site.url + "/new")):
        assert (crawled.status, crawled.headers["x-a"], crawled.css("h1::text").get()) == (
            200,
            "b",
            "Né",
        )
        assert (crawled.redirected_from, crawled.body) == ([site.url + "/old"], page.body.encode())
        assert crawled.elapsed_ms > 0
    assert [failure.status for failure in received["on_error"]] == [404]
    assert len(received["on_page"]) == 2
    assert (received["on_progress"][-1].done, received["on_finish"]) == (4, [result])
    counts = {"pages": 4, "resources": 0, "failed": 1, "waiting": 0, "skipped": 1, "items": 0}
    assert (result.reason, result.counts, len([*result.links()])) == ("completed", counts, 3)
    page_requests = [request for request in site.log if request.path in site.requested_paths]
    assert all(request.headers["X-Mine"] for request in page_requests)
    open_crawl().attach(site.url + "/new", owner="me")
    result.attach(received["on_page"][1], rank=2)
    attached = [stored.fields for stored in result.pages() if stored.fields]
    assert attached == [{"owner": "me", "rank": 2}]


@pytest.mark.parametrize("name", [*CallbackKeywords.__annotations__])
def test_an_exception_in_a_callback_reaches_the_caller_and_loses_nothing(serve, name):
    site = serve(build_tree_site(12) | {"/5": StubResponse(status=404)})

    def raise_error(value):
        raise error_class(name)

    error_class = SystemExit if name == "on_page" else ZeroDivisionError
    with pytest.raises(error_class, match=name):
        crawl(site.url, crawl="one", **{name: raise_error})
    assert crawl(site.url, crawl="one").counts["pages"] == 12


def test_crawl_runs_on_a_loop_in_a_thread_and_concurrently(serve):
    site, titles = serve(build_tree_site(30)), []

    async def collect_title(page):
        await asyncio.sleep(0.05)
        titles.append(page.title)

    async def raise_error(page):
        raise ZeroDivisionError

    async def main():
        with pytest.raises(ZeroDivisionError):
            await acrawl(site.url, crawl="bad", on_page=raise_error)
        coroutines = (acrawl(site.url, crawl=name, on_page=collect_title) for name in "ab")
        return [*await asyncio.gather(*coroutines), crawl(site.url, crawl="c")]

    results = asyncio.run(main())
    (thread := threading.Thread(target=lambda: results.append(crawl(site.url, crawl="d")))).start()
    thread.join()
    assert ([result.counts["pages"] for result in results], len(titles)) == ([30] * 4, 60)


def test_stopping_and_bad_arguments(serve):
    site = serve(build_tree_site(200))
    stopped = crawl(site.url, should_stop=lambda progress: progress.done >= 10)
    assert stopped.reason == "stopped" and 10 <= stopped.counts["pages"] <= 30
    assert crawl(site.url, should_stop=lambda: False).name == stopped.name
    assert site.repeated_paths == []
    for arguments, expected_message in [
        ({"dept": 1}, "'depth'"),
        ({"workers": 2, "on_page": id}, "workers"),
    ]:
        with pytest.raises(CrawlError, match=expected_message):
            crawl(site.url, **arguments)


def test_a_script_with_workers_is_run_once_and_ctrl_c_saves(serve, tmp_path):
    site = serve(build_tree_site(600, delay=0.1))
    # A shell's background job inherits SIG_IGN for SIGINT.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    code += f"import crawlers; print('ran', flush=True); crawlers.crawl({site.url!r}, workers=2)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, text=True) as script:
        wait_until(lambda: site.max_in_flight > 8)
        script.send_signal(signal.SIGINT)
        output, errors = script.communicate()
    assert (output, errors.splitlines()[-1]) == ("ran\n", "KeyboardInterrupt")
    result = open_crawl()
    assert (result.reason, result.counts["pages"]) == ("interrupted", len(site.requested_paths))
