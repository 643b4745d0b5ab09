"""The contract of CrawlStore and CrawlCatalog, on SQLite and on MongoDB."""

import os
from contextlib import closing

import pytest
from pymongo import MongoClient

from crawlers.errors import CrawlError
from crawlers.items import Link, Page, Resource
from crawlers.storage.mongo.catalog import MongoCatalog
from crawlers.storage.rows import CrawlInfo, CrawlRecord, ItemField, ItemRow, SkipRow, StateRow
from crawlers.storage.sqlite.catalog import FileCatalog
from crawlers.storage.store import WITH_BODY, WITHOUT_LINKS, OutcomeCount, RecordQuery


@pytest.fixture(params=["sqlite", "mongo"])
def catalog(request, tmp_path):
    if request.param == "sqlite":
        yield FileCatalog(tmp_path)
    else:
        with closing(MongoCatalog(request.getfixturevalue("mongo_uri"))) as catalog:
            yield catalog


@pytest.fixture
def store(catalog):
    with closing(catalog.create(CrawlInfo("one", "site", {"depth": 1}, {}))) as store:
        yield store


def build_record(key, body=None, **fields):
    return CrawlRecord(key, Page(url=f"http://a/{key}", **fields), [("A", "1"), ("A", "2")], body)


def test_records_round_trip_and_are_upserted_by_key(store):
    links = [Link("http://a/", "top", text="", rel="next", region="nav"), Link("[", malformed=True)]
    records = [
        build_record("b", b"<p>", status=200, links=links, title="é", noindex=True, elapsed_ms=1.5)
    ]
    records += [CrawlRecord("a", Resource(url="http://a/i", kind="image", error="timeout"))]
    store.write(records)
    store.write(records[::-1])
    assert list(store.iter_records(WITH_BODY)) == records
    store.write([replacement := build_record("b", status=404)])
    assert store.lookup_records(["b", "missing"], WITH_BODY) == {"b": replacement}


@pytest.mark.parametrize("size", [10, 5_000_000])
def test_the_served_body_is_stored_and_replaced_with_the_record(store, size):
    record = build_record("a", b"<p>DOM", rendered=True)
    record.served_body, record.render_reason = os.urandom(size), "app_shell"
    store.write([record, build_record("b")])
    assert store.lookup_records(["a"], WITH_BODY) == {"a": record}
    assert store.lookup_records(["a"])["a"].served_body is None
    assert store.count_render_reasons() == {"app_shell": 1}
    store.write([replacement := build_record("a", b"<p>Plain")])
    assert store.lookup_records(["a"], WITH_BODY) == {"a": replacement}


def test_rewriting_a_page_deletes_its_items_without_a_declared_key(store):
    def write_items(*items):
        record = CrawlRecord("page", Page(url="http://a/"), item_page_key="page")
        fields = [
            ItemField(f"{item.collection} {name}", item.collection, name)
            for item in items
            for name in ("", *item.fields)
        ]
        store.write([record], [*fields, *items])

    special_fields = {"_id": 1, "packed": "x", "key": "\ud800", "a\"'b": [2**70], "\0": None}
    keyed = ItemRow("Mug 1", "Mug", None, "http://a/", special_fields)
    write_items(keyed, *(ItemRow(f"Pot {n}", "Pot", "page", None, {"n": n}) for n in range(3)))
    write_items(latest := ItemRow("Pot 0", "Pot", "page", None, {"crawl": "mine"}))
    assert sorted(store.iter_rows(ItemRow), key=lambda item: item.key) == [keyed, latest]
    assert store.count_items() == {"Mug": 1, "Pot": 1}
    assert store.get_collections()["Pot"] == ["n", "crawl"]


def test_record_queries_and_outcome_counts(store):
    store.write(
        [build_record("ok", status=200, links=[Link("http://a/Needle")], fetched_at="2020")]
    )
    store.write(
        [build_record("gone", status=404, depth=1), build_record("slow", error="timeout", depth=1)]
    )
    store.write([CrawlRecord("file", Resource(url="http://a/f", kind="file", status=200, depth=2))])

    def list_keys(**filters):
        return [record.key for record in store.iter_records(RecordQuery(**filters))]

    assert list_keys(pages=False) == ["file"]
    assert list_keys(failed=True) == list_keys(depth=1) == ["gone", "slow"]
    assert list_keys(pages=True, fetched_since="2021") == ["gone", "slow"]
    assert list_keys(links_to="needle") == ["ok"]
    assert next(store.iter_records(WITHOUT_LINKS)).item.links == []
    assert (
        len(store.count_outcomes()) == 4
        and OutcomeCount("page", None, "timeout", 1) in store.count_outcomes()
    )


