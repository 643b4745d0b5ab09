"""The contract with Scrapy, scrapy-redis and scrapy-playwright: nothing is ignored in silence."""
