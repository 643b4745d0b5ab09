"""Crawlee's ParselCrawler, keeping each page's URL and title. Its queue is in memory."""

import asyncio
import json
import sys
from pathlib import Path

# Crawlee spends a second importing its other crawlers' extras, if it finds them.
sys.modules.update(dict.fromkeys(["playwright", "sklearn", "bs4", "browserforge"]))

from crawlee import ConcurrencySettings  # noqa: E402
from crawlee.crawlers import ParselCrawler  # noqa: E402
from crawlee.storage_clients import MemoryStorageClient  # noqa: E402


async def main(url):
    crawler = ParselCrawler(
        concurrency_settings=ConcurrencySettings(32, 32, desired_concurrency=32),
        storage_client=MemoryStorageClient(),
        configure_logging=False,
        max_request_retries=0,
    )
    rows = []

    @crawler.router.default_handler
    async def handle_page(context):
        if "html" in context.http_response.headers.get("content-type", ""):
            title = context.selector.css("title::text").get()
            rows.append({"url": context.request.url.partition("#")[0], "title": title})
            await context.enqueue_links()

    await crawler.run([url])
    Path("pages.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


asyncio.run(main(sys.argv[1]))
