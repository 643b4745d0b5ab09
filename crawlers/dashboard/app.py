"""The dashboard's routes and request handlers."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiohttp import web

from crawlers.audit.index.state import get_index_state
from crawlers.audit.templating import read_asset
from crawlers.dashboard import starting
from crawlers.dashboard.file_cache import FILE_COMMANDS, FileCache
from crawlers.dashboard.launcher import CrawlLauncher
from crawlers.dashboard.metrics import format_metrics
from crawlers.dashboard.routing import ActionResult, DashboardRequest, RequestHandler, RouteSpec
from crawlers.dashboard.users import Role
from crawlers.dashboard.views import CrawlViews, QueryParams, ViewData, is_small_crawl
from crawlers.errors import NotFoundError, UsageError
from crawlers.frontier import queue_admin
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.store import WITHOUT_LINKS, RecordQuery

_STATIC_TYPES = {"style.css": "text/css", "dashboard.js": "text/javascript"}
# A report also has its own policy. The sandbox gives it an origin other than the dashboard's.
_SANDBOX_POLICY = "sandbox allow-scripts allow-forms allow-popups allow-popups-to-escape-sandbox"


class DashboardApp:
    """Has one handler for each route. `routing` renders a handler's result as HTML or JSON."""

    def __init__(
        self, repository: CrawlRepository, launcher: CrawlLauncher, files: FileCache
    ) -> None:
        self._repository, self._launcher, self._files = repository, launcher, files
        self._views = CrawlViews(repository)

    def build_routes(self) -> list[RouteSpec]:
        views, wrap_view = self._views, self._wrap_view
        reads: list[tuple[str, RequestHandler, str]] = [
            ("/", self.list_crawls, "crawls"),
            ("/crawls", self.list_crawls, "crawls"),
            ("/crawls/{crawl}", wrap_view(views.get_overview), "crawl"),
            ("/crawls/{crawl}/pages", wrap_view(views.list_pages), "pages"),
            ("/crawls/{crawl}/page", wrap_view(views.get_page), "page"),
            ("/crawls/{crawl}/queue", wrap_view(views.get_queue), "queue"),
            ("/crawls/{crawl}/log", wrap_view(views.get_log), "log"),
            ("/crawls/{crawl}/body", self.get_body, ""),
            ("/crawls/{crawl}/screenshot", self.get_screenshot, ""),
            ("/crawls/{crawl}/files/{name}", self.get_file, ""),
            ("/nodes", self.list_nodes, "nodes"),
            ("/metrics", self.get_metrics, ""),
            ("/static/{name}", self.get_static_file, ""),
        ]
        actions = {
            "/crawls": self.start_crawl,
            "/jobs/{job}": self.run_job,
            "/crawls/{crawl}/stop": self.stop_crawl,
            "/crawls/{crawl}/resume": self.resume_crawl,
            "/crawls/{crawl}/retry": self.retry_failures,
            "/crawls/{crawl}/add": self.add_urls,
        }
        return [
            *(RouteSpec("GET", path, Role.VIEWER, handler, page) for path, handler, page in reads),
            RouteSpec("GET", "/start", Role.OPERATOR, self.get_start_form, "start"),
            *(RouteSpec("POST", path, Role.OPERATOR, handler) for path, handler in actions.items()),
        ]

    async def list_crawls(self, request: DashboardRequest) -> ViewData:
        return await asyncio.to_thread(self._views.list_crawls)

    async def list_nodes(self, request: DashboardRequest) -> ViewData:
        nodes = self._launcher.nodes.values()
        return {"nodes": await asyncio.gather(*(node.fetch_health() for node in nodes))}

    async def get_start_form(self, request: DashboardRequest) -> ViewData:
        return {
            "spiders": self._launcher.spider_names,
            "nodes": list(self._launcher.nodes),
            "jobs": list(self._launcher.load_jobs()),
            "arguments": sorted(starting.ALLOWED_ARGUMENTS),
        }

    async def get_metrics(self, request: DashboardRequest) -> web.Response:
        return web.Response(text=format_metrics((await self.list_crawls(request))["crawls"]))

    async def get_static_file(self, request: DashboardRequest) -> web.Response:
        if (name := request.http.match_info["name"]) not in _STATIC_TYPES:
            raise NotFoundError(f"There is no static file {name[:80]!r}.")
        return web.Response(text=read_asset(name), content_type=_STATIC_TYPES[name])

    async def get_body(self, request: DashboardRequest) -> web.Response:
        """Return a stored body as plain text, so that its scripts never run on this origin."""
        url, query = request.http.query.get("url", ""), RecordQuery(links=False, body=True)
        if record := await self._run_on_crawl(request, lambda crawl: crawl.find_record(url, query)):
            return web.Response(text=record.text)
        raise NotFoundError("The URL in `url` was not fetched. The /page route gives the reason.")

    async def get_screenshot(self, request: DashboardRequest) -> web.FileResponse:
        url, viewport = (request.http.query.get(name, "") for name in ("url", "viewport"))
        record = await self._run_on_crawl(
            request, lambda crawl: crawl.find_record(url, WITHOUT_LINKS)
        )
        name = Path(getattr(record and record.item, "screenshots", {}).get(viewport, "")).name
        directory = self._repository.paths.get_files_directory(request.crawl_name) / "screenshots"
        path = directory / Path(viewport).name / name
        if not name.endswith(".png") or not path.is_file():
            raise NotFoundError(f"This machine has no {viewport[:80]!r} screenshot of that `url`.")
        return web.FileResponse(path)

    async def get_file(self, request: DashboardRequest) -> web.StreamResponse:
        """Return a generated file, or status 202 while a large crawl's HTML page is generated."""
        if (name := request.http.match_info["name"]) not in FILE_COMMANDS:
            raise NotFoundError(f"Unknown file {name[:80]!r}. Use: {', '.join(FILE_COMMANDS)}.")
        crawl_state, is_small = await self._run_on_crawl(
            request, lambda crawl: (get_index_state(crawl.store), is_small_crawl(crawl))
        )
        is_page = name.endswith(".html") and not request.is_api
        timeout = 0.05 if is_page and not is_small else None
        if not (path := await self._files.get_path(request.crawl_name, name, crawl_state, timeout)):
            return request.build_response("preparing", {"name": name}, 202)
        headers = {"Content-Security-Policy": f"{_SANDBOX_POLICY}; frame-ancestors 'none'"}
        if not is_page:
            subtype = "json" if name.endswith(".json") else "octet-stream"
            headers["Content-Type"] = f"application/{subtype}"
            headers["Content-Disposition"] = f'attachment; filename="{name}"'
        return web.FileResponse(path, headers=headers)

    async def start_crawl(self, request: DashboardRequest) -> ActionResult:
        spec = starting.parse_start_form(await request.read_form(), request.role)
        name = await self._launcher.start_crawl(spec)
        location = "/nodes" if spec.node else f"/crawls/{name}"
        return ActionResult(location, {"crawl": name, "started": True})

    async def run_job(self, request: DashboardRequest) -> ActionResult:
        name, started = await self._launcher.run_job(job := request.http.match_info["job"])
        is_remote = "node" in self._launcher.load_jobs().get(job, ())
        location = "/nodes" if is_remote else f"/crawls/{name}"
        return ActionResult(location, {"crawl": name, "started": started})

    async def resume_crawl(self, request: DashboardRequest) -> ActionResult:
        node = str((await request.read_form()).get("node") or "") or None
        name = await self._run_on_crawl(request, lambda crawl: crawl.name)
        if job := self._launcher.find_job(name):
            _, started = await self._launcher.run_job(job, name)
        else:
            spec = await self._run_on_crawl(
                request, lambda crawl: starting.build_resume_spec(crawl, request.role, node)
            )
            started = await self._launcher.resume_crawl(spec)
        return ActionResult(f"/crawls/{name}", {"started": started})

    async def stop_crawl(self, request: DashboardRequest) -> ActionResult:
        is_from_nodes = (await request.read_form()).get("from") == "nodes"
        location = "/nodes" if is_from_nodes else f"/crawls/{request.crawl_name}"
        stopping = await self._launcher.stop_crawl(request.crawl_name)
        return ActionResult(location, {"stopping": stopping})

    async def retry_failures(self, request: DashboardRequest) -> ActionResult:
        form = await request.read_form()
        patterns, errors = _split_values(form.get("pattern")), _split_values(form.get("error"), ",")
        queue_filter = queue_admin.QueueFilter(patterns, errors)

        def requeue_failures(crawl: CrawlHandle) -> int:
            starting.check_write_permission(crawl, request.role)
            return queue_admin.retry_failures(crawl, queue_filter)

        return await self._update_queue(request, requeue_failures)

    async def add_urls(self, request: DashboardRequest) -> ActionResult:
        raw_urls = _split_values((await request.read_form()).get("urls"))

        def enqueue_urls(crawl: CrawlHandle) -> int:
            if not (urls := queue_admin.parse_urls(crawl, raw_urls)):
                raise UsageError("`urls` is empty. Give the URLs to add.")
            starting.check_write_permission(crawl, request.role, urls)
            return queue_admin.add_urls(crawl, urls)

        return await self._update_queue(request, enqueue_urls)

    async def _update_queue(
        self, request: DashboardRequest, enqueue: Callable[[CrawlHandle], int]
    ) -> ActionResult:
        count = await self._run_on_crawl(request, enqueue, to_write=True)
        return ActionResult(f"/crawls/{request.crawl_name}/queue?queued={count}", {"queued": count})

    def _wrap_view(self, view: Callable[[CrawlHandle, QueryParams], ViewData]) -> RequestHandler:
        async def handle_request(request: DashboardRequest) -> ViewData:
            data = await self._run_on_crawl(request, lambda crawl: view(crawl, request.http.query))
            page_data = {"nodes": list(self._launcher.nodes), "files": FILE_COMMANDS}
            return data if request.is_api else data | page_data

        return handle_request

    async def _run_on_crawl[T](
        self, request: DashboardRequest, action: Callable[[CrawlHandle], T], to_write: bool = False
    ) -> T:
        """Open the crawl that `request` names and pass it to `action`, in a thread."""

        def run_action() -> T:
            with self._repository.open(request.crawl_name, to_write=to_write) as crawl:
                return action(crawl)

        return await asyncio.to_thread(run_action)


def _split_values(value: Any, separator: str = " ") -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    return str(value or "").replace(separator, " ").split()