def test_mongo_counts_and_lists_failures_without_reading_other_records(mongo_uri):
    with closing(MongoCatalog(mongo_uri)) as catalog, MongoClient(mongo_uri) as client:
        store = catalog.create(CrawlInfo("one", "site", {}, {}))
        store.write([build_record(str(number), status=500) for number in range(50)])
        store.write([build_record(str(number), status=200) for number in range(50)])
        store.write([build_record("gone", status=404), build_record("slow", error="timeout")])
        database, failed = client.get_default_database(), RecordQuery(failed=True)
        database.command("profile", 2)
        assert [record.key for record in store.iter_records(failed)] == ["gone", "slow"]
        assert [record.key for record in store.list_records(failed, 1, 10)] == ["slow"]
        assert sum(outcome.count for outcome in store.count_outcomes()) == 52
        reads = database.system.profile.find({"ns": {"$regex": "records$"}})
        assert max(read.get("docsExamined", 0) for read in reads) == 2


def test_mongo_finds_keys_by_its_partial_indexes(mongo_uri):
    with closing(MongoCatalog(mongo_uri)) as catalog, MongoClient(mongo_uri) as client:
        store = catalog.create(CrawlInfo("one", "site", {}, {}))
        items = [ItemRow(str(number), "Pot", str(number), None, {}) for number in range(50)]
        store.write(
            [build_record(item.key) for item in items], [ItemField("Pot", "Pot", ""), *items]
        )
        database = client.get_default_database()
        database.command("profile", 2)
        record = CrawlRecord("49", Page(url="http://a/"), item_page_key="49")
        store.write([record], [items[49], SkipRow("absent", "absent", "depth")])
        assert store.count_skips() == {"depth": 1} and store.lookup_records(["49"])
        assert max(entry.get("docsExamined", 0) for entry in database.system.profile.find()) < 5


def test_mongo_keeps_the_items_of_a_page_until_their_replacements_are_written(mongo_uri):
    with closing(MongoCatalog(mongo_uri)) as catalog, MongoClient(mongo_uri) as client:
        store = catalog.create(CrawlInfo("one", "site", {}, {}))
        record = CrawlRecord("page", Page(url="http://a/"), item_page_key="page")
        previous = ItemRow("Pot 0", "Pot", "page", None, {"n": 1})
        store.write([record], [ItemField("Pot", "Pot", ""), previous])
        client.get_default_database().command("collMod", "Pot", validator={"n": 1})
        with pytest.raises(CrawlError, match="validator"):
            store.write([record], [ItemRow("Pot 0", "Pot", "page", None, {"n": 2})])
        assert list(store.iter_rows(ItemRow)) == [previous]


def test_iter_records_keeps_insertion_order_across_batches(store):
    store.write([build_record(str(-number)) for number in range(450)])
    assert [record.key for record in store.iter_records()] == [
        str(-number) for number in range(450)
    ]


def test_only_a_final_skip_or_a_record_overrides_a_skip(store):
    store.write(
        rows=[SkipRow(key, key, reason) for reason in ("depth", "excluded") for key in "abc"]
    )
    store.write([build_record("c")], [SkipRow("b", "b", "page_limit", final=True)])
    assert store.count_skips() == {"depth": 1, "page_limit": 1}
    assert (
        store.get_row(SkipRow, "a") == SkipRow("a", "a", "depth")
        and store.get_row(StateRow, "a") is None
    )


EDGE_CASES = {
    "a body over 16 MB": lambda: {"body": os.urandom(17_000_000)},
    "links over 16 MB": lambda: {"links": [Link(os.urandom(4000).hex()) for _ in range(2200)]},
    "a title over 16 MB": lambda: {"title": "x" * 17_000_000},
    "special keys": lambda: {"js_errors": [{"a.b": 1, "$ref": "c", "$id": 2, "": 3}]},
    "NUL": lambda: {"js_errors": [{"a\0b": "\0"}], "title": "a\0b"},
    "surrogates": lambda: {"title": "\ud800", "links": [Link("http://a/", text="\udfff")]},
    "large integers": lambda: {"size": 2**63, "js_errors": [{"line": -(2**70) - 1}]},
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_an_edge_case_record_is_stored_with_its_batch(store, case):
    records = [
        build_record("before"),
        build_record("edge case", status=200, **EDGE_CASES[case]()),
        build_record("after"),
    ]
    store.write(records)
    store.write(records)
    is_equal = list(store.iter_records(WITH_BODY)) == records
    assert is_equal and OutcomeCount("page", 200, None, 1) in store.count_outcomes()


def test_crawls_are_isolated_and_never_overwritten(catalog, store):
    store.write([build_record("a", os.urandom(5_000_000))])
    with closing(catalog.create(CrawlInfo("one0", "site", {"metadata": "\udc80"}, {}))) as other:
        assert not list(other.iter_records())
        other.write([kept := build_record("a", os.urandom(5_000_000))])
        with closing(catalog.create(CrawlInfo("one", "other", {}, {}))) as same:
            assert same.get_info().spider == "site"
        assert [info.key for info in catalog.list_crawls()] == ["one", "one0"]
        catalog.delete("one")
        assert catalog.open("one") is None
        assert [record.body for record in other.iter_records(WITH_BODY)] == [kept.body]


def test_a_newer_format_version_is_rejected(catalog, store, monkeypatch):
    monkeypatch.setattr("crawlers.storage.rows.FORMAT_VERSION", 0)
    with pytest.raises(CrawlError, match="newer version"):
        catalog.open("one")
