import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlers.errors import UsageError
from crawlers.options import gather_arguments, validate_options
from crawlers.options.files import read_urls


def test_arguments_override_the_environment_which_overrides_the_config_file(tmp_path, monkeypatch):
    (config := tmp_path / "c.toml").write_text("depth = 1\nmax_pages = 1\nconcurrency = 1")
    monkeypatch.setenv("CRAWLERS_DEPTH", "2")
    monkeypatch.setenv("CRAWLERS_MAX_PAGES", "2")
    options = validate_options(gather_arguments({"config": str(config), "depth": "3", "_job": "x"}))
    assert (options.depth, options.max_pages, options.concurrency) == (3, 2, 1)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("run_time", "59m", 3540),
        ("timeout", "1.5", 1.5),
        ("max_size", "20MB", 20_000_000),
        ("max_size", "5000", 5000),
        ("max_size", " 1.5 k ", 1500),
        ("max_size", "5.MB", 5_000_000),
        ("max_download", "2GiB", 2**31),
        ("exclude", "a,b  c", ("a,b", "c")),
        ("exclude", '["a b"]', ("a b",)),
        ("resources", "image,Script", ("image", "script")),
        ("scope", "Domain", "domain"),
    ],
)
def test_option_text_is_parsed(name, text, expected):
    assert getattr(validate_options({name: text}), name) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("depth", "-1"),
        ("max_pages", "0"),
        ("timeout", "soon"),
        ("timeout", "nan"),
        ("max_size", "1,000"),
        ("max_size", "20 parsecs"),
        ("max_size", "0MB"),
        ("scope", "planet"),
        ("include", "re:("),
        ("include", '["a"'),
        ("resources", "images,sounds"),
        ("rewrite", "a"),
        ("rewrite", r"a \3"),
        ("url", "ftp://a.test"),
        ("crawl", "../x"),
    ],
)
def test_an_invalid_value_raises_one_line_that_names_the_option(name, text):
    with pytest.raises(UsageError, match=rf"\ABad argument {name}.*\Z"):
        validate_options({name: text})


@pytest.mark.parametrize(
    "content",
    [
        b"https://a.test/1\nhttps://a.test/2,3",
        b"\xef\xbb\xbf# list\r\n\r\n  https://a.test/1 \r\n`old\r\nhttps://a.test/2,3\r\n",
        "https://a.test/1\r\nhttps://a.test/2,3\r\n".encode("utf-16"),
        b'My pages\nTitle,URL\nOne,https://a.test/1\n,\nTwo,"https://a.test/2,3"\n',
        b"url;status\nhttps://a.test/1;200\nhttps://a.test/2,3;200\n",
        b"a.test/1\ra.test/2,3\r",
    ],
)
def test_url_file_encodings_and_layouts(tmp_path, content):
    (path := tmp_path / "urls").write_bytes(content)
    assert read_urls(path, []) == ["https://a.test/1", "https://a.test/2,3"]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "no URLs"),
        (b"PK\3\4\0\0", "not a text file"),
        (b"https://a.test/\n/path", "line 2.*give url"),
        (b"https://a.test/1,https://a.test/2", "several values"),
    ],
)
def test_an_ambiguous_url_file_is_rejected(tmp_path, content, expected_message):
    (path := tmp_path / "urls").write_bytes(content)
    with pytest.raises(UsageError, match=expected_message):
        read_urls(path, [])


@pytest.mark.parametrize(
    "content", ["Page,Views\n/a,10\n/b,3", "Views;Where\n10;/a\n3;/b", "/a # old\n/b"]
)
def test_lists_with_unknown_headings_or_comments(tmp_path, content):
    (path := tmp_path / "urls.csv").write_text(content)
    assert read_urls(path, ["http://a.test/"]) == ["http://a.test/a", "http://a.test/b"]


@pytest.mark.parametrize(
    "content",
    [
        'URL,Note\n/a,"one\n/invented\n\n# two"\n/b,x',
        'Note,URL\n"one\ntwo, /invented",/a\nx,/b',
        '"Page\ntitle",URL\nx,/a\ny,/b',
        "Ticket,URL\n#101,/a\n# A comment, with a comma\n#102,/b",
        "#,Where\n#1,/a\n#2,/b",
        "URL,Views\n/a,1\nSubtotal,1\n/b,2\nTotal,3",
        "Name;URL;Views\nx;/a;1\nTotal;/b;2\nGrand Total;2 pages;3",
        "URL\n/a\n/b\nTotal: 2",
        "URL,Views\n/a,1\nURL,Views\n/b,2",
        "Title,URL\nOne\u2028two\x0bthree,/a\nx,/b",
        'Title\tURL\n"Unclosed\t/a\n"Quoted" word\t/b',
        'Title, URL\n"x, y", /a\nz, "/b"',
        "Links,Address\n10,/a\n3,/b",
        "Report of https://a.test/\n\nURL,Views\n/a,1\n/b,2",
        f'Text,URL\n"{"x" * 200_000}",/a\ny,/b',
    ],
    ids=lambda content: content[:30],
)
def test_the_url_column_is_read_row_for_row(tmp_path, content):
    (path := tmp_path / "urls.csv").write_text(content)
    assert read_urls(path, ["http://a.test/"]) == ["http://a.test/a", "http://a.test/b"]


@given(
    st.lists(st.text('a#/,;"\n\t ', max_size=6), min_size=1, max_size=5), st.sampled_from(",;\t")
)
def test_no_neighbouring_cell_changes_the_url_column(tmp_path, cells, separator):
    urls = [f"http://a.test/{index},;" for index in range(len(cells))]
    with (path := tmp_path / "urls.csv").open("w", newline="") as file:
        rows = zip(cells, urls, reversed(cells), strict=True)
        csv.writer(file, delimiter=separator).writerows([("Note", "URL", "Other"), *rows])
    assert read_urls(path, []) == urls


def test_a_multiline_url_cell_is_rejected_with_its_line_number(tmp_path):
    (path := tmp_path / "urls.csv").write_text('Note,URL\n"x\ny",/a\nz,"/b\n/c"')
    with pytest.raises(UsageError, match="line 4: the cell has several lines"):
        read_urls(path, ["http://a.test/"])


@pytest.mark.parametrize("line", ["http://a.test/b,About us", "http://bob:pass@a.test/"])
def test_lines_with_extra_values_or_passwords_are_rejected(tmp_path, line):
    (path := tmp_path / "urls.csv").write_text(line)
    with pytest.raises(UsageError, match="line 1"):
        read_urls(path, [])
