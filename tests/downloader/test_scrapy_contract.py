"""Scrapy's download settings, meta keys, signals, stats and exceptions."""

import gzip
import json
import socket
import threading
from collections import Counter
from pathlib import Path

import pytest

from crawlers.parsing.redirects import is_redirected_as_get
from tests.support.site import (
    RawResponse,
    StubResponse,
    build_link_page,
    build_redirect,
    build_sitemap,
    build_text_response,
    respond_in_sequence,
)

SPIDER = """
import json
from scrapy import Request, Spider, exceptions, signals

class ProbeSpider(Spider):
    name = "probe"
    custom_settings = CONFIG["settings"]
    results = {}

    async def start(self):
        connect = self.crawler.signals.connect
        connect(self.stop_at_headers, signals.headers_received)
        connect(self.stop_at_bytes, signals.bytes_received)
        connect(self.record_parser, signals.robots_parsed)
        for name, arguments in CONFIG["requests"].items():
            yield Request(errback=self.record_failure, cb_kwargs={"name": name}, **arguments)

    def stop_at_headers(self, request):
        if request.meta.get("stop") == "headers":
            raise exceptions.StopDownload

    def stop_at_bytes(self, request):
        if request.meta.get("stop") == "bytes":
            raise exceptions.StopDownload(fail=False)

    def record_parser(self, robotparser, response):
        self.results["robots_parsed"] = robotparser.allowed(response.urljoin("/private"), "other")

    def parse(self, response, name):
        self.results[name] = {
            "url": response.url,
            "body": response.body.decode("latin-1"),
            "flags": response.flags,
            "meta": {key: response.meta[key] for key in response.meta if key[:2] == "re"},
            "peer": [str(response.ip_address), response.protocol, bool(response.certificate)],
            "sent": dict(response.request.headers.to_unicode_dict()),
        }

    def record_failure(self, failure):
        names = (cls.__name__ for cls in failure.type.__mro__ if cls.__module__[:7] == "scrapy.")
        self.results[failure.request.cb_kwargs["name"]] = next(names)

    def closed(self, reason):
        with open("results.json", "w") as file:
            json.dump(self.results | {"stats": self.crawler.stats.get_stats()}, file, default=str)
"""


def run_requests(project, site, requests, **settings):
    """`requests` maps a name to the arguments of a request, whose URL is `/NAME` by default."""
    requests = {name: {"url": f"{site.url}/{name}"} | extra for name, extra in requests.items()}
    config = {"requests": requests, "settings": settings}
    project.write_file("probe.py", f"CONFIG = {config!r}\n{SPIDER}")
    project.run("runspider", "probe.py", "-a", "retry_delay=0.01")
    return json.loads(Path(project.directory, "results.json").read_text())


def build_refresh(delay, target):
    return f'<meta http-equiv="refresh" content="{delay}; url={target}">'


