import json
import random
import sys
import tomllib
import wave
from base64 import b64decode
from io import BytesIO

import docx
from PIL import Image

from crawlers.analysis.analysers.text import _compute_minhash
from crawlers.audit.index.near_duplicates import find_near_duplicates
from crawlers.errors import EXTRA_PACKAGES
from tests.audit.test_findings import run_query
from tests.support.faulty import build_anchor, build_valid_page, generate_text
from tests.support.project import ROOT
from tests.support.site import StubResponse

PDF = b"""%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj 2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 99]/Contents 4 0 R/Resources<</Font<</F
<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 37>>stream
BT /F 9 Tf 9 9 Td (Yearly sums) Tj ET
endstream endobj 5 0 obj<</Title(Sums)>>endobj trailer<</Root 1 0 R/Info 5 0 R>>"""
CONFIG = """
main_text = ".story"
technologies = "rules.json"
properties = {author = ".by", tags = ["//i"]}
patterns = {card = ".card", unused = "video"}
queries = {authors = "SELECT value FROM properties WHERE name = 'author';"}
"""
OLDER_EXTRACTOR = """
from crawlers.parsing.content import main_content
main_content.EXTRACTOR_VERSION -= 1
main_content.extract_main_content = lambda html: main_content.parse_html("Older").body
"""
RULES = {
    "Acme": {
        "cats": [1],
        "scriptSrc": r"acme[^]*?(?<v>[\d.]+)\.js\;version:\1",
        "implies": r"Base\;confidence:9",
    },
    "Cards": {"dom": {".card": {"attributes": {"data-v": r"(.+)\;version:\1?new:old"}}}},
    "Plugin": {
        "html": "story",
        "requires": "Absent",
        "implies": "Ghost",
        "excludes": "Acme",
        "js": {"a.b": ""},
        "url": "(?<broken",
    },
}


def capture_bytes(write):
    write(file := BytesIO())
    return file.getvalue()


def write_wav(file):
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(16000))


def test_page_analysis_applies_the_config_file(project, serve):
    head = (
        '<meta name=generator content="WordPress 6.5"><meta property=og:title content=Shared>'
        '<script type=application/ld+json>{"@type": "Article"}</script>'
        "<script src=/acme-2.1.js></script>"
    )
    body = (
        "<p class=by>Desk<p class='card story' data-v=1>The cat sat on the mat. <i>a</i> <i>b</i>"
    )
    site = serve(
        {
            "/": StubResponse(
                build_valid_page("home", body, head), headers={"Server": "nginx/1.25.3"}
            )
        }
    )
    project.crawl(site.url, render="never")
    (row,) = run_query(project, "SELECT * FROM pages")
    metadata = json.loads(row["analysis"])["metadata"]
    assert (metadata["open_graph"], metadata["json_ld"]) == (
        {"title": "Shared"},
        [{"@type": "Article"}],
    )
    assert (row["language"], row["words"], 0 < row["grade"] < 12) == ("en", 170, True)
    project.write_file(
        "rules.json", json.dumps({"technologies": RULES, "categories": {1: {"name": "CMS"}}})
    )
    project.write_file("site.toml", CONFIG)
    assert run_query(project, "authors", "--config", "site.toml") == [{"value": "Desk"}]
    assert run_query(project, "SELECT words FROM pages") == [{"words": 8}]
    assert [(row["name"], row["uses"]) for row in run_query(project, "patterns")] == [
        ("card", 1),
        ("unused", 0),
    ]
    assert [(row["name"], row["version"]) for row in run_query(project, "technologies")] == [
        *(("Acme", "2.1"), ("Base", None), ("Cards", "new"), ("PHP", None)),
        *(("WordPress", "6.5"), ("nginx", "1.25.3")),
    ]
    project.write_file("rules.json", "[1]")
    assert "not a file of Wappalyzer's rules" in project.run_expecting_error("analyze")


def test_files_are_analysed_and_an_invalid_file_is_recorded(project, serve):
    (source_document := docx.Document()).add_table(1, 1).cell(0, 0).text = "In a cell"
    source_document.core_properties.title = "Minutes"
    (exif := Image.Exif())[271] = "Maker"
    photo = capture_bytes(lambda file: Image.new("RGB", (30, 20)).save(file, "JPEG", exif=exif))
    files = {
        "/a.pdf": StubResponse(PDF, type="application/pdf"),
        "/bad.pdf": StubResponse(b"Not one", type="application/pdf"),
        "/b.docx": StubResponse(
            capture_bytes(source_document.save), type="application/octet-stream"
        ),
        "/c.jpg": StubResponse(photo, type="image/jpeg"),
        "/d.wav": StubResponse(capture_bytes(write_wav), type="audio/wav"),
    }
    site = serve(files | {"/": build_valid_page("home", "".join(map(build_anchor, files)))})
    project.crawl(site.url, download="application/* image/* audio/*")
    rows = run_query(
        project, "SELECT url, analysis, main_text(url) AS text FROM resources ORDER BY url"
    )
    pdf, document, _, image, audio = (json.loads(row["analysis"] or "{}") for row in rows)
    assert (pdf["pdf"], rows[0]["text"]) == ({"title": "Sums", "pages": 1}, "Yearly sums")
    assert (document["docx"]["title"], rows[1]["text"]) == ("Minutes", "In a cell")
    assert image["image"] == {
        "format": "JPEG",
        "width": 30,
        "height": 20,
        "exif": {"Make": "Maker"},
    }
    assert audio["audio"]["duration"] == 2
    assert {row["url"] for row in run_query(project, "analysis_errors")} == {site.url + "/bad.pdf"}


def test_near_duplicates_are_found_among_pages_that_share_half_their_text():
    generator, boilerplate = random.Random(3), generate_text("frame", 200).split()
    texts = [boilerplate + generate_text(index, 200).split() for index in range(300)]
    for index in range(30):
        texts.append([word if generator.random() > 0.01 else "changed" for word in texts[index]])
    matches = find_near_duplicates([b64decode(_compute_minhash(words)) for words in texts])
    assert {index: match for index, (match, _) in matches.items() if index >= 30} == {
        300 + index: index for index in range(30)
    }


def test_missing_extra_error_names_the_install_command(project, serve):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    assert [requirement.partition(">")[0] for requirement in extras["reports"]] == [
        *EXTRA_PACKAGES.values()
    ]
    project.write_file(
        "sitecustomize.py", f"import sys; sys.modules.update(dict.fromkeys({[*EXTRA_PACKAGES]}))"
    )
    project.crawl(serve({"/": build_valid_page("home")}).url)
    assert "http://127" in project.run("tree")
    assert f"{sys.executable} -m pip install " in project.run_expecting_error("report", code=1)


def test_analyses_of_an_older_extractor_are_redone_before_a_comparison(project, serve):
    site = serve({"/": build_valid_page("home")})
    project.crawl(site.url, crawl="old")
    project.write_file("sitecustomize.py", OLDER_EXTRACTOR)
    assert run_query(project, "SELECT main_text(url) AS text FROM pages") == [{"text": "Older"}]
    (project.directory / "sitecustomize.py").unlink()
    project.crawl(site.url, crawl="new")
    project.run("diff", "old", "new", "-o", "changes.jsonl")
    assert project.read_json_lines("changes.jsonl") == []
    assert run_query(project, "SELECT words FROM pages", "--crawl", "old")[0]["words"] > 100
