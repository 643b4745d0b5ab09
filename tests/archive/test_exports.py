import gzip
import subprocess
from pathlib import Path

from scrapy.settings import Settings
from warcio import ArchiveIterator

from crawlers.archive import sitemap
from crawlers.archive.exporting import export_crawl
from crawlers.parsing.sitemaps import read_sitemap
from crawlers.storage.repository import CrawlRepository
from tests.support.faulty import NOINDEX, build_anchor, build_canonical_link, build_valid_page
from tests.support.project import SCRAPY
from tests.support.site import StubResponse, build_redirect

CONTENT = (
    "<div class=highlight-python><div><pre>if a &lt; b:\n    <span>print</span>('*')</pre>"
    "</div></div>"
    "<table><tr><th>Name<th>Use<tr><td><code>a|b</code><td>Either</table>"
    "<p><a href=../b?x=1&amp;y=[2]#top>Next</a> &lt;script&gt; __init__ a_b</p>"
    "<table><tr><td class=linenos><pre>1\n2</pre><td><pre>one\n  two</pre></table>"
)


def crawl_sample_site(project, serve):
    headers = {"Last-Modified": "Tue, 03 Feb 2026 10:00:00 GMT", "X-Name": "é"}
    pages = {
        "/docs/a": build_valid_page("a", CONTENT, title='Say "hi": [now]', text=None),
        "/b?x=1&y=[2]": StubResponse(
            gzip.compress(build_valid_page("b").encode()),
            headers=headers | {"Content-Encoding": "gzip"},
        ),
        "/hidden": build_valid_page("hidden", head=NOINDEX),
        "/copy": build_valid_page("copy", head=build_canonical_link("/")),
        "/moved": build_redirect("/"),
        "/file.pdf": StubResponse(b"%PDF", type="application/pdf"),
        "/pic.png": StubResponse(b"PNG", type="image/png"),
    }
    site = serve(
        pages | {"/": build_valid_page("Home", "".join(map(build_anchor, [*pages, "/gone"])))}
    )
    project.crawl(site.url, download="application/pdf")
    return site


def test_markdown_keeps_code_tables_and_links(project, serve):
    site = crawl_sample_site(project, serve)
    project.run("export", "markdown", "-o", "md")
    text = (project.directory / "md/docs/a/index.md").read_text()
    assert text.startswith(f'---\nurl: "{site.url}/docs/a"\ntitle: "Say \\"hi\\": [now]"\n')
    assert "```python\nif a < b:\n    print('*')\n```" in text
    assert "| Name | Use |\n| --- | --- |\n| `a\\|b` | Either |" in text
    assert f"[Next]({site.url}/b?x=1&y=[2]#top)" in text
    assert "Home" not in text and " \\<script> \\_\\_init\\_\\_ a_b" in text
    assert "```\none\n  two\n```" in text
    listing = (project.directory / "md/llms.txt").read_text()
    assert listing.startswith("# Home\n\n> Home\n\n## Pages\n")
    assert '## docs\n\n- [Say "hi": \\[now\\]](docs/a/index.md): a\n' in listing


def test_sitemap_lists_indexable_pages_and_is_split(project, serve, monkeypatch):
    site = crawl_sample_site(project, serve)

    def read_entries(name):
        with (project.directory / name).open("rb") as file:
            return sorted(
                (entry.href.removeprefix(site.url), entry.lastmod) for entry in read_sitemap(file)
            )

    project.run("export", "sitemap", "-o", "map.xml")
    expected = [("/", None), ("/b?x=1&y=%5B2%5D", "2026-02-03"), ("/docs/a", None)]
    assert read_entries("map.xml") == expected
    monkeypatch.setattr(sitemap, "MAX_URLS", 2)
    repository = CrawlRepository(Settings({"CRAWLS_DIR": project.directory / "crawls"}))
    export_crawl(repository, None, "sitemap", str(project.directory / "map.xml"))
    assert read_entries("map.xml") == [("/map-1.xml", None), ("/map-2.xml", None)]
    assert sorted(read_entries("map-1.xml") + read_entries("map-2.xml")) == expected


def test_sitemap_omits_and_counts_urls_with_a_secret_placeholder(project, serve):
    token, paths = "k9Qz7Lm2Xw4Rt8Vb1Nc5", ["/public", "/~secret-santa"]
    pages = {path: build_valid_page(path) for path in [*paths, f"/a/{token}", f"/b?key={token}"]}
    site = serve(pages | {"/": build_valid_page("home", "".join(map(build_anchor, pages)))})
    project.crawl(site.url, token=token)
    assert "omits 2 URLs" in project.run("export", "sitemap", "-o", "map.xml")
    with (project.directory / "map.xml").open("rb") as file:
        assert {entry.href.removeprefix(site.url) for entry in read_sitemap(file)} == {"/", *paths}


def test_warc_has_valid_digests_and_contains_the_bodies(project, serve):
    site, path = crawl_sample_site(project, serve), project.directory / "site.warc.gz"
    project.run("export", "warc", "-o", path.name)
    command = [Path(SCRAPY).with_name("warcio"), "check", "-v", path]
    assert subprocess.check_output(command, text=True).count("digest pass") == 10
    records = {}
    with path.open("rb") as file:
        for record in ArchiveIterator(file):
            headers = record.rec_headers
            url = headers.get_header("WARC-Target-URI", "").removeprefix(site.url)
            records[url] = (
                headers.protocol,
                headers["WARC-Truncated"],
                record.content_stream().read(),
            )
    assert records["/b?x=1&y=[2]"] == ("WARC/1.1", None, build_valid_page("b").encode())
    assert (records["/file.pdf"][1:], records["/pic.png"][1:]) == (
        (None, b"%PDF"),
        ("unspecified", b""),
    )
