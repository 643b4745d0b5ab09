"""Parsers for HTML, CSS, robots.txt, sitemaps and URLs. They make no requests."""
