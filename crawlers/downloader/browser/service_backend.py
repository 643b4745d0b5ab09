"""Renders through a service like Cloudflare's `/content`, which fetches the page itself."""

import asyncio
import json

import aiohttp
from scrapy.http import Response
from scrapy.settings import BaseSettings

from crawlers.downloader.browser.render_job import DomSnapshot, RenderJob, RenderResult
from crawlers.downloader.failures import FetchError, classify_error, get_retry_delay
from crawlers.downloader.proxies import ProxySelector
from crawlers.downloader.proxy_connector import RoutingConnector
from crawlers.errors import CrawlError
from crawlers.items import ErrorCode
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import get_host, strip_userinfo


class ServiceBackend:
    """A `RenderBackend` for `renderer_url`."""

    def __init__(self, options: CrawlOptions, settings: BaseSettings) -> None:
        self._options = options
        self._url = options.renderer_url or ""
        self._label = f"The rendering service on {get_host(strip_userinfo(self._url))}"
        # `proxy` is for the site, whose pages the service requests by itself.
        self._proxies = ProxySelector("" if options.proxy == "" else None, settings)
        token = options.renderer_token
        self._http_client = aiohttp.ClientSession(
            connector=RoutingConnector(),
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=aiohttp.ClientTimeout(2 * options.timeout),
        )

    async def render_page(self, job: RenderJob) -> RenderResult:
        """Raises FetchError for this page, and CrawlError if no page can be rendered."""
        retry_count = 0
        while True:
            response = None
            try:
                response = await self._request_render(job.url)
                if response.status < 500 and response.status != 429:
                    html = self._extract_html(response)
                    return RenderResult(job, DomSnapshot(url=job.url, html=html))
                failure: Exception = _build_error(f"answered {response.status}")
            except aiohttp.ClientConnectorError as error:
                cause = classify_error(error, 0)[1]
                failure = CrawlError(
                    f"{self._label} cannot be reached: {cause}. Check renderer_url."
                )
            except (aiohttp.ClientError, TimeoutError) as error:
                failure = _build_error(
                    f"failed: {classify_error(error, 2 * self._options.timeout)[1]}"
                )
            if (delay := get_retry_delay(self._options, retry_count, response)) is None:
                raise failure
            retry_count += 1
            await asyncio.sleep(delay)

    async def close(self) -> None:
        await self._http_client.close()

    async def _request_render(self, url: str) -> Response:
        options = self._options
        payload: dict[str, object] = {"url": url}
        payload |= {"waitForSelector": {"selector": options.wait_for}} if options.wait_for else {}
        payload |= {"waitForTimeout": round(options.wait * 1000)} if options.wait else {}
        proxy = self._proxies.select_proxy(self._url, {})
        proxy_arguments = self._proxies.build_arguments(proxy) if proxy else {}
        async with self._http_client.post(
            self._url, json=payload, allow_redirects=False, **proxy_arguments
        ) as response:
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > 2 * options.max_size:
                    detail = f"the rendered page is over max_size={options.max_size}"
                    raise FetchError(ErrorCode.TOO_LARGE, detail)
            return Response(url, response.status, dict(response.headers), bytes(body))

    def _extract_html(self, response: Response) -> str:
        if response.status in (401, 403, 404, 405):
            raise CrawlError(
                f"{self._label} answered {response.status}. Check renderer_url and renderer_token."
            )
        try:
            payload = json.loads(response.body)
            html = payload.get("result") or payload.get("content")
        except ValueError, AttributeError, RecursionError:
            html = None
        if response.status != 200 or not isinstance(html, str):
            raise _build_error(f"answered {response.status} without HTML in `result` or `content`")
        return html.encode(errors="replace").decode()


def _build_error(cause: str) -> FetchError:
    return FetchError(ErrorCode.BROWSER, f"the rendering service {cause}")