COMPRESSED = StubResponse(gzip.compress(b"x" * 1000), headers={"Content-Encoding": "gzip"})
TRUNCATED = RawResponse(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\npartial")


def test_errbacks_get_scrapy_exceptions_and_callbacks_get_partial_bodies(project, serve):
    site = serve(
        {
            "/slow": StubResponse(delay=60),
            "/truncated": TRUNCATED,
            "/data_loss": TRUNCATED,
            "/closed": RawResponse(b""),
            "/undecodable": StubResponse("text", headers={"Content-Encoding": "gzip"}),
            "/compressed": COMPRESSED,
            "*": "0123456789",
        }
    )
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        requests = {
            "refused": {"url": f"http://127.0.0.1:{unlistening.getsockname()[1]}/"},
            "slow": {"meta": {"download_timeout": 0.05}},
            "large": {"meta": {"download_maxsize": 5}},
            "unlimited": {"meta": {"download_maxsize": 0}},
            "data_loss": {"meta": {"download_fail_on_dataloss": False}},
            "at_headers": {"meta": {"stop": "headers"}},
            "at_bytes": {"meta": {"stop": "bytes"}},
        } | {name: {} for name in ("truncated", "closed", "undecodable", "compressed")}
        subclassed = "scrapy.downloadermiddlewares.httpcompression.HttpCompressionMiddleware"
        project.write_file(
            "own.py",
            "from {} import {}".format(*subclassed.rsplit(".", 1)) + " as Base\n"
            "class Compression(Base): pass",
        )
        results = run_requests(
            project,
            site,
            requests,
            RETRY_ENABLED=False,
            DOWNLOADER_MIDDLEWARES={"own.Compression": 590},
        )
    assert {name: result for name, result in results.items() if isinstance(result, str)} == {
        "refused": "DownloadConnectionRefusedError",
        "slow": "DownloadTimeoutError",
        "large": "DownloadCancelledError",
        "truncated": "ResponseDataLossError",
        "closed": "DownloadFailedError",
        "undecodable": "DecompressionError",
        "at_headers": "StopDownload",
    }
    assert (results["data_loss"]["body"], results["data_loss"]["flags"]) == (
        "partial",
        ["dataloss"],
    )
    assert results["at_bytes"]["flags"] == ["download_stopped"]
    assert results["unlimited"]["body"] == "0123456789"
    assert results["compressed"]["body"] == "x" * 1000
    assert site.requested_paths.count("/truncated") == 1
    stats = results["stats"]
    assert stats["downloader/exception_type_count/scrapy.exceptions.DownloadTimeoutError"] == 1
    assert stats["httpcompression/response_bytes"] == 1000


def test_retry_settings_give_exact_request_counts(project, serve):
    site = serve(
        {
            "/recovers": respond_in_sequence(StubResponse(status=202), "done"),
            "/unlisted": StubResponse(status=500),
            "/truncated": TRUNCATED,
            "/robots.txt": StubResponse(status=404),
            "*": StubResponse(status=403),
        }
    )
    requests = {name: {} for name in ("recovers", "unlisted", "listed", "truncated")} | {
        "own_limit": {"meta": {"max_retry_times": 3}},
        "exempt": {"meta": {"dont_retry": True}},
    }
    results = run_requests(
        project, site, requests, RETRY_TIMES=1, RETRY_HTTP_CODES=[202, 403], RETRY_EXCEPTIONS=[]
    )
    expected = {
        "recovers": 2,
        "unlisted": 1,
        "listed": 2,
        "truncated": 1,
        "own_limit": 4,
        "exempt": 1,
    }
    assert Counter(path[1:] for path in site.requested_paths) == expected
    assert results["recovers"]["meta"] == {"retry_times": 1}
    stats = results["stats"]
    assert (stats["retry/count"], stats["retry/max_reached"]) == (5, 2)
    assert stats["retry/reason_count/403 Forbidden"] == 4
    assert stats["downloader/request_count"] == len(site.log)
    assert stats["downloader/response_status_count/403"] == 7


def test_redirects_follow_the_limits_and_the_referrer_policy(project, serve):
    other = serve({"*": "other"})
    site = serve(
        {
            "/chain": build_redirect("/refresh", 301),
            "/refresh": build_refresh(70, "/end"),
            "/late": build_refresh(90, "/unrequested"),
            "/kept_refresh": build_refresh(0, "/unrequested"),
            "/kept": build_redirect("/unrequested"),
            "/away": build_redirect(other.url + "/target"),
            **{f"/hop{index}": build_redirect(f"/hop{index + 1}") for index in range(5)},
            "/end": "end",
        }
    )
    requests = {name: {} for name in ("chain", "late", "hop0")} | {
        "away": {"headers": {"Referer": site.url + "/source"}},
        **{name: {"meta": {"dont_redirect": True}} for name in ("kept", "kept_refresh")},
    }
    settings = {
        "REDIRECT_MAX_TIMES": 2,
        "METAREFRESH_MAXDELAY": 80,
        "REFERRER_POLICY": "same-origin",
    }
    results = run_requests(project, site, requests, **settings)
    assert results["chain"]["meta"] == {
        "redirect_urls": [site.url + "/chain", site.url + "/refresh"],
        "redirect_reasons": [301, "meta refresh"],
        "redirect_times": 2,
    }
    assert results["chain"]["sent"]["Referer"] == site.url + "/refresh"
    assert other.log[-1].path == "/target" and "Referer" not in other.log[-1].headers
    assert (results["hop0"], results["kept"]) == ("IgnoreRequest", "HttpError")
    assert results["late"]["meta"] == results["kept_refresh"]["meta"] == {}
    assert not {"/unrequested", "/hop3"} & {*site.requested_paths}


@pytest.mark.parametrize(
    ("method", "statuses"),
    [("POST", [200, 301, 302, 303]), ("PUT", [200, 303]), ("DELETE", [200, 303]), ("HEAD", [])],
)
def test_the_statuses_that_change_a_method_to_get(method, statuses):
    all_statuses = (200, 301, 302, 303, 307, 308)
    assert [status for status in all_statuses if is_redirected_as_get(method, status)] == statuses


def test_disabled_features_stay_off(project, serve):
    site = serve(
        {
            "/robots.txt": StubResponse(status=404, headers={"Set-Cookie": "a=b"}),
            "/redirect": build_redirect("/unrequested"),
            "/handled": build_redirect("/unrequested"),
            "/refresh": build_refresh(0, "/unrequested"),
            "/compressed": COMPRESSED,
        }
    )
    requests = {name: {"cookies": {"c": "d"}} for name in ("redirect", "refresh", "compressed")}
    requests["handled"] = {"meta": {"handle_httpstatus_list": [302]}}
    names = ("REDIRECT_ENABLED", "METAREFRESH_ENABLED", "COOKIES_ENABLED", "COMPRESSION_ENABLED")
    results = run_requests(project, site, requests, **dict.fromkeys(names, False))
    assert sorted(site.requested_paths) == sorted(f"/{name}" for name in requests)
    assert results["redirect"] == "HttpError"
    assert results["handled"]["meta"] == results["refresh"]["meta"] == {}
    assert project.read_records(site)["/handled"].error is None
    assert results["compressed"]["body"].encode("latin-1") == COMPRESSED.body
    assert not any({"Cookie", "Accept-Encoding"} & {*request.headers} for request in site.log)


@pytest.mark.parametrize("agent", [None, "other"])
def test_robots_rules_are_those_of_the_configured_or_sent_agent(project, serve, agent):
    robots = build_text_response("User-agent: other\nDisallow: /private")
    site = serve({"/robots.txt": robots, "*": "page"})
    requests = {
        "private": {},
        "private_header": {"headers": {"User-Agent": "other/1.0"}},
        "private_exempt": {"meta": {"dont_obey_robotstxt": True}},
    }
    results = run_requests(project, site, requests, ROBOTSTXT_USER_AGENT=agent)
    assert sorted(site.requested_paths) == ([] if agent else ["/private"]) + ["/private_exempt"]
    assert results["robots_parsed"] is False
    assert results["stats"]["robotstxt/forbidden"] == (2 if agent else 1)


def test_connection_settings_and_default_headers_apply(project, serve, certificate):
    site, clients = serve({"*": "page"}, certificate=certificate), set()
    site.finish_request = lambda connection, address, finish=site.finish_request: (
        connection.do_handshake(),
        clients.add((address[0], connection.version())),
        finish(connection, address),
    )
    results = run_requests(
        project,
        site,
        {"page": {}, "bare": {"method": "POST", "body": "x", "headers": {"X-Default": None}}},
        DOWNLOAD_VERIFY_CERTIFICATES=False,
        DOWNLOAD_TLS_MAX_VERSION="TLSv1.2",
        DOWNLOAD_BIND_ADDRESS="127.0.0.2",
        DEFAULT_REQUEST_HEADERS={"X-Default": "1"},
    )
    assert clients == {("127.0.0.2", "TLSv1.2")}
    assert results["page"]["peer"] == ["127.0.0.1", "HTTP/1.1", True]
    headers = {request.path: dict(request.headers) for request in site.log}
    assert headers["/page"] == results["page"]["sent"] | {"Host": site.url[8:]}
    assert not {"X-Default", "Content-Type"} & headers["/bare"].keys()


def test_a_download_slot_has_its_own_concurrency(project, serve):
    barrier = threading.Barrier(3, timeout=30)
    site = serve({"/robots.txt": "", "*": lambda request: str(barrier.wait())})
    requests = {f"page{index}": {"meta": {"download_slot": "wide"}} for index in range(3)}
    slots = {"wide": {"concurrency": 3}}
    results = run_requests(
        project, site, requests, DOWNLOAD_SLOTS=slots, CONCURRENT_REQUESTS_PER_DOMAIN=1
    )
    assert sorted(results[name]["body"] for name in requests) == ["0", "1", "2"]


def test_a_crawl_from_the_http_cache_has_sitemap_pages_and_downloads(project, serve):
    site = serve(
        {
            "/": build_link_page("/file.pdf", "/archive.zip", "/compressed"),
            "/file.pdf": StubResponse(b"%PDF-1.4", type="application/pdf"),
            "/archive.zip": StubResponse(b"PK\3\4", type="application/zip"),
            "/compressed": COMPRESSED,
            "/orphan": "Only the sitemap lists this page.",
        }
    )
    site.pages["/sitemap.xml"] = StubResponse(build_sitemap(site.url + "/orphan"), type="text/xml")
    project.write_file("scrapy.cfg", "")
    for name in ("first", "second"):
        site.log.clear()
        project.crawl(site.url, "-s", "HTTPCACHE_ENABLED=1", crawl=name, download="application/pdf")
    assert sorted(request.path for request in site.log) == ["/archive.zip", "/file.pdf"]
    assert project.read_contents("second") == project.read_contents("first")
    records = project.read_records(site, "second")
    assert (records["/orphan"].status, records["/archive.zip"].size) == (200, 4)
    assert Path(project.directory, records["/file.pdf"].path).read_bytes() == b"%PDF-1.4"
    with project.open("second") as crawl:
        codings = [record.get_header("content-encoding") for record in crawl.store.iter_records()]
    assert codings.count("gzip") == 1


def test_an_invalid_tls_setting_is_named_at_the_start(project, serve):
    site = serve({})
    line = project.run_expecting_error(
        "crawl", "site", "-a", f"url={site.url}", "-s", "DOWNLOAD_TLS_MIN_VERSION=9"
    )
    assert "DOWNLOAD_TLS_MIN_VERSION" in line
    assert not site.log
