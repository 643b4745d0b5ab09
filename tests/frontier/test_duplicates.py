"""Runs the duplicate detector over whole sites, mostly without a network."""

import asyncio
import re
from collections import deque
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.frontier.discovery import SeenCache
from crawlers.frontier.duplicates import DuplicateDetector
from crawlers.frontier.entries import build_entry_factory
from crawlers.frontier.lease import Lease
from crawlers.frontier.links import LinkFollower
from crawlers.items import Page
from crawlers.options import CrawlOptions
from crawlers.parsing.html import read_html
from crawlers.parsing.urls.patterns import compile_pattern
from crawlers.parsing.urls.variants import (
    classify_link,
    list_parameter_variations,
    list_path_variations,
)
from crawlers.storage.queue_entry import QueueEntry
from crawlers.storage.rows import CrawlRecord
from crawlers.storage.shared_state import find_reopened_globs
from tests.audit.test_changes import read_changes
from tests.support import traps
from tests.support.site import build_link_page, build_sitemap
from tests.support.traps import NOINDEX, build_catalog_handler, build_wiki_handler

SITE = "http://site.test"
CANONICAL = "<link rel=canonical href=/wiki/{}>"
HOME_CANONICAL = "<link rel=canonical href=/>"


@dataclass
class Simulation:
    paths: list = field(default_factory=list)
    skipped: list = field(default_factory=list)
    globs: list = field(default_factory=list)


async def run_simulation(start_path, render_page, max_pages, arguments):
    factory = build_entry_factory(CrawlOptions(url=SITE + start_path, **arguments))
    seen_cache, detector = SeenCache(factory.state), DuplicateDetector(factory)
    link_follower, result = LinkFollower(factory, seen_cache), Simulation()
    waiting = deque([factory.create_start_entry(SITE + start_path)])
    keys = {waiting[0].key}
    while waiting and len(result.paths) < max_pages:
        lease = Lease(entry := waiting.popleft(), print)
        if skip := await detector.check_lease(lease):
            result.skipped.append((entry, skip.rule.partition("always=")[2]))
            continue
        result.paths.append(path := entry.url.removeprefix(SITE))
        html = f"<p>The product {path}" if "/product/" in path else render_page(path)
        links = read_html(html, entry.url).links
        item = Page(url=entry.url, status=200, links=links, noindex=NOINDEX in html)
        lease.record = CrawlRecord(entry.key, item, body=html.encode())
        lease.discovery = link_follower.discover_lease_links(lease)
        detector.finish_lease(lease)
        seen_cache.add_discovery(lease.discovery)
        for found_entry in lease.discovery.entries:
            if found_entry.key not in keys:
                keys.add(found_entry.key)
                waiting.append(found_entry)
        if globs := find_reopened_globs(factory.state.take_changes()):
            waiting += [entry for entry, glob in result.skipped if glob in globs]
            result.skipped = [skip for skip in result.skipped if skip[1] not in globs]
    result.globs = [glob for glob, _ in factory.state.iter_used_patterns()]
    return result


def simulate_crawl(start_path, render_page, max_pages=25_000, **arguments):
    return asyncio.run(run_simulation(start_path, render_page, max_pages, arguments))


@pytest.mark.parametrize(
    ("start_path", "render_page", "max_pages", "real_pattern", "real_count"),
    [
        ("/grow/", traps.build_growing_path_page, 30, "/grow/$", 1),
        ("/", traps.build_branching_path_page, 200, r"/\w+/$", 10),
        ("/list?a=1", traps.build_growing_query_page, 30, r"/list\?a=1$", 1),
        ("/login?next=/", traps.build_nested_url_page, 30, r"/login\?next=/$", 1),
        ("/events?month=2027-01", traps.build_calendar_page, 100, ".*=2027-", 12),
        ("/events/1", traps.build_numbered_calendar_page, 120, "/events/.$", 9),
        ("/shop", traps.build_filter_page, 140, "/product/", 20),
        ("/shop/", traps.build_path_filter_page, 140, "/product/", 20),
        ("/empty?page=1", traps.build_empty_listing_page, 100, ".*=.$", 9),
        ("/echo?page=1", traps.build_pagination_handler(10**9, words=False), 3100, ".*=1$", 1),
        ("/p0", traps.build_token_page, 40, "/p0$", 1),
        ("/admin/", traps.build_admin_page, 170, r"/admin/\d+/change/$", 34),
        *(
            ("/", handler, 280, "/wiki/[^/?:]+$", 200)
            for handler in (
                build_wiki_handler("/w?title={}&action=edit", "/w?title={}&action=history"),
                build_wiki_handler("/login?redirect_to=/wiki/{}", "/wiki/Special:Links/{}"),
                build_wiki_handler("/wiki/{}?view=print", "/wiki/{}/amp", head=CANONICAL),
                build_wiki_handler("/wiki/{}?q=", "/wiki/{}/print", head=""),
            )
        ),
    ],
)
def test_a_pattern_without_gain_is_skipped_until_its_glob_lifts_that(
    start_path, render_page, max_pages, real_pattern, real_count
):
    result = simulate_crawl(start_path, render_page, max_pages + 1)
    assert len(result.paths) <= max_pages
    assert sum(bool(re.match(real_pattern, path)) for path in result.paths) == real_count
    assert result.skipped and {glob for _, glob in result.skipped} <= set(result.globs)
    assert all(compile_pattern(glob)(entry.url) for entry, glob in result.skipped)
    page_count = len(result.paths) + 1
    lifted = simulate_crawl(start_path, render_page, page_count, always=result.globs)
    assert len(lifted.paths) == page_count


