"""Default settings against slow, rate-limited and stalled servers."""

from benchmarks.measure import measure_crawler, print_header, print_row
from tests.support.site import StubResponse, StubSite, build_rate_limited_site, build_tree_site


def _count_crawled_pages(sites, **arguments):
    try:
        return len(measure_crawler(" ".join(site.url for site in sites), **arguments).pages)
    finally:
        for site in sites:
            site.stop()


def _get_request_span(*sites):
    """Return the seconds from the first request to the last, as recorded by `sites`."""
    times = [timestamp for site in sites for timestamp in site.get_request_times()]
    return max(times) - min(times)


def run_suite(arguments):
    print_header("Server", "Pages", "Pages a second", "Of the ceiling", "Requests refused")
    site = StubSite(build_tree_site(3000, delay=0.05))
    page_count = _count_crawled_pages([site])
    rate = page_count / _get_request_span(site)
    print_row("50 ms latency", page_count, rate, f"{rate / 160:.0%}", "")
    for name, headers in (("", {}), (", Retry-After: 1", {"Retry-After": 1})):
        site = StubSite(build_rate_limited_site(build_tree_site(600), 20, **headers))
        page_count = _count_crawled_pages([site])
        rate, refused_share = (
            page_count / _get_request_span(site),
            1 - (page_count + 2) / len(site.log),
        )
        print_row(
            f"20 a second{name}", page_count, rate, f"{rate / 20:.0%}", f"{refused_share:.1%}"
        )
    print()
    print_header("Hosts", "Pages", "Seconds for the 99")
    for name, stalled_count in (("99", 0), ("99 and a stalled one", 1)):
        sites = [StubSite(build_tree_site(50, delay=0.05)) for _ in range(99)]
        stalled_pages = {f"/{number}": StubResponse(delay=999) for number in range(1, 50)}
        stalled_sites = [
            StubSite(build_tree_site(50, width=50) | stalled_pages) for _ in range(stalled_count)
        ]
        page_count = _count_crawled_pages(stalled_sites + sites, run_time=15, timeout=15)
        print_row(name, page_count, _get_request_span(*sites))
