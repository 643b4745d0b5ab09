"""Scrapy commands. Scrapy imports all of them at start-up, so their heavy imports are lazy."""