def render_numbered_tree(path):
    return build_link_page(*(f"{n}/" for n in range(3) if path.count("/") < 7), title=path)


def render_staging_page(path):
    return NOINDEX + build_wiki_handler("/talk?title={}", head="<p>Talk")(path)


def render_late_listing(path):
    """1,500 pages that differ only in their number lead to one with content."""
    return traps.build_pagination_handler(1501, words="=1501" in path)(path)


def render_partly_translated_page(path):
    address, _, language = path.partition("?lang=")
    text = f"Translated to {language}" if address == "/p39" and language == "xm" else "English"
    translations = (f"{address}?lang=x{letter}" for letter in "abcdefghijklm")
    return f"<p>{text} {address}" + build_link_page(*(f"/p{n}" for n in range(40)), *translations)


def build_item(number):
    return f"<title>Item {number}</title>"


@pytest.mark.parametrize(
    ("start_path", "render_page", "page_count"),
    [
        ("/", build_catalog_handler(20_000, build_item), 20_001),
        ("/", build_catalog_handler(500, lambda n: "Deleted" if n % 97 else build_item(n)), 501),
        ("/", build_catalog_handler(500, lambda n: f"<img src=/{n}.png>", "/see?name=x{}"), 501),
        ("/", build_catalog_handler(500, lambda n: f"<input value=v{n}>", "/see?name=x{}"), 501),
        ("/", build_catalog_handler(500, lambda n: HOME_CANONICAL + build_item(n)), 501),
        *(
            ("/", build_catalog_handler(500, handler, template), 501)
            for template in ("/item?id={}", "/item?name=x{}", "/items/{}")
            for handler in (
                lambda n: "Sold out" if n < 300 else build_item(n),
                lambda n: NOINDEX * (n < 300) + build_item(n),
            )
        ),
        ("/", traps.build_noindex_listing_page, 201),
        ("/", render_staging_page, 401),
        ("/p0", render_partly_translated_page, 40 * 14),
        ("/list?page=1", traps.build_pagination_handler(3200), 3200),
        ("/list?page=1", render_late_listing, 1501),
        ("/rates/2020-01-01", traps.build_daily_rates_page, 300),
        ("/", traps.build_directory_page, 31),
        ("/", render_numbered_tree, 1093),
    ],
)
def test_real_pages_are_crawled_whole(start_path, render_page, page_count):
    result = simulate_crawl(start_path, render_page)
    assert (len(result.paths), result.globs) == (page_count, [])


def test_a_path_that_ignores_its_query_is_sampled():
    def render_editor(path):
        if path.startswith("/editor"):
            return "<p>The editor"
        queries = (f"a{n % 3}=v{n}&b{n % 7}=w{n % 4}" for n in range(300))
        return build_link_page(*(f"/editor?{query}" for query in queries))

    result = simulate_crawl("/", render_editor)
    assert len(result.paths) < 40 and f"{SITE}/editor?*" in result.globs


def test_a_front_controller_is_crawled_whole_after_many_duplicates():
    def render_controller(path):
        name = path.partition("page=")[2].removesuffix("home")
        duplicates = [f"/index.php?option{n}=on" for n in range(15)]
        pages = [f"/index.php?page={name}" for name in ("home", *"abcdefgh")]
        return f"<p>Text of {name * 9}" if name else build_link_page(*duplicates, *pages)

    paths = simulate_crawl("/index.php", render_controller).paths
    assert sum("page=" in path for path in paths) == 9


