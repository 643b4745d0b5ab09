"""The kinds of `scrapy export`: rows, HTML snapshots, Markdown, sitemaps and WARC."""
