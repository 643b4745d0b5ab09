import random

import pytest

from crawlers.analysis.analysers import ids
from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.items import Page
from crawlers.options import CrawlOptions
from crawlers.storage.rows import CrawlRecord


def build_subject(served, rendered, url="http://a/"):
    record = CrawlRecord("key", Page(url=url), body=rendered.encode(), served_body=served.encode())
    return AnalysisInput(record, CrawlOptions())


def merge_content(served, rendered):
    subject = build_subject(f"<main>{served}</main>", f"<main>{rendered}</main>")
    return subject.extract_content().inner_html


@pytest.mark.parametrize(
    ("served", "rendered", "expected"),
    [
        (
            "<p>A</p><p>B</p><p>C</p>",
            "<p>A</p><p>C</p><p>D</p>",
            "<p>A</p><p>B</p><p>C</p><p>D</p>",
        ),
        ("<h1>A</h1><p>B</p>", "<p>B</p>", "<h1>A</h1><p>B</p>"),
        ("<ul><li>A</li><li>B</li></ul>", "<ul><li>A</li></ul>", "<ul><li>A</li><li>B</li></ul>"),
        ("<ul><li>A</li></ul><p>B</p>", "<ul><li>A</li></ul>", "<ul><li>A</li></ul><p>B</p>"),
        ("<p>A</p>Bare text", "<p>A</p>", "<p>A</p>Bare text"),
        ("<p>A</p><ol><li>B</li></ol>", "<p>A</p>", "<p>A</p><ul><li>B</li></ul>"),
        ("<p>Loading...</p>", "<p>A</p>", "<p>A</p>"),
        ("<p>Please enable JavaScript.</p>", "<p>A</p>", "<p>A</p>"),
        ("<p>{{ price }}</p>", "<p>5</p>", "<p>5</p>"),
        ("<p>Price:</p>", "<p>Price: 5</p>", "<p>Price: 5</p>"),
        ("<pre>print</pre>", "<pre><b>pr</b>int</pre>", "<pre><b>pr</b>int</pre>"),
    ],
)
def test_removed_blocks_are_restored_in_order(served, rendered, expected):
    assert merge_content(served, rendered) == expected


def test_no_served_word_is_lost_or_repeated():
    generator = random.Random(1)
    shapes = ["<p>{}</p>", "<ul><li>{}</li></ul>", "<table><tr><td>{}</td></tr></table>", " {} "]
    shapes += ["<div><h2>{}</h2></div>", "<div><b> {} </b><p></p></div>"]
    for _ in range(200):
        words = [f"w{number}x" for number in range(8)]
        blocks = [generator.choice(shapes).format(word) for word in words]
        kept = [block for block in blocks if generator.random() < 0.5] + ["<p>added</p>"]
        subject = build_subject(*(f"<main>{''.join(html)}</main>" for html in (blocks, kept)))
        assert set(subject.text.split()) == {*words, "added"}, (blocks, kept)


def test_the_document_that_an_app_serves_for_all_routes_is_not_restored():
    home, route = (f"<title>{name}</title><h1>{name}</h1>" for name in ("Home", "Item"))
    assert build_subject(home, route).text == "Item"
    assert build_subject("<p>Home", "<p>Item", "http://a/#/item").text == "Item"


def test_anchors_of_both_forms_are_targets():
    assert ids.analyse(build_subject("<p id=served>", "<p id=added>")) == ["added", "served"]
