"""The crawl file: one SQLite database for each crawl."""
