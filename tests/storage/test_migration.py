"""A crawl file of format 1 gets the current schema. `test_format1.py` checks its data."""

import sqlite3
from contextlib import closing

import pytest

from crawlers.storage.rows import FORMAT_VERSION, MainText
from crawlers.storage.sqlite.catalog import create_empty_store, open_file
from crawlers.storage.store import WITH_BODY
from tests.fixtures.format1.archive import restore_fixture
from tests.fixtures.format1.site import CRAWL_NAME

SCHEMA_QUERY = """SELECT object.name, field.name, field.type
FROM sqlite_master AS object LEFT JOIN pragma_table_info(object.name) AS field"""


@pytest.fixture
def old_path(tmp_path):
    """A file of format 1, which also lacks a table, as it would if a later format added one."""
    restore_fixture("sqlite-finished", tmp_path, {})
    path = tmp_path / f"crawls/{CRAWL_NAME}.sqlite"
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("DROP TABLE texts")
    return path


def read_schema(store):
    return {*map(tuple, store.database.read(SCHEMA_QUERY))}


def test_a_writable_file_gets_every_table_column_and_index(old_path):
    with (
        closing(open_file(old_path)) as store,
        closing(create_empty_store(store.get_info())) as new,
    ):
        assert read_schema(new) <= read_schema(store)
        assert store.database.read_value("PRAGMA user_version") == FORMAT_VERSION
        record = next(store.iter_records(WITH_BODY))
        record.served_body, record.render_reason = b"<p>Served", "group"
        store.write([record])
        assert next(store.iter_records(WITH_BODY)) == record


def test_a_read_only_file_is_read_unchanged(old_path, monkeypatch):
    monkeypatch.setattr("crawlers.storage.sqlite.database.is_read_only_file", old_path.__eq__)
    content = old_path.read_bytes()
    with closing(open_file(old_path)) as store:
        records = [*store.iter_records(WITH_BODY)]
        assert records and all(record.served_text == record.text for record in records)
        assert (store.count_render_reasons(), [*store.iter_rows(MainText)]) == ({}, [])
    assert old_path.read_bytes() == content
