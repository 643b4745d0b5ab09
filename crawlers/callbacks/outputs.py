"""Iterates over the result of a callback, and applies Scrapy's rules for HTTP errors."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.spidermiddlewares.httperror import HttpError
from scrapy.utils.misc import arg_to_iter
from twisted.python.failure import Failure

from crawlers.downloader.responses import REDIRECT_STATUSES


async def iter_validated_outputs(
    result: Any, validate: Callable[[Any], object]
) -> AsyncIterator[Any]:
    """Yield the outputs in a callback's `result`, which may have any form that Scrapy allows.

    A TypeError from `validate` is raised in the callback, at the line that yielded the output.
    """
    if inspect.iscoroutine(result):
        result = await result
    if isinstance(result, Failure):
        result.raiseException()
    if inspect.isasyncgen(result):
        async for output in _iter_async_generator(result, validate):
            yield output
    elif inspect.isgenerator(result):
        for output in _iter_generator(result, validate):
            yield output
    else:
        for output in arg_to_iter(result):
            validate(output)
            yield output


def _iter_generator(
    generator: Generator[Any, Any, Any], validate: Callable[[Any], object]
) -> Generator[Any]:
    error = None
    while True:
        try:
            output = generator.throw(error) if error else next(generator)
        except StopIteration:
            return
        if not (error := _find_type_error(output, validate)):
            yield output


async def _iter_async_generator(
    generator: AsyncGenerator[Any, Any], validate: Callable[[Any], object]
) -> AsyncIterator[Any]:
    error = None
    while True:
        try:
            output = await (generator.athrow(error) if error else anext(generator))
        except StopAsyncIteration:
            return
        if not (error := _find_type_error(output, validate)):
            yield output


def _find_type_error(output: Any, validate: Callable[[Any], object]) -> Exception | None:
    try:
        validate(output)
    except TypeError as error:
        return error.with_traceback(None)
    return None


def is_status_handled(response: Response, spider: Spider) -> bool:
    """Return whether `meta`, `spider` or the settings allow the status of `response`."""
    meta, settings = response.meta, spider.settings
    if meta.get("handle_httpstatus_all"):
        return True
    if "handle_httpstatus_list" in meta:
        return response.status in meta["handle_httpstatus_list"]
    spider_statuses = getattr(spider, "handle_httpstatus_list", None)
    if response.status in (spider_statuses or ()):
        return True
    is_followed = settings.getbool("REDIRECT_ENABLED") and not meta.get("dont_redirect")
    if is_followed and response.status in REDIRECT_STATUSES:
        return False
    return settings.getbool("HTTPERROR_ALLOW_ALL") or (
        spider_statuses is None
        and str(response.status) in map(str, settings.getlist("HTTPERROR_ALLOWED_CODES"))
    )


def build_failure(request: Request, error: BaseException) -> Failure:
    """Return the argument for the errback of `request`."""
    failure = Failure(error)  # type: ignore[no-untyped-call]
    failure.request = request  # type: ignore[attr-defined]
    return failure


def build_http_error(response: Response) -> HttpError:
    return HttpError(response, f"{response.url} responded with status {response.status}")
