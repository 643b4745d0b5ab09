"""Gives a crawl file of an earlier format the tables, columns and indexes of `schema.sql`.

An addition to the schema needs no code here: it only has to raise FORMAT_VERSION. A new column
must allow NULL, which is its value in the existing rows.
"""

from contextlib import closing
from pathlib import Path

from crawlers.storage.rows import FORMAT_VERSION
from crawlers.storage.sqlite.database import SqliteDatabase


def migrate_database(database: SqliteDatabase) -> None:
    """Migrate in one transaction. A read-only file gets temporary views, and is not changed."""
    if database.read_value("PRAGMA user_version") == FORMAT_VERSION:
        return
    with closing(SqliteDatabase(Path(":memory:"))) as current:
        current.apply_schema(__package__)
        if database.is_read_only:
            _create_temporary_views(database, current)
        else:
            _add_missing_objects(database, current)


def _add_missing_objects(database: SqliteDatabase, current: SqliteDatabase) -> None:
    with database.transaction():
        # This takes the write lock, so concurrent migrations read the schema one after the other.
        database.write(f"PRAGMA user_version = {FORMAT_VERSION}")
        for name, sql in current.read("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL"):
            if not database.has_table(name):
                database.write(sql)
            stored_columns = _read_column_types(database, name)
            for column, column_type in _read_column_types(current, name).items():
                if column not in stored_columns:
                    database.write(f"ALTER TABLE {name} ADD COLUMN {column} {column_type}")


def _create_temporary_views(database: SqliteDatabase, current: SqliteDatabase) -> None:
    """SQLite resolves a name to a temporary view before a table of the file."""
    for (name,) in current.read("SELECT name FROM sqlite_master WHERE type = 'table'"):
        stored_columns = _read_column_types(database, name)
        missing = _read_column_types(current, name).keys() - stored_columns.keys()
        if nulls := ", ".join(f"NULL AS {column}" for column in sorted(missing)):
            query = f"*, {nulls} FROM main.{name}" if stored_columns else f"{nulls} WHERE 0"
            database.read(f"CREATE TEMP VIEW {name} AS SELECT {query}")


def _read_column_types(database: SqliteDatabase, table: str) -> dict[str, str]:
    return dict(map(tuple, database.read("SELECT name, type FROM pragma_table_info(?)", [table])))
