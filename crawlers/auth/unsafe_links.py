"""Finds the links that would change state on the site if they were requested with credentials."""

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawlers.auth.redaction import SecretRedactor
from crawlers.downloader.context import get_context
from crawlers.frontier.url_filter import UrlFilter
from crawlers.parsing.unsafe_links import find_unsafe_links


def record_unsafe_links(
    url_filter: UrlFilter, redactor: SecretRedactor, request: Request, response: Response
) -> None:
    """Share with all workers the links in `response` whose markup shows a change of state."""
    if not url_filter.has_credentials or not isinstance(response, HtmlResponse):
        return
    lease = get_context(request).lease
    page_url = lease.entry.url if lease else request.url
    for url, evidence in find_unsafe_links(response.text, response.url, response.encoding).items():
        for variant in {url, redactor.redact_url(url)}:
            url_filter.unsafe_actions.add_markup_evidence(variant, page_url, evidence)
