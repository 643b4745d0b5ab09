"""`render=auto` renders for what the crawl gains. Each section of a site has its own script."""

from collections import Counter
from threading import Event

from crawlers.storage.store import WITH_BODY
from tests.support.site import build_etag_site, build_link_page, build_script_response

TEXT = " ".join(f"word{number}" for number in range(60))
ADD_LINK = (
    "const add = (url) => document.querySelector('footer').innerHTML = `<a href=${url}>go</a>`;"
)


def build_site(**sections):
    """`sections` has the script and the page count of each. Unknown queries are ignored."""
    pages = {"/": build_link_page(*(f"/{name}/" for name in sections))}
    for name, (script, page_count) in sections.items():
        paths = [f"/{name}/{number}" for number in range(page_count)]
        pages[f"/{name}/"] = build_link_page(*paths)
        pages[f"/{name}.js"] = build_script_response(ADD_LINK + script)
        for number, path in enumerate(paths):
            pages[path] = pages[f"{path}?q="] = pages[f"{path}?share=1"] = (
                f"<title>{name}</title><main data-number={number}><h1>{path}</h1><p>{TEXT}</p>"
                f"</main><footer>Footer</footer><script src=/{name}.js></script>"
            )
    return pages


def delay_scripts(pages):
    """Serve no script until each page of `build_site` was requested, so samples overlap."""
    pending_paths = {path for path in pages if "?" not in path and not path.endswith(".js")}
    all_requested = Event()

    def handle_request(request):
        pending_paths.discard(request.path)
        if not pending_paths:
            all_requested.set()
        if request.path.endswith(".js"):
            all_requested.wait(20)
        return pages[request.path]

    return dict.fromkeys(pages, handle_request)


def count_reasons(project, section):
    with project.open() as crawl:
        records = crawl.store.iter_records()
        reasons = (record.render_reason for record in records if section in record.item.url)
        return Counter(filter(None, reasons))


def test_additions_that_gain_nothing_do_not_render_a_group(project, serve):
    pages = build_site(
        query=("add(location.pathname + '?q=')", 12),
        share=("add(location.pathname + '?share=1')", 12),
        known=("add('/query/')", 12),
        label=("document.querySelector('main').append('Was this helpful?')", 12),
        menu=("add('/extra')", 12),
    )
    site = serve(delay_scripts(pages) | {"/extra": "Only a script links here"})
    output = project.crawl(site.url)
    records = project.read_records(site)
    assert len(records) == 1 + 5 * 13 + 1
    assert "/extra" in records
    for section in ("/query/", "/share/", "/known/", "/label/"):
        assert count_reasons(project, section) == {"sampled": 3, "not_sampled": 9}
    assert count_reasons(project, "/menu/")["not_sampled"] == 9
    assert "Did not render 45 pages with scripts" in output
    assert "render=always" in output
    with project.open() as crawl:
        urls = {record.render_reason: record.item.url for record in crawl.store.iter_records()}
    assert "It was sampled in a browser" in project.run("why", urls["sampled"])
    assert "It was not rendered" in project.run("why", urls["not_sampled"])


def test_a_group_is_rendered_until_its_gains_end(project, serve):
    script = "const {number} = document.querySelector('main').dataset;"
    script += "if (number < 4) add('/new/' + number)"
    new_pages = {f"/new/{number}": f"New page {number}" for number in range(4)}
    site = serve(build_site(item=(script, 45)) | new_pages)
    output = project.crawl(site.url, tabs=1, concurrency=1)
    assert new_pages.keys() <= project.read_records(site).keys()
    reasons = count_reasons(project, "/item/")
    assert reasons["adds_pages"] == 4
    assert reasons["not_sampled"] > 0
    assert "4  scripts add links that the crawl did not know" in output


def test_a_link_that_depends_on_the_url_is_found_on_a_page_that_is_no_sample(project, serve):
    site = serve(
        build_site(item=("if (location.pathname == '/item/9') add('/rare')", 13))
        | {"/rare": "Rare"}
    )
    project.crawl(site.url, workers=2)
    assert "/rare" in project.read_records(site)
    assert count_reasons(project, "/item/").keys() <= {"reads_url", "adds_pages"}


def test_the_crawl_continues_while_samples_are_rendered(project, serve):
    """The script is served only after the last page, which is deeper than all the samples."""
    last_page_requested, waits = Event(), []
    pages = {"/": build_link_page(*(f"/{number}" for number in range(4)))}
    for number in range(4):
        pages[f"/{number}"] = build_link_page("/a") + f"<script src=/{number}.js></script>"
        pages[f"/{number}.js"] = lambda request: (
            waits.append(last_page_requested.wait(20)) or build_script_response("")
        )
    pages |= {"/a": build_link_page("/b"), "/b": build_link_page("/c")}
    site = serve(pages | {"/c": lambda request: last_page_requested.set() or "Last"})
    project.crawl(site.url, concurrency=1)
    assert waits == [True] * 4


def test_served_text_and_links_survive_rendering_redaction_recrawl_and_copy(project, serve):
    token = "Token-12345678"
    served = (
        f"<main><h1>Title</h1><p id=note>Annotation {token} <a href=/linked>link</a></p>"
        "<p id=slot>Loading...</p></main><div hidden id=streamed>The article</div>"
        "<script>note.remove(); slot.replaceChildren(...streamed.childNodes)</script>"
    )
    site = serve(build_etag_site({"/": served, "/linked": "Linked"}))
    project.crawl(site.url, token=token, crawl="first")
    project.crawl(site.url, token=token, crawl="second", since="first")
    project.run("copy", "--to", "copy/")
    project.environment["CRAWLS_DIR"] = str(project.directory / "copy")
    with project.open("second") as crawl:
        record = next(
            record for record in crawl.store.iter_records(WITH_BODY) if record.item.rendered
        )
    assert record.served_text == served.replace(token, "[secret]")
    assert "Annotation" not in record.text
    assert f"{site.url}/linked" in [link.url for link in record.item.links]
    project.run("export", "markdown", "-o", "out")
    markdown = (project.directory / "out/index.md").read_text()
    assert markdown.index("Title") < markdown.index("Annotation") < markdown.index("The article")
    assert "Loading" not in markdown
