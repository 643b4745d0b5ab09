"""Crawlee's adaptive crawler with 4 pages at once, told to wait for the `article` element."""

import asyncio
import json
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import AdaptivePlaywrightCrawler
from crawlee.storage_clients import MemoryStorageClient


async def main(url, executable_path, *flags):
    launch_options = {
        "executable_path": executable_path,
        "args": [*flags],
        "chromium_sandbox": False,
    }
    crawler = AdaptivePlaywrightCrawler.with_parsel_static_parser(
        concurrency_settings=ConcurrencySettings(4, 4, desired_concurrency=4),
        storage_client=MemoryStorageClient(),
        configure_logging=False,
        playwright_crawler_specific_kwargs={
            "browser_launch_options": launch_options,
            "fingerprint_generator": None,
        },
    )

    @crawler.router.default_handler
    async def handle_page(context):
        page = await context.parse_with_static_parser("article")
        text = " ".join(page.css("article ::text").getall())
        await context.push_data({"url": context.request.url, "title": text})
        await context.add_requests(
            [url.rstrip("/") + href for href in page.css("a::attr(href)").getall()]
        )

    await crawler.run([url])
    rows = (await crawler.get_data()).items
    Path("pages.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


asyncio.run(main(*sys.argv[1:]))
