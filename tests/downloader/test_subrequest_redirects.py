"""Redirects of the requests that a callback awaits."""

from tests.support.site import build_redirect

SPIDER = """
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from crawlers import SiteSpider

CASES = {
    "followed": ("/a", {"method": "POST", "body": "x", "cookies": {"id": "old"}}),
    "dont_redirect": ("/a", {"meta": {"dont_redirect": True}}),
    "status_list": ("/a", {"meta": {"handle_httpstatus_list": [307]}}),
    "status_all": ("/a", {"meta": {"handle_httpstatus_all": True}}),
    "loop": ("/loop", {}),
}

class AwaitingSpider(SiteSpider):
    name = "awaiting"

    async def parse(self, home):
        results = {}
        for name, (path, arguments) in CASES.items():
            try:
                response = await Request(home.urljoin(path), **arguments)
                results[name] = [response.status, response.meta.get("redirect_urls", [])]
            except IgnoreRequest as error:
                results[name] = str(error)
        yield results
"""


def test_redirects_are_followed_up_to_the_limit_unless_the_request_handles_them(project, serve):
    site = serve(
        {
            "/": "",
            "/a": build_redirect("/b", **{"Set-Cookie": "id=new"}),
            "/b": build_redirect("/end", 307),
            "/end": "",
            "/loop": build_redirect("/loop"),
        }
    )
    project.write_file("spider.py", SPIDER)
    flags = (f"-aurl={site.url}", "-Oout.jsonl", "-sREDIRECT_MAX_TIMES=3")
    project.run("runspider", "spider.py", *flags)
    (results,) = project.read_json_lines("out.jsonl")
    assert results == {
        "followed": [200, [f"{site.url}/a", f"{site.url}/b"]],
        "dont_redirect": [302, []],
        "status_list": [307, [f"{site.url}/a"]],
        "status_all": [302, []],
        "loop": "more than REDIRECT_MAX_TIMES=3 redirects",
    }
    (last_hop,) = (request for request in site.log if request.path == "/end")
    assert (last_hop.body, last_hop.headers["Cookie"]) == (b"", "id=new")
    assert site.requested_paths.count("/loop") == 4
