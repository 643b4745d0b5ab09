"""Evaluates JavaScript in a Chromium tab, without Playwright's helper script.

That script is loaded again for each document, and fails if the page replaces `Map` or `eval`.
"""

import asyncio
from typing import Any

from playwright.async_api import CDPSession, Error, Page


class DevtoolsEvaluator:
    def __init__(self, page: Page, devtools: CDPSession) -> None:
        self._devtools = devtools
        # A session of a crashed tab never replies.
        self._crash = asyncio.get_running_loop().create_future()
        page.once("crash", lambda _: self._crash.set_result(None))

    async def evaluate(self, expression: str) -> Any:
        """Return the awaited value of `expression`. Raises Error, as `Page.evaluate` does."""
        parameters = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        task = asyncio.create_task(self._devtools.send("Runtime.evaluate", parameters))
        try:
            await asyncio.wait([task, self._crash], return_when=asyncio.FIRST_COMPLETED)
        finally:
            # On a task that has failed, this also prevents the log of an unretrieved exception.
            is_pending = task.cancel()
        if is_pending:
            raise Error("Target crashed")
        reply = task.result()
        if details := reply.get("exceptionDetails"):
            raise Error(reply["result"].get("description", details["text"]))
        return reply["result"].get("value")
