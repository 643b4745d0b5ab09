"""Scrapy's HTTP cache, for responses whose body may be unread or in a file."""

from fnmatch import fnmatchcase
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares import httpcache
from scrapy.downloadermiddlewares.httpcompression import HttpCompressionMiddleware
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from crawlers.addon import get_addon
from crawlers.compat.treatments import get_import_path
from crawlers.downloader.context import get_context
from crawlers.downloader.responses import get_response_class, get_response_media_type
from crawlers.downloader.sinks import DownloadSink

_CODING_HEADER = b"X-Decoded-Content-Encoding"
_INCOMPLETE_FLAGS = {"dataloss", "download_stopped"}


class HttpCacheMiddleware(httpcache.HttpCacheMiddleware):
    """Caches only complete bodies. Files of the option `download` bypass it."""

    _download_globs: tuple[str, ...]
    _decompressor: HttpCompressionMiddleware | None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        paths = map(get_import_path, crawler.settings["DOWNLOADER_MIDDLEWARES"])
        if get_import_path(httpcache.HttpCacheMiddleware) in paths:
            # The project has moved, replaced or disabled Scrapy's middleware.
            raise NotConfigured
        middleware = super().from_crawler(crawler)
        middleware._download_globs = tuple(get_addon(crawler).options.download)
        middleware._decompressor = None
        if crawler.settings.getbool("COMPRESSION_ENABLED"):
            middleware._decompressor = HttpCompressionMiddleware.from_crawler(crawler)
        return middleware

    async def process_response(  # type: ignore[override]
        self, request: Request, response: Response
    ) -> Request | Response:
        result = super().process_response(request, response)
        if self._decompressor and isinstance(result, Response) and "cached" in result.flags:
            # A cache that Scrapy's own middleware filled has undecoded bodies.
            return await self._decompressor.process_response(request, result)
        return result

    def _retrieve(self, request: Request) -> Response | None:
        context = get_context(request)
        response = super()._retrieve(request)
        if response is None:
            return None
        media_type = get_response_media_type(response)
        if context.open_sink and any(
            fnmatchcase(media_type, glob) for glob in self._download_globs
        ):
            return None
        if coding := response.headers.pop(_CODING_HEADER, None):
            context.content_encoding = coding[0].decode()
        return response.replace(cls=get_response_class(media_type, response.body))

    def _cache_response(self, response: Response, request: Request) -> None:
        context = get_context(request)
        sink, body = context.sink, response.body
        if sink and not isinstance(sink, DownloadSink):
            sink.file.seek(0)
            body = sink.file.read()
            sink.file.seek(0)
        is_incomplete = context.has_body_size and context.body_size != len(body)
        is_cut = context.max_read_size == len(body) or {*response.flags} & _INCOMPLETE_FLAGS
        if is_incomplete or is_cut or context.websocket:
            self.stats.inc_value("httpcache/uncacheable")
            return
        cached = response.replace(body=body)
        if context.content_encoding:
            cached.headers[_CODING_HEADER] = context.content_encoding
        super()._cache_response(cached, request)
