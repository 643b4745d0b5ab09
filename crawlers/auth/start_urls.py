"""Keeps the secrets in start URLs, such as an `api_key` parameter, out of the store."""

from collections.abc import Iterable, Sequence

from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.secret import PLACEHOLDER
from crawlers.errors import UsageError
from crawlers.options import CrawlOptions
from crawlers.parsing.urls.resolve import get_origin, strip_userinfo


class StartUrlRedactor:
    """Builds the crawl's credentials for `sites`, including the secrets in `given_urls`."""

    def __init__(
        self, options: CrawlOptions, sites: Iterable[str], given_urls: Sequence[str]
    ) -> None:
        self.credentials = SiteCredentials(options, sites)
        self._redactor = self.credentials.redactor
        for url in {*given_urls, *options.url}:
            self.credentials.add_url_secrets(url)

    def redact_options(self, options: CrawlOptions) -> CrawlOptions:
        return options.model_copy(update={"url": tuple(self.redact_urls(options.url))})

    def redact_urls(self, urls: Sequence[str]) -> list[str]:
        """A URL keeps its userinfo, which makes `auth` one of the crawl's credentials."""
        return [*map(self._redact_url, urls)] if self._redactor else [*urls]

    def check_secrets_available(self, urls: Iterable[str]) -> None:
        """Raise UsageError if one of the redacted `urls` cannot be restored in this run."""
        for url in urls:
            if PLACEHOLDER.search(self._redactor.restore_placeholders(url, None)):
                raise UsageError(
                    f"The start URL {strip_userinfo(url)} had a secret, which is never stored. "
                    "Give url again."
                )

    def _redact_url(self, url: str) -> str:
        redacted = self._redactor.redact_url(strip_userinfo(url))
        has_userinfo = strip_userinfo(url) != url
        return get_origin(url) + redacted[len(get_origin(redacted)) :] if has_userinfo else redacted
