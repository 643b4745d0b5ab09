from tests.support.site import build_link_page

# A style element's text is serialized unescaped, so the markup is parsed only by the crawler.
SCRIPT = """<script>
const clones = Array.from({length: 3000}, (_, id) => `<p><font id=${id}>x</p>`).join("");
document.head.appendChild(document.createElement("style")).textContent = "</style>" + clones;
</script>"""


def test_a_rendered_page_that_is_too_expensive_to_parse_keeps_its_plain_links(project, serve):
    site = serve({"/": build_link_page("/next") + SCRIPT, "/next": ""})
    project.crawl(site.url, render="always")
    records = project.read_records(site)
    assert (records["/"].error, records["/next"].error) == ("too_large", None)
    assert records["/"].error_detail.startswith("once rendered")
