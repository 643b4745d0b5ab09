"""Spiders. Scrapy finds every one in this package."""