def test_a_listing_size_that_all_links_pass_on_is_skipped():
    def render_log(path):
        address, _, size = path.partition("?size=")
        hrefs = [f"/view{n}" + (size and f"?size={size}") for n in range(50)]
        return f"<p>Log {address}" + build_link_page(*hrefs, f"/log?size={int(size or 30) * 2}")

    paths = simulate_crawl("/log", render_log).paths
    assert len(paths) < 51 + 40 and sum("?" not in path for path in paths) == 51


def test_a_skip_is_cancelled_if_its_pattern_reopens_before_the_lease_ends():
    factory = build_entry_factory(CrawlOptions(url=SITE))
    detector = DuplicateDetector(factory)
    entry = QueueEntry(f"{SITE}/edit/first", f"{SITE}/edit/first", "page", 1, f"{SITE}/")
    leases = [Lease(entry, print) for _ in range(2)]
    factory.state.close_pattern(f"{SITE}/edit/*", "noindex")
    assert all(asyncio.run(detector.check_lease(lease)) for lease in leases)
    detector.finish_lease(leases[0])
    factory.state.reopen_pattern(f"{SITE}/edit/*")
    detector.finish_lease(leases[1])
    assert [lease.delay for lease in leases] == [None, 0]


def test_a_route_parameter_that_names_a_heading_is_an_anchor():
    def render_route(path):
        hrefs = ["#/guide", "#/guide?id=usage", "#/item", "#/item?id=7"]
        links = [href for href in hrefs if "?" not in href or href.startswith(path[1:] + "?")]
        return build_link_page(*links, title=path) + '<h2 class="a" id="usage">Usage</h2>'

    assert simulate_crawl("/", render_route).paths == ["/", "/#/guide", "/#/item", "/#/item?id=7"]


URLS = st.text("ab12/?&=#.%-", max_size=20).map(f"{SITE}/".__add__)


@given(URLS, URLS, st.sampled_from([1, 30]))
def test_any_two_urls_can_be_classified(source, target, depth):
    variations = list_parameter_variations(target) + list_path_variations(target)
    patterns = [pattern for variation in variations for pattern in variation.patterns]
    for pattern in filter(None, [*patterns, classify_link(source, target, depth)]):
        assert pattern.glob.startswith(SITE) and pattern.key.partition(" ")[0] == pattern.glob


def test_skips_are_shared_restored_and_kept_after_a_resume(backend_project, serve):
    def build_page(request):
        if request.path.startswith("/item"):
            number = int(request.path.rpartition("x")[2])
            return "Sold out" if number < 60 else build_item(number)
        return traps.build_token_page(request.path)

    item_paths = [f"/item?name=x{number}" for number in range(250)]
    site = serve({"/": build_link_page("/p0", *item_paths), "/p0": build_page, "*": build_page})
    backend_project.crawl(site.url, crawl="shop", run_pages=30)
    output = backend_project.crawl(crawl="shop", workers=2)
    assert "Crawl ended: completed" in output and "token=*'" in output and "name=" not in output
    assert sorted(path for path in site.requested_paths if "/item" in path) == sorted(item_paths)
    assert sum("token=" in path for path in site.requested_paths) < 100


def test_a_skipped_url_is_explained_and_unchecked_and_hides_no_orphan(project, serve):
    build_page = build_wiki_handler("/w?title={}&action=edit")
    site = serve(
        {"/orphan": "<p>No page links here", "*": lambda request: build_page(request.path)}
    )
    site.pages |= {"/robots.txt": "", "/sitemap.xml": build_sitemap(f"{site.url}/orphan")}
    project.crawl(site.url, crawl="old", always="action=edit")
    output = project.crawl(site.url, crawl="new")
    assert f"-a 'always={site.url}/w?*" in output
    skipped = project.read_records(site, "old").keys() - project.read_records(site, "new").keys()
    assert len(skipped) > 170
    explanation = project.run("why", min(skipped), "--crawl", "new")
    assert (
        "duplicate" in explanation and f"noindex and no new links; always={site.url}" in explanation
    )
    for name, expected in [("unchecked_links", skipped), ("orphans", {"/orphan"})]:
        project.run("query", name, "--crawl", "new", "-o", "rows.jsonl")
        rows = project.read_json_lines("rows.jsonl")
        assert {row["url"].removeprefix(site.url) for row in rows} == expected
    assert "removed" not in read_changes(project, "old", "new").values()
    assert "/w?" not in project.run("queue", "list", "failed", "--crawl", "new")
