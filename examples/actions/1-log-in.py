"""Logs in with SITE_USER and SITE_PASSWORD: before the crawl, and whenever the login expires."""

import os

LOGIN_URL = "/login"


async def run(page):
    await page.fill("input[name=username]", os.environ["SITE_USER"])
    await page.fill("input[type=password]", os.environ["SITE_PASSWORD"])
    await page.press("input[type=password]", "Enter")
    await page.wait_for_selector("input[type=password]", state="detached")
