"""Redirects, retries, HTTP errors and download errors."""

from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.spidermiddlewares.httperror import HttpError

from tests.differential.spiders.base import OTHER_HOST, REFUSED_URL, SILENT_URL, SITE, Case

NO_RETRIES = {"RETRY_TIMES": 0}


class RedirectChain(Case):
    differences = ("Redirects",)
    paths = ("/hops/3",)

    def parse(self, response):
        names = ("redirect_urls", "redirect_reasons", "redirect_times")
        yield {"url": response.url} | {name: response.meta.get(name) for name in names}


class RedirectedMethods(Case):
    differences = ("Redirects",)

    def build_requests(self):
        for method in ("POST", "PUT", "DELETE"):
            for status in (301, 302, 303, 307, 308):
                path = f"/redirect/{status}?to=/echo/{method}/{status}"
                yield self.build_request(path, method=method, body="a=1")


class RedirectToSeenUrl(Case):
    differences = ("Redirects",)
    paths = ("/about",)
    next_paths = ("/hops/1",)


class RedirectLoop(Case):
    differences = ("Redirects",)
    paths = ("/loop", "/about")


class RedirectLimit(Case):
    differences = ("Redirects",)
    custom_settings = {"REDIRECT_MAX_TIMES": 2}
    paths = ("/hops/4",)


class RedirectsDisabled(Case):
    custom_settings = {"REDIRECT_ENABLED": False}
    paths = ("/hops/1",)


class DontRedirect(Case):
    paths = ("/hops/1", "/refresh")
    request_options = {"meta": {"dont_redirect": True}}


class HandledRedirect(Case):
    handle_httpstatus_list = [302]
    paths = ("/hops/1",)


class RedirectDropsAuthorization(Case):
    differences = ("Redirects",)
    paths = (f"/redirect/302?to={OTHER_HOST}/echo",)
    request_options = {"headers": {"Authorization": "Bearer 8f3a1c9e77d04b21"}}


class MetaRefresh(RedirectChain):
    paths = ("/refresh",)


class MetaRefreshDisabled(Case):
    custom_settings = {"METAREFRESH_ENABLED": False}
    paths = ("/refresh",)


class HttpErrors(Case):
    paths = ("/status/404", "/status/403", "/status/410")

    def record_error(self, failure):
        super().record_error(failure)
        if failure.check(HttpError):
            yield self.describe_response(failure.value.response)


class ErrbackRequest(Case):
    paths = ("/status/404",)

    def record_error(self, failure):
        super().record_error(failure)
        yield self.build_request("/about")


class AllowedStatus(Case):
    custom_settings = {"HTTPERROR_ALLOWED_CODES": [404]}
    paths = ("/status/404", "/status/410")


class AllStatusesInMeta(Case):
    paths = ("/status/404", "/status/400", "/hops/1")
    request_options = {"meta": {"handle_httpstatus_all": True}}


class RetrySucceeds(Case):
    paths = ("/flaky/500",)

    def parse(self, response):
        yield self.describe_response(response) | {"retries": response.meta.get("retry_times")}


class RetriesExhausted(Case):
    differences = ("Outage probe",)
    custom_settings = {"RETRY_TIMES": 1}
    paths = ("/about",)
    next_paths = ("/status/500",)


class DefaultRetries(Case):
    differences = ("Last try",)
    paths = ("/status/500",)


class RetriesDisabled(Case):
    custom_settings = {"RETRY_ENABLED": False}
    paths = ("/flaky/500",)


class RetryCodes(Case):
    custom_settings = {"RETRY_HTTP_CODES": [404]}
    paths = ("/flaky/404", "/flaky/500")


class RetryMeta(Case):
    def build_requests(self):
        yield self.build_request("/status/500?a", meta={"max_retry_times": 3})
        yield self.build_request("/status/500?b", meta={"dont_retry": True})


class RetryExceptions(Case):
    custom_settings = {"RETRY_EXCEPTIONS": []}
    paths = ("/truncated",)


class RetryFromCallback(Case):
    start_urls = [f"{SITE}/echo"]

    def parse(self, response):
        yield {"url": response.url, "retries": response.meta.get("retry_times", 0)}
        yield get_retry_request(response.request, spider=self, reason="empty")


class RetryFromLaterCallback(RetryFromCallback):
    start_urls = []
    next_paths = ("/echo",)


class ConnectionRefused(Case):
    custom_settings = NO_RETRIES
    next_paths = (REFUSED_URL,)


class Disconnection(Case):
    differences = ("Closed connection",)
    custom_settings = NO_RETRIES
    paths = ("/disconnect",)


class Timeout(Case):
    custom_settings = NO_RETRIES

    def parse(self, response):
        yield self.build_request(SILENT_URL, meta={"download_timeout": 0.1})


class DataLoss(Case):
    custom_settings = NO_RETRIES
    paths = ("/truncated",)


class DataLossAllowed(Case):
    custom_settings = {"DOWNLOAD_FAIL_ON_DATALOSS": False}
    paths = ("/truncated",)

    def parse(self, response):
        yield self.describe_response(response) | {"flags": response.flags}


class MaximumSize(Case):
    custom_settings = {"DOWNLOAD_MAXSIZE": 1000}
    paths = ("/large", "/about")


class Compression(Case):
    paths = ("/compressed/gzip", "/compressed/deflate", "/compressed/br")


class CompressionDisabled(Case):
    custom_settings = {"COMPRESSION_ENABLED": False}
    paths = ("/compressed/gzip",)

    def parse(self, response):
        yield {"start": response.body[:2].hex()}
