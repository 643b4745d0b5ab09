"""The names of downloaded files."""

from hypothesis import given
from hypothesis import strategies as st

from crawlers.downloader.sinks import build_file_name


@given(st.text() | st.sampled_from(["../../x", "..\\x", ".", "CON", "a" * 999]), st.text())
def test_a_file_name_is_safe_and_unique(suggested_name, key):
    name = build_file_name(
        key.encode(errors="replace").decode(), "http://a.test/", suggested_name, "application/pdf"
    )
    assert name.endswith(".pdf") and name.count(".") == 1 and len(name.encode()) < 200
    assert not set(name) & set("/\\:\0") and name[0] != "-"
    assert name != build_file_name(
        "another key", "http://a.test/", suggested_name, "application/pdf"
    )
