"""Downloading over HTTP and in a browser, and building records from the responses."""
