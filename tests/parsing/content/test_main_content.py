"""Plain text and Markdown are rendered from the same main content."""

import pytest

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.items import Page
from crawlers.options import CrawlOptions
from crawlers.parsing.content.markdown import convert_to_markdown
from crawlers.storage.rows import CrawlRecord
from tests.support.faulty import generate_text

BOILERPLATE = [
    "<div class='site-footer dark'>BOILERPLATE</div>",
    "<p id=cookie_notice>BOILERPLATE</p>",
    "<div style='display: none'>BOILERPLATE</div>",
    "<ul><li><a href=/1>BOILERPLATE</a><li><a href=/2>BOILERPLATE</a></ul>",
    "<div><a href=/1>BOILERPLATE</a> | <a href=/2>BOILERPLATE</a></div>",
]


def extract_text_and_markdown(body, **options):
    record = CrawlRecord("", Page(url="http://a/"), body=body.encode())
    subject = AnalysisInput(record, CrawlOptions(**options))
    return subject.text, convert_to_markdown(subject.extract_content(), subject.base)


@pytest.mark.parametrize("wrapper", ["main", "div", "div class=page", "div class=has-sidebar"])
def test_lists_of_prose_are_kept_and_landmarks_are_removed(wrapper):
    landmarks = "<div class=navheader>NAV</div><nav>NAV</nav><div id=footer>FOOTER</div>"
    content = f"<{wrapper}><h1>Top</h1><ul><li>{generate_text(1)}</ul></{wrapper.split()[0]}>"
    text, markdown = extract_text_and_markdown(f"{landmarks}{content}<aside>ASIDE")
    assert text.split() == ["Top", *generate_text(1).split()]
    assert markdown.split() == ["#", "Top", "-", *generate_text(1).split()]


@pytest.mark.parametrize("boilerplate", BOILERPLATE)
def test_boilerplate_is_removed_only_outside_a_main_element(boilerplate):
    body = f"{boilerplate}<p>{generate_text(1)}</p>"
    assert not any("BOILERPLATE" in output for output in extract_text_and_markdown(body))
    assert "BOILERPLATE" in extract_text_and_markdown(f"<main>{body}</main>")[0]
    assert "BOILERPLATE" in extract_text_and_markdown(body, main_text="body")[0]


@pytest.mark.parametrize(
    "body",
    [
        "<main><form><button>Expected</button></form></main>",
        "<main>Tabs<div role=tabpanel hidden>Expected</div></main>",
        "<main></main><p>Expected</p>",
        "<h1>Downloads</h1><ul><li><a href=/1>Expected</a><li><a href=/2>Too</a></ul>",
        "<ul><li><a href=/1>Expected</a><li><a href=/2>Too</a></ul>",
        "<div><a href=/1>Expected</a></div>" * 5,
        "<body class=menu aria-hidden=true><p>Expected</p>",
    ],
)
def test_visible_content_is_kept(body):
    assert all("Expected" in output for output in extract_text_and_markdown(body))
