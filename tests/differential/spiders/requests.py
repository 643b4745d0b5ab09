"""Methods, bodies, headers, cookies, proxies and duplicate filtering."""

from form2request import form2request
from scrapy import FormRequest, Request
from scrapy.http import JsonRequest
from scrapy.utils.request import fingerprint

from tests.differential.spiders.base import OTHER_HOST, SERIAL, SITE, Case


class PostedForm(Case):
    paths = ("/echo",)
    request_options = {"cls": FormRequest, "formdata": {"q": "thé", "size": ["S", "M"]}}


class FormFromPage(Case):
    paths = ("/form",)

    def parse(self, response):
        yield form2request(response.css("form"), {"q": "mug"}).to_scrapy(self.parse_first)


class FieldNamedLikePassword(Case):
    def parse(self, response):
        yield self.describe_response(response)
        for _ in range(2):
            yield self.build_request("/status/404", cls=FormRequest, formdata={"ski_pass": "day"})


class JsonBodies(Case):
    def build_requests(self):
        for page in (1, 2, 1):
            yield self.build_request("/echo", cls=JsonRequest, data={"page": page})


class HttpMethods(Case):
    def build_requests(self):
        for method in ("GET", "HEAD", "POST", "DELETE"):
            yield self.build_request("/echo", method=method)
        for method in ("PUT", "PATCH"):
            yield self.build_request("/echo", method=method, body=b"\x00\xff")


class RequestHeaders(Case):
    request_options = {"headers": {"X-Tag": ["a", "b"], "User-Agent": "own", "Accept": None}}


class DefaultHeaders(Case):
    custom_settings = {"DEFAULT_REQUEST_HEADERS": {"Accept-Language": "fr", "X-Shop": "1"}}

    def parse(self, response):
        names = ("Accept-Language", "X-Shop", "User-Agent")
        yield {name: str(response.request.headers.get(name)) for name in names}


class TaggedRequest(Request):
    pass


class RequestSubclass(Case):
    request_options = {"cls": TaggedRequest, "flags": ["tagged"], "priority": 7}

    def parse(self, response):
        request = response.request
        yield {"class": type(request).__name__, "flags": request.flags, "rank": request.priority}


class UrlSpelling(Case):
    paths = ("/echo/é ü?q=a b&z=%2f", "/echo?b=2&a=1", "/echo//x", "/echo/%7Ea", "/echo/y#part")


class HttpAuth(Case):
    custom_settings = {"HTTPAUTH_USER": "u", "HTTPAUTH_PASS": "p", "HTTPAUTH_DOMAIN": "127.0.0.1"}
    paths = ("/echo", f"{OTHER_HOST}/echo/other")


class BearerToken(Case):
    def parse(self, response):
        headers = {"Authorization": "Bearer 8f3a1c9e77d04b21"}
        yield self.build_request("/echo", self.parse_first, headers=headers)


class SessionCookie(Case):
    paths = ("/cookie/colour=red",)
    next_paths = ("/echo", f"{OTHER_HOST}/echo/other")


class CookiePath(Case):
    paths = ("/cookie/colour=red?path=/echo/in",)
    next_paths = ("/echo/in", "/echo/out")


class CookieOnRedirect(Case):
    differences = ("Redirects",)
    paths = ("/cookie/colour=red?to=/echo",)


class RequestCookies(Case):
    request_options = {"cookies": {"currency": "EUR"}}
    next_paths = ("/echo",)


class CookiesDisabled(SessionCookie):
    custom_settings = {"COOKIES_ENABLED": False}


class UnmergedCookies(SessionCookie):
    request_options = {"meta": {"dont_merge_cookies": True}}


class CookieJars(Case):
    def build_requests(self):
        for jar in (1, 2):
            yield self.build_request(f"/cookie/jar={jar}", meta={"cookiejar": jar})

    def parse(self, response):
        jar = response.meta["cookiejar"]
        yield self.build_request(f"/echo/{jar}", self.parse_first, meta={"cookiejar": jar})


class RefererDisabled(Case):
    custom_settings = {"REFERER_ENABLED": False}
    next_paths = ("/echo",)


class SameOriginReferer(Case):
    differences = ("Redirects",)
    custom_settings = {"REFERRER_POLICY": "same-origin"}
    next_paths = (f"/redirect/302?to={OTHER_HOST}/echo",)


class ProxyInMeta(Case):
    paths = (f"{OTHER_HOST}/about",)
    request_options = {"meta": {"proxy": SITE.replace("//", "//user:secret@")}}


class ProxyWithoutScheme(ProxyInMeta):
    request_options = {"meta": {"proxy": SITE.removeprefix("http://")}}


class RobotsThroughProxy(ProxyWithoutScheme):
    differences = ("Proxy",)
    custom_settings = {"ROBOTSTXT_OBEY": True}


class ProxyInEnvironment(Case):
    environment = {"http_proxy": "{site}", "no_proxy": "127.0.0.1"}
    paths = (f"{OTHER_HOST}/about", "/echo")


class DuplicateUrls(Case):
    next_paths = ("/about", "/about", "/", "/echo?a=1", "/echo?a=1")


class DontFilter(Case):
    paths = ("/about",) * 3
    request_options = {"dont_filter": True}


class NoDupeFilter(Case):
    custom_settings = {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}
    next_paths = ("/about",) * 3


class SessionParameters(Case):
    next_paths = ("/echo?session_id=1", "/echo?session_id=2", "/echo?utm_source=a", "/echo")


class LanguageFingerprinter:
    def fingerprint(self, request):
        return fingerprint(request, include_headers=["X-Language"])


class HeaderFingerprint(Case):
    custom_settings = {"REQUEST_FINGERPRINTER_CLASS": LanguageFingerprinter}

    def build_requests(self):
        for language in ("en", "fr", "de", "en"):
            yield self.build_request("/echo", headers={"X-Language": language})


class UrlLengthLimit(Case):
    custom_settings = {"URLLENGTH_LIMIT": 60}
    next_paths = ("/echo/short", "/echo/" + "x" * 60)


class Priorities(Case):
    custom_settings = SERIAL
    is_ordered = True

    async def start(self):
        """All are scheduled before the engine can send the first."""
        for priority in (1, 9, -3, 5):
            self.crawler.engine.crawl(self.build_request(f"/echo/{priority}", priority=priority))
        yield {"source": "start"}


class DepthPriority(Case):
    custom_settings = {"DEPTH_PRIORITY": 2}
    paths = ("/chain/3",)

    def parse(self, response):
        yield {"url": response.url, "priority": response.request.priority}
        yield from response.follow_all(css="a")


class RobotsObeyed(Case):
    custom_settings = {"ROBOTSTXT_OBEY": True}
    paths = ("/about", "/private")


class DefaultSettings(Case):
    differences = ("Defaults",)
    environment = {"DIFFERENTIAL_DEFAULTS": "1"}


class RobotsUserAgent(RobotsObeyed):
    custom_settings = {"ROBOTSTXT_OBEY": True, "ROBOTSTXT_USER_AGENT": "other"}


class RobotsExemption(RobotsObeyed):
    def build_requests(self):
        yield self.build_request("/about")
        yield self.build_request("/private", meta={"dont_obey_robotstxt": True})
