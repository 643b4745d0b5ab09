"""Computes the tables that depend on the whole site, after all records are in the index."""

from itertools import batched, count

from crawlers.audit.index.encoding import encode_json, replace_surrogates
from crawlers.audit.index.near_duplicates import find_near_duplicates
from crawlers.audit.index.state import write_metadata
from crawlers.audit.index.url_registry import UrlRegistry
from crawlers.frontier.redirect_loops import MAX_REDIRECTS
from crawlers.items import FinishReason
from crawlers.storage.export.isolation import PageFailure, isolate_page
from crawlers.storage.rows import AttachedFieldsRow, ItemRow, ListingRow, SkipRow
from crawlers.storage.sqlite.database import SqliteDatabase, load_statements
from crawlers.storage.sqlite.views import create_collection_view
from crawlers.storage.store import CrawlStore

_SQL = load_statements(__package__)
_DERIVED_TABLES = (
    *("inlink_counts", "click_depths", "similar_pages", "uncovered_pages"),
    *("skips", "sitemap_listings", "attached_fields", "scraped"),
)
_REDIRECT_STAGE = "redirect"
_BATCH_SIZE = 2000


def rebuild_derived_tables(database: SqliteDatabase, urls: UrlRegistry, store: CrawlStore) -> None:
    """Replace the contents of the derived tables. The caller holds the transaction."""
    database.write(_SQL["create_target_index"])
    database.write(_SQL["create_fragment_index"])
    for table in _DERIVED_TABLES:
        database.write(f"DELETE FROM {table}")
    _copy_url_rows(database, urls, store)
    _copy_items(database, store)
    _resolve_redirect_chains(database, urls)
    database.write(_SQL["mark_canonicalized"])
    database.write(_SQL["count_inlinks"])
    database.write(_SQL["count_inlinks_through_redirects"])
    database.write(_SQL["insert_uncovered_pages"])
    _compute_click_depths(database)
    pages = database.read(_SQL["select_text_signatures"])
    rows = (
        (pages[index]["id"], pages[other_index]["id"], similarity)
        for index, (other_index, similarity) in find_near_duplicates(
            [page[1] for page in pages]
        ).items()
    )
    database.write_many("INSERT INTO similar_pages VALUES (?, ?, ?)", rows)
    info = store.get_info()
    follows_links = info.options.get("follow", True) and info.options.get("sitemaps") != "only"
    has_uncovered_pages = database.read_value(_SQL["may_have_unknown_links"])
    is_complete = info.reason == FinishReason.COMPLETED and not has_uncovered_pages
    write_metadata(database, has_all_links=bool(is_complete and follows_links))


def _copy_url_rows(database: SqliteDatabase, urls: UrlRegistry, store: CrawlStore) -> None:
    write_many, register_key = database.write_many, urls.register_key
    for skips in batched(store.iter_rows(SkipRow), _BATCH_SIZE, strict=False):
        skip_rows = [
            (
                register_key(row.key, row.url),
                row.reason,
                replace_surrogates(row.rule or ""),
                row.found_on,
            )
            for row in skips
        ]
        write_many("INSERT OR IGNORE INTO skips VALUES (?, ?, nullif(?, ''), ?)", skip_rows)
    database.write(_SQL["delete_fetched_skips"])
    for listings in batched(store.iter_rows(ListingRow), _BATCH_SIZE, strict=False):
        listing_rows = [
            (register_key(row.key, row.url), row.sitemap, row.lastmod) for row in listings
        ]
        write_many("INSERT OR IGNORE INTO sitemap_listings VALUES (?, ?, ?)", listing_rows)
    for attached in batched(store.iter_rows(AttachedFieldsRow), _BATCH_SIZE, strict=False):
        field_rows = [(register_key(row.key, row.key), encode_json(row.fields)) for row in attached]
        write_many("INSERT OR IGNORE INTO attached_fields VALUES (?, ?)", field_rows)


def _copy_items(database: SqliteDatabase, store: CrawlStore) -> None:
    items = store.iter_rows(ItemRow)
    rows = ((item.collection, item.found_on, encode_json(item.fields)) for item in items)
    database.write_many("INSERT INTO scraped VALUES (?, ?, ?)", rows)
    reserved_names = {row[0] for row in database.read(_SQL["select_reserved_names"])}
    for collection, fields in store.get_collections().items():
        if collection.lower() not in reserved_names:
            create_collection_view(database, collection, fields)


def _resolve_redirect_chains(database: SqliteDatabase, urls: UrlRegistry) -> None:
    redirects = {}
    failures: list[PageFailure] = []
    for url_id, url, target_url, error in database.read(_SQL["select_redirects"]):
        with isolate_page(url, _REDIRECT_STAGE, failures.append):
            # If a site distinguishes two URLs with one fingerprint, the second has its own record.
            exact_id = urls.find_id(f"{urls.get_fingerprint(target_url)} {target_url}")
            target_id = exact_id or urls.register_target(target_url).id
            redirects[url_id] = url, target_url, target_id, error
    database.write("DELETE FROM index_failures WHERE stage = ?", (_REDIRECT_STAGE,))
    database.write_many("INSERT OR REPLACE INTO index_failures VALUES (?, ?, ?)", failures)
    rows = []
    for first_id, (url, *_) in redirects.items():
        final_id, chain = first_id, [url]
        while final_id in redirects and len(chain) <= MAX_REDIRECTS + 1:
            _, target_url, target_id, error = redirects[final_id]
            if error:
                break
            final_id = target_id
            chain.append(target_url)
        rows.append((final_id, len(chain) - 1, " -> ".join(chain), first_id))
    database.write_many("UPDATE fetched SET final_id = ?, hops = ?, chain = ? WHERE id = ?", rows)


def _compute_click_depths(database: SqliteDatabase) -> None:
    """Search breadth-first from the start URLs. A redirect adds no depth."""
    database.write(_SQL["insert_start_depths"])
    for depth in count():
        if not database.read_value(
            "SELECT 1 FROM click_depths WHERE click_count = ? LIMIT 1", (depth,)
        ):
            break
        database.write(_SQL["insert_redirect_depths"], {"click_count": depth})
        database.write(_SQL["insert_link_depths"], {"click_count": depth})
