"""Selects queries by the names and severities in a config or on the command line."""

import difflib

from crawlers.audit.checks.catalog import NO_SEVERITY, SEVERITIES, NamedQuery, load_built_in_queries
from crawlers.errors import UsageError
from crawlers.options import CrawlOptions


def load_queries(options: CrawlOptions) -> dict[str, NamedQuery]:
    """Return the built-in queries and `options.queries`, by name.

    A user query with a built-in name replaces that query, and keeps its severity and position.
    """
    queries = dict(load_built_in_queries())
    for name, sql in options.queries.items():
        built_in = queries.get(name)
        queries[name] = NamedQuery(
            name,
            built_in.severity if built_in else NO_SEVERITY,
            name.replace("_", " ").capitalize(),
            "From your config.",
            sql.strip().rstrip(";"),
            subject=built_in.subject if built_in else NamedQuery.subject,
        )
    return queries


def expand_check_names(names: str, queries: dict[str, NamedQuery]) -> list[str]:
    """Expand a `--fail-on` value to query names. A severity includes all higher severities."""
    selected_names: list[str] = []
    for name in names.replace(",", " ").split():
        if name in SEVERITIES:
            severities = SEVERITIES[: SEVERITIES.index(name) + 1]
            selected_names += [
                query.name for query in queries.values() if query.severity in severities
            ]
        else:
            selected_names.append(find_query(name, queries).name)
    return [*dict.fromkeys(selected_names)]


def find_query(name: str, queries: dict[str, NamedQuery]) -> NamedQuery:
    """Return the query `name`, or raise a UsageError that suggests the closest name."""
    if query := queries.get(name) or queries.get(name.lower().replace("-", "_")):
        return query
    closest_name = difflib.get_close_matches(name, queries, n=1, cutoff=0)[0]
    raise UsageError(
        f"There is no query {name[:80]!r}. Did you mean {closest_name!r}? See query --list."
    )
