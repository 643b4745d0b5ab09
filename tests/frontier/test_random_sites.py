"""Crawls random small sites, and compares the result with the site's own link graph."""

import os
from html import escape

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from crawlers import crawl
from crawlers.testing import fake_site

ORIGIN = "https://site.example"
PATHS = [
    *("/a", "/a/", "/a/b", "/a/b/c.html", "/a//b", "/A", "/caf%C3%A9", "/a%20b", "/a;b=1", "/@me"),
    *("/list?page=1", "/list?page=1&sort=name", "/list?page=2&sort=name,date&size=s&tag=x"),
    *(
        "/list?next=/a",
        "/list?q=%25",
        "/2024/05/",
        "/2024/06/",
        "/events?date=2024-05-01",
    ),
    *("/calendar/1", "/x:y", "/100%", "/go?url=https://other.example/"),
]
SPELLINGS = [
    lambda path: path,
    lambda path: ORIGIN + path,
    lambda path: f"//SITE.example:443{path}#section",
    lambda path: f" \n{path}\t",
    lambda path: f"/ignored/..{path}",
    lambda path: f"https://user:password@site.example/.{path}",
    lambda path: "\\" + path[1:],
]
DEAD_ENDS = [
    *("mailto:a@example.test", "tel:+1", "javascript:void(0)", "data:,x", "ftp://h/f", "x:", "#"),
    *("http://", "http://[", "https://a b/", "http://host:99999/", "//", "", "sms:1?body=2024-05"),
    *("https://other.example/?page=1", "blob:https://site.example/1", "file:///etc", "urn:a:b"),
    *("whatsapp://send?text=https://site.example/", "view-source:/a", "/" + "x" * 9000),
]
MARKUP = [
    '<a href="{}">link</a>',
    "<A HREF='{}'><b><i>unclosed",
    '<table><a href="{}"><tr><td></table>',
    '<map><area href="{}"></map>',
    '<iframe src="{}"></iframe>',
    '<link rel=next href="{}">',
    '<svg><a href="{}"><text>x</text></a></svg>',
    '</p></div></body></html><a href="{}"></a>',
]
HIDING_MARKUP = ['<!-- <a href="{}"> -->', '<textarea><a href="{}"></textarea>', '<img src="{}">']


@st.composite
def generate_site(draw):
    """Return the responses by URL, and the paths that each path leads to."""
    paths = ["/", *draw(st.lists(st.sampled_from(PATHS), min_size=2, max_size=12, unique=True))]
    targets, spellings = st.sampled_from(paths), st.sampled_from(SPELLINGS)
    responses, graph = {}, {}
    for index, path in enumerate(paths):
        kind = draw(st.sampled_from(["page"] * 5 + ["redirect", "dead end", "missing"]))
        graph[path] = []
        if kind == "page" or path == "/":
            graph[path] = draw(st.lists(targets, min_size=1, max_size=6))
            hrefs = [draw(spellings)(target) for target in graph[path]]
            hrefs += draw(st.lists(st.sampled_from(DEAD_ENDS), max_size=4))
            parts = [draw(st.sampled_from(MARKUP)).format(escape(href)) for href in hrefs]
            parts.append(draw(st.sampled_from(HIDING_MARKUP)).format(escape(draw(targets))))
            response = f"<h1>{'word' * (index + 1)}</h1>" + "".join(draw(st.permutations(parts)))
        elif kind == "missing":
            response = {"status": 404}
        else:
            if kind == "redirect":
                graph[path] = [draw(targets)]
                location = draw(spellings)(graph[path][0]).strip()
            else:
                location = draw(st.sampled_from(DEAD_ENDS))
            status = draw(st.sampled_from([301, 302, 307]))
            response = {"status": status, "headers": {"Location": location}}
        responses[ORIGIN + path] = response
    return responses, graph


def find_reachable(graph):
    reachable, pending = set(), ["/"]
    while pending:
        if (path := pending.pop()) not in reachable:
            reachable.add(path)
            pending += graph[path]
    return reachable


@settings(max_examples=int(os.environ.get("FUZZ", 60)), phases=[Phase.generate])
@given(generate_site())
def test_a_crawl_ends_with_exactly_the_reachable_pages(site):
    responses, graph = site
    with fake_site(responses):
        result = crawl(ORIGIN, render="never")
        pages = list(result.pages())
    assert result.reason == "completed"
    assert sorted(page.url for page in pages) == sorted(
        ORIGIN + path for path in find_reachable(graph)
    )
    assert not [page.error_detail for page in pages if page.error == "exception"]
