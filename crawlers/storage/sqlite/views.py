"""Creates an SQL view for each item collection."""

from crawlers.storage.jsontext import is_storable
from crawlers.storage.sqlite.database import SqliteDatabase

_MAX_COLUMNS = 1000


def create_collection_view(database: SqliteDatabase, collection: str, fields: list[str]) -> None:
    """Create or replace the view `collection`, with a column for each of `fields`.

    A field whose name is invalid in a JSON path is omitted, and is only in the table `scraped`.
    """
    columns = [
        f"json_extract(fields, {_quote_literal(f'$.{_quote_identifier(name)}')}) "
        f"AS {_quote_identifier(name)}"
        for name in fields
        if name.isprintable() and is_storable(name) and '"' not in name
    ]
    database.write(f"DROP VIEW IF EXISTS {_quote_identifier(collection)}")
    database.write(
        f"CREATE VIEW {_quote_identifier(collection)} AS "
        f"SELECT {', '.join([*columns[:_MAX_COLUMNS], 'found_on AS _found_on'])} "
        f"FROM scraped WHERE collection = {_quote_literal(collection)}"
    )


def _quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
