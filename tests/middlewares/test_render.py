from tests.support.site import build_link_page

SPIDER = """
import scrapy
from scrapy_playwright.page import PageMethod

class OnDemand(scrapy.Spider):
    name = "on_demand"

    async def start(self):
        meta = {"playwright": True, "playwright_page_methods": [PageMethod("click", "button")]}
        yield scrapy.Request(self.base + "/rendered", meta=meta)
        yield scrapy.Request(self.base + "/plain")

    def parse(self, response):
        yield {"title": response.css("title::text").get()}
"""


def test_a_plain_spider_renders_only_requests_with_playwright_meta(project, serve):
    page = "<title>Plain</title><script>document.title = 'Rendered'</script>"
    site = serve({"*": page + "<button onclick=\"document.title += ' and clicked'\">Go</button>"})
    project.write_file("on_demand.py", SPIDER)
    arguments = "-a", f"base={site.url}", "-a", "allow_private=true", "-o", "items.jsonl"
    project.run("runspider", "on_demand.py", *arguments)
    titles = sorted(item["title"] for item in project.read_json_lines("items.jsonl"))
    assert titles == ["Plain", "Rendered and clicked"]


def test_a_screenshot_name_has_no_secret(project, serve):
    token = "Token-12345678"
    site = serve({"/": build_link_page(f"/share/{token}"), f"/share/{token}": "Hello"})
    project.crawl(site.url, token=token, screenshots="phone")
    names = [path.name for path in project.directory.rglob("*.png")]
    assert len(names) == 2
    assert not any(token in name for name in names)
