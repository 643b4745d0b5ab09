import re

from tests.support.faulty import build_valid_page
from tests.support.site import StubResponse


def find_unavailable_hosts(output):
    return set(re.findall(r"^  (\S+): robots_unreachable \(.*503\)$", output, re.M))


def test_summary_names_up_to_five_hosts_that_are_still_unavailable(project, serve):
    sites = [
        serve({"/": build_valid_page("home"), "/robots.txt": StubResponse(status=503)})
        for _ in range(6)
    ]
    hosts = [site.url.removeprefix("http://") for site in sites]
    urls = [site.url for site in (serve({"/": build_valid_page("available")}), *sites)]
    project.write_file("urls.txt", "\n".join(urls))
    output = project.crawl(url_file="urls.txt", crawl="one", retries=0, max_delay=1)
    named_hosts = find_unavailable_hosts(output)
    assert len(named_hosts) == 5 and named_hosts < set(hosts)
    assert "query skipped" in output and "queue retry`, and crawl again" in output
    for site in sites[1:]:
        del site.pages["/robots.txt"]
    project.run("queue", "retry")
    output = project.crawl(crawl="one")
    assert find_unavailable_hosts(output) == {hosts[0]} and "query skipped" not in output


def test_summary_uses_the_singular_for_one_failed_url(project, serve):
    site = serve({"/": '<a href="/broken">Broken</a>', "/broken": StubResponse(status=500)})
    output = project.crawl(site.url, retries=0)
    assert "1 URL failed on every try, so its links are unknown." in output
