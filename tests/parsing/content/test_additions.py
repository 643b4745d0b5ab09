import pytest

from crawlers.parsing.content.additions import find_added_content
from crawlers.parsing.html import read_html

ARTICLE = " ".join(f"word{number}" for number in range(100))


def compare(served, rendered, **options):
    scripts = read_html(f"{served}<script>run()</script>", "http://a/", scripts=True).scripts
    return find_added_content(served, rendered, scripts.placeholders, **options)


@pytest.mark.parametrize(
    ("template", "added", "expected"),
    [
        ("<div class='page cookies-unset'>Old {}</div>", "new", {"new"}),
        ("<article class='post tag-cookies'>Old {}</article>", "new", {"new"}),
        ("<title>Old {}</title><main>Text</main>", "new", {"new"}),
        ("<p>Old</p>{}", "<div id=cookie-bar>We use them</div>", set()),
        ("<p>Old</p><div id=consent>{}</div>", "We use them", set()),
        ("<main>Old {}</main>", "<button>Copy</button> 10:15 pm", set()),
        ("<main>Old</main><footer>{}</footer>", "Theme switch", set()),
        ("<nav>Contents</nav><main>Old {}</main>", "Contents", set()),
        ("<main><p style='display:none'>Tab</p>Old {}</main>", "Tab", set()),
        ("<main>Old {}</main><div hidden>Streamed</div>", "Streamed", {"streamed"}),
    ],
)
def test_only_main_content_and_the_title_count(template, added, expected):
    assert compare(template.format(""), template.format(added)).words == expected


def test_the_whole_page_can_be_compared():
    served = "<main>Old</main><footer></footer>"
    assert compare(served, served.replace("<footer>", "<footer>New"), main=False).words == {"new"}


@pytest.mark.parametrize(
    ("served", "rendered", "expected"),
    [
        ("", "<p>Was this helpful?</p>", False),
        ("<span class=stock></span>", "<span class=stock>Available</span>", True),
        ("<p>Loading...</p>", "<p>Available</p>", True),
        ("", ARTICLE.replace("word", "other"), True),
    ],
)
def test_substantial_content_is_long_or_fills_a_placeholder(served, rendered, expected):
    content = compare(*(f"<main><p>{ARTICLE}</p>{html}</main>" for html in (served, rendered)))
    assert content.words
    assert content.is_substantial == expected
