"""Serves each route as HTML and, under `/api`, as JSON, after checking the user's role."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from crawlers.audit.templating import get_template_environment
from crawlers.dashboard.access import SECURITY_HEADERS, AccessControl
from crawlers.dashboard.starting import PermissionDeniedError
from crawlers.dashboard.users import Role
from crawlers.errors import BackendUnavailableError, CrawlError, NotFoundError

_ERROR_STATUSES = {PermissionDeniedError: 403, NotFoundError: 404, BackendUnavailableError: 503}


@dataclass
class DashboardRequest:
    """An HTTP request, with the role of its user."""

    http: web.Request
    role: Role

    @property
    def crawl_name(self) -> str:
        return self.http.match_info["crawl"]

    @property
    def is_api(self) -> bool:
        return self.http.path.startswith("/api/")

    async def read_form(self) -> dict[str, Any]:
        """Return the fields of the body, which is a form or a JSON object."""
        try:
            if self.http.content_type != "application/json":
                return {name: str(value) for name, value in (await self.http.post()).items()}
            return {**await self.http.json()} if self.http.can_read_body else {}
        except ValueError, TypeError, LookupError, RecursionError:
            raise CrawlError("The request body is invalid. Send a form or a JSON object.") from None

    def build_response(
        self, template: str, data: dict[str, Any], status: int = 200
    ) -> web.Response:
        """Return `data` as JSON for an API request, or else rendered with `template`."""
        if self.is_api:
            return web.json_response(text=json.dumps(data, default=str), status=status)
        values = {"role": self.role, "Role": Role, "query": self.http.query, "data": data}
        values |= {"crawl": self.http.match_info.get("crawl"), "path": self.http.path}
        text = get_template_environment().get_template(f"dashboard/{template}.html").render(values)
        body = text.encode(errors="replace")
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


@dataclass
class ActionResult:
    """The result of a POST. A browser is redirected to `location`; the API returns `data`."""

    location: str
    data: dict[str, Any]


type HandlerResult = dict[str, Any] | ActionResult | web.StreamResponse
type RequestHandler = Callable[[DashboardRequest], Awaitable[HandlerResult]]


@dataclass
class RouteSpec:
    """A route that requires at least `role`. `template` renders the data from `handler`."""

    method: str
    path: str
    role: Role
    handler: RequestHandler
    template: str = ""


def build_application(routes: list[RouteSpec], access: AccessControl) -> web.Application:
    app = web.Application(client_max_size=2_000_000, middlewares=[_convert_errors_to_json])
    app.on_response_prepare.append(_add_security_headers)
    for route in routes:
        for path in (route.path, "/api" + route.path):
            add_route = app.router.add_get if route.method == "GET" else app.router.add_post
            add_route(path, partial(_handle_request, route, access))
    return app


async def _handle_request(
    route: RouteSpec, access: AccessControl, http: web.Request
) -> web.StreamResponse:
    request = DashboardRequest(http, Role.VIEWER)
    try:
        request.role = await access.authenticate_request(http)
        if request.role < route.role:
            raise PermissionDeniedError(f"Sign in as {route.role.name.lower()} for {route.path}.")
        result = await route.handler(request)
    except CrawlError as error:
        statuses = (status for kind, status in _ERROR_STATUSES.items() if isinstance(error, kind))
        return request.build_response("error", {"error": str(error)}, next(statuses, 400))
    if isinstance(result, web.StreamResponse):
        return result
    if isinstance(result, ActionResult):
        if not request.is_api:
            raise web.HTTPSeeOther(result.location)
        result = result.data
    return request.build_response(route.template, result)


@web.middleware
async def _convert_errors_to_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPClientError as error:
        if request.path.startswith("/api/"):
            error.content_type, error.text = "application/json", json.dumps({"error": error.text})
        raise


async def _add_security_headers(request: web.Request, response: web.StreamResponse) -> None:
    for name, value in SECURITY_HEADERS.items():
        response.headers.setdefault(name, value)
