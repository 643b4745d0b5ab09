"""A client for the Scrapyd nodes that `scrapy.cfg` lists."""

import secrets
from base64 import b64encode
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from scrapy.utils.conf import get_config

from crawlers.errors import CrawlError
from crawlers.parsing.urls.resolve import strip_userinfo


@dataclass
class ScrapydNode:
    """A deploy target. `credentials` is `USER:PASSWORD`. Failed API calls raise CrawlError."""

    name: str
    url: str = field(repr=False)
    project: str
    credentials: str | None = field(repr=False)

    async def fetch_health(self) -> dict[str, Any]:
        """Return the node's job counts and version, or `is_up=False` and the `problem`."""
        summary = {"name": self.name, "url": strip_userinfo(self.url), "project": self.project}
        try:
            status = await self._call_api("daemonstatus")
            versions = (await self._call_api("listversions", project=self.project)).get("versions")
            crawl_names = list((await self.list_jobs()).values())
        except CrawlError as error:
            return summary | {"is_up": False, "problem": str(error), "crawls": []}
        counts = {name: status.get(name) for name in ("pending", "running", "finished")}
        version = (versions or [None])[-1]
        return summary | counts | {"is_up": True, "version": version, "crawls": crawl_names}

    async def list_jobs(self) -> dict[str, str]:
        """Return, by job ID, the crawl of each unfinished job that the dashboard scheduled."""
        jobs = await self._call_api("listjobs")
        job_ids = (job["id"] for state in ("pending", "running") for job in jobs.get(state, ()))
        return {job_id: job_id.rpartition("--")[0] for job_id in job_ids if "--" in job_id}

    async def schedule_job(self, spider: str, arguments: dict[str, str]) -> None:
        job = {"spider": spider, "jobid": f"{arguments['crawl']}--{secrets.token_hex(3)}"}
        await self._call_api("schedule", project=self.project, **job, **arguments)

    async def cancel_jobs(self, crawl: str) -> bool:
        """Cancel the jobs of `crawl`, and return whether there were any."""
        jobs = [job for job, name in (await self.list_jobs()).items() if name == crawl]
        for job in jobs:
            await self._call_api("cancel", project=self.project, job=job)
        return bool(jobs)

    async def _call_api(self, action: str, /, **parameters: str) -> dict[str, Any]:
        is_post = action in ("schedule", "cancel")
        token = self.credentials and b64encode(self.credentials.encode()).decode()
        try:
            async with aiohttp.request(
                "POST" if is_post else "GET",
                f"{self.url.rstrip('/')}/{action}.json",
                params=None if is_post else parameters,
                data=parameters if is_post else None,
                headers={"Authorization": f"Basic {token}"} if token else None,
                timeout=aiohttp.ClientTimeout(30 if is_post else 2),
                allow_redirects=False,
            ) as response:
                if response.status in (401, 403):
                    raise CrawlError(f"Node {self.name!r} refused the login. Check scrapy.cfg.")
                payload: dict[str, Any] = {**await response.json(content_type=None)}
        except aiohttp.ClientError, TimeoutError, ValueError, TypeError:
            raise CrawlError(f"Node {self.name!r} does not respond. Check its url.") from None
        if payload.get("status") != "ok":
            message = str(payload.get("message")).strip().rpartition("\n")[2][:300]
            raise CrawlError(f"Node {self.name!r} failed on {action}: {message}")
        return payload


def read_nodes() -> dict[str, ScrapydNode]:
    """Return the nodes by name. As in scrapyd-deploy, `[deploy]` also supplies the defaults."""
    config = get_config()
    defaults = dict(config.items("deploy", raw=True)) if "deploy" in config else {}
    targets = {"default": defaults} | {
        section.partition(":")[2]: defaults | dict(config.items(section, raw=True))
        for section in config.sections()
        if section.startswith("deploy:")
    }
    return {
        name: ScrapydNode(
            name,
            target["url"],
            target.get("project", "crawlers"),
            f"{target['username']}:{target.get('password', '')}" if "username" in target else None,
        )
        for name, target in targets.items()
        if "url" in target
    }
