"""Extracts the main content of a page, and converts it to Markdown."""
