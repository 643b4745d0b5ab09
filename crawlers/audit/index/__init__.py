"""A SQLite index of a crawl from either store, so that each query is written once."""
