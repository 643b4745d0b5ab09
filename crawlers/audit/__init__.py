"""Queries, reports and comparisons of stored crawls."""
