"""Analyses stored pages and files, with no network."""
