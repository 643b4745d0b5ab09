"""The SQLite queue, for the workers of one machine."""
