"""The SQLite implementation of CrawlStore."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from functools import cache
from itertools import batched, starmap
from operator import attrgetter
from typing import Any

from crawlers.items import Link
from crawlers.storage.compression import compress_all, decompress
from crawlers.storage.jsontext import from_json, is_storable, to_json, to_json_bytes
from crawlers.storage.rows import (
    LINK_FIELDS,
    PAGE_FIELDS,
    RECORD_FIELDS,
    RESOURCE_FIELDS,
    ROW_TYPES,
    CrawlRecord,
    ItemField,
    MainText,
    StoredRow,
    build_item,
)
from crawlers.storage.sqlite.database import SqliteDatabase, load_statements
from crawlers.storage.sqlite.views import create_collection_view
from crawlers.storage.store import WITH_LINKS, CrawlStore, OutcomeCount, RecordQuery

_SQL = load_statements(__package__)
_ITEM_COLUMNS = tuple(dict.fromkeys(PAGE_FIELDS + RESOURCE_FIELDS))
_RECORD_COLUMNS = ("key", *RECORD_FIELDS, *_ITEM_COLUMNS)
_COLUMNS = {row_type.table: row_type.get_columns() for row_type in ROW_TYPES}
_get_link_values = attrgetter(*LINK_FIELDS)


@cache
def _build_upsert(table: str, columns: tuple[str, ...], overwrites: bool) -> str:
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
    action = f"UPDATE SET {changes}" if overwrites else "NOTHING"
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES {{rows}} ON CONFLICT DO {action}"


def _encode_columns(source: object, columns: tuple[str, ...]) -> list[Any]:
    return [_encode_value(getattr(source, column, None)) for column in columns]


def _encode_value(value: Any) -> Any:
    """Encode a list or dict as JSON text, and a scalar that SQLite cannot store as a JSON blob."""
    if type(value) in (list, dict):
        return to_json(value)
    return value if value is None or is_storable(value) else to_json_bytes(value)


def _decode_columns(row: sqlite3.Row, columns: tuple[str, ...]) -> dict[str, Any]:
    return {
        name: from_json(value) if type(value := row[name]) is bytes else value for name in columns
    }


def _encode_links(links: list[Link]) -> bytes | None:
    return to_json_bytes([*map(_get_link_values, links)]) if links else None


def _encode_record(record: CrawlRecord) -> list[Any]:
    item_values = _encode_columns(record.item, _ITEM_COLUMNS)
    return [record.key, *_encode_columns(record, RECORD_FIELDS), *item_values]


def _decode_record(row: sqlite3.Row, links_json: bytes | None) -> CrawlRecord:
    links = [*starmap(Link, from_json(links_json))] if links_json else []
    headers = [(name, value) for name, value in row["headers"]]
    item = build_item(_decode_columns(row, _ITEM_COLUMNS), links)
    fields = {name: row[name] for name in RECORD_FIELDS}
    fields["served_body"] = decompress(row["served_body"])
    return CrawlRecord(row["key"], item, headers, decompress(row["body"]), **fields)


class SqliteStore(CrawlStore):
    """A store in one SQLite file. Each `write` is one transaction."""

    def __init__(self, database: SqliteDatabase) -> None:
        self.database = database
        self.location = str(database.path)

    def write(self, records: Sequence[CrawlRecord] = (), rows: Sequence[StoredRow] = ()) -> None:
        frames = compress_all(
            [
                blob
                for record in records
                for blob in (_encode_links(record.item.links), record.body, record.served_body)
            ]
        )
        contents = [
            (record.key, to_json(record.headers), *blobs)
            for record, blobs in zip(records, batched(frames, 3, strict=True), strict=True)
        ]
        record_values = [*map(_encode_record, records)]
        statements: dict[str, list[list[Any]]] = defaultdict(list)
        texts = [row.text.encode(errors="replace") for row in rows if type(row) is MainText]
        text_frames = iter(compress_all(texts))
        for row in rows:
            columns, is_text = _COLUMNS[row.table], type(row) is MainText
            encoded = [row.key, next(text_frames)] if is_text else _encode_columns(row, columns)
            statements[_build_upsert(row.table, columns, row.replaces)].append(encoded)
        with self.database.transaction():
            self.database.write_rows(_build_upsert("records", _RECORD_COLUMNS, True), record_values)
            self.database.write_rows(_SQL["upsert_contents"], contents)
            if page_keys := [record.item_page_key for record in records if record.item_page_key]:
                self.database.write(_SQL["delete_items"], [to_json(page_keys)])
            for sql, values in statements.items():
                self.database.write_rows(sql, values)
            if changed := {row.collection for row in rows if type(row) is ItemField}:
                for collection, fields in self.get_collections().items():
                    if collection in changed:
                        create_collection_view(self.database, collection, fields)

    def lookup_records(
        self, keys: Collection[str], query: RecordQuery = WITH_LINKS
    ) -> dict[str, CrawlRecord]:
        values = asdict(query) | {"keys": to_json([*keys])}
        rows = self.database.read(_SQL["select_records"] + _SQL["filter_by_keys"], values)
        return {row["key"]: _decode_record(row, decompress(row["links"])) for row in rows}

    def iter_records(self, query: RecordQuery = WITH_LINKS) -> Iterator[CrawlRecord]:
        substring = query.links_to and to_json_bytes(query.links_to.lower())[1:-1]
        sql = _SQL["select_records"] + _SQL["filter_by_query"]
        for row in self.database.iter_rows(
            sql, _build_parameters(query), 20 if query.body else 200
        ):
            links = decompress(row["links"])
            if not substring or substring in (links or b"").lower():
                yield _decode_record(row, links)

    def list_records(self, query: RecordQuery, offset: int, limit: int) -> list[CrawlRecord]:
        sql = f"SELECT key FROM records {_SQL['filter_by_query']} LIMIT :limit OFFSET :offset"
        values = _build_parameters(query) | {"after": 0, "limit": limit, "offset": offset}
        keys = [row[0] for row in self.database.read(sql, values)]
        return [*map(self.lookup_records(keys, query).__getitem__, keys)]

    def lookup_rows[R: StoredRow](self, row_type: type[R], keys: Collection[str]) -> dict[str, R]:
        sql = f"SELECT * FROM {row_type.table} {_SQL['filter_by_keys']}"
        rows = self.database.read(sql, {"keys": to_json([*keys])})
        return {row["key"]: _decode_row(row_type, row) for row in rows}

    def iter_rows[R: StoredRow](
        self, row_type: type[R], non_null_column: str | None = None
    ) -> Iterator[R]:
        condition = f"id > :after AND {non_null_column or 1} NOTNULL"
        sql = f"SELECT * FROM {row_type.table} WHERE {condition} ORDER BY id"
        return (_decode_row(row_type, row) for row in self.database.iter_rows(sql, {}))

    def count_outcomes(self) -> list[OutcomeCount]:
        return [*starmap(OutcomeCount, self.database.read(_SQL["count_outcomes"]))]

    def count_skips(self) -> dict[str, int]:
        return dict(map(tuple, self.database.read(_SQL["count_skips"])))

    def count_render_reasons(self) -> dict[str, int]:
        return dict(map(tuple, self.database.read(_SQL["count_render_reasons"])))

    def count_items(self) -> dict[str, int]:
        return dict(map(tuple, self.database.read(_SQL["count_items"])))

    def close(self) -> None:
        self.database.close()


def _build_parameters(query: RecordQuery) -> dict[str, Any]:
    """Return the parameters of the statement `filter_by_query`.

    LIKE is fast but folds only ASCII case, so it is a prefilter for the exact GLOB pattern.
    """
    groups, text = query.script_groups, query.matching or ""
    glob = "".join(
        f"[{char}{char.swapcase()[0]}]" if char.isalpha() or char in "*?[" else char
        for char in text
    )
    return asdict(query) | {
        "script_groups": groups and to_json(groups),
        "glob": f"*{glob}*" if text else None,
        "like": "%" + "".join(char if char.isascii() else "_" for char in text) + "%",
    }


def _decode_row[R: StoredRow](row_type: type[R], stored: sqlite3.Row) -> R:
    if row_type is MainText:
        return row_type(stored["key"], (decompress(stored["text"]) or b"").decode())  # type: ignore[call-arg]
    return row_type(**_decode_columns(stored, _COLUMNS[row_type.table]))
