"""Clicks "Load more" on the listings until the button disappears."""

URLS = ["/news", "/products"]


async def run(page):
    button, links = page.get_by_role("button", name="Load more"), page.locator("a")
    while await button.count():
        link_count = await links.count()
        await button.click()
        await links.nth(link_count).wait_for(state="attached")
