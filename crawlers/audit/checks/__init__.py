"""The named queries: checks in `CATEGORY.sql`, and plain listings in `lists.sql`."""

from crawlers.audit.checks.catalog import SEVERITIES, NamedQuery, load_built_in_queries
from crawlers.audit.checks.selection import expand_check_names, find_query, load_queries

__all__ = [
    "SEVERITIES",
    "NamedQuery",
    "expand_check_names",
    "find_query",
    "load_built_in_queries",
    "load_queries",
]
