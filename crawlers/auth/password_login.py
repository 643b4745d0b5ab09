"""Logs in by submitting `form_auth` to the site's login form."""

from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawlers.auth.credentials import SiteCredentials
from crawlers.auth.form_login import FORM_STILL_SHOWN
from crawlers.downloader.browser.actions import PageAction
from crawlers.downloader.browser.render_job import BrowserUnavailableError
from crawlers.downloader.failures import FetchError, RequestSkipped
from crawlers.downloader.subrequests import SubrequestClient, build_subrequest
from crawlers.options import CrawlOptions
from crawlers.parsing.login_forms import has_logout_control
from crawlers.parsing.login_submission import fill_login_form, find_login_form, find_login_link
from crawlers.parsing.urls.resolve import HTTP_PREFIXES, get_origin, resolve_url, strip_userinfo

if TYPE_CHECKING:
    from crawlers.downloader.browser.renderer import PageRenderer

_META = {"dont_obey_robotstxt": True}
_PASSWORD_INPUT = "input[type=password]:visible"
_USER_INPUT = "input:is([type=text], [type=email], [type=tel], :not([type])):visible"


class PasswordLogin:
    """The login strategy of a crawl with `form_auth`. Only a scripted form starts the browser."""

    def __init__(
        self,
        options: CrawlOptions,
        credentials: SiteCredentials,
        client: SubrequestClient,
        renderer: PageRenderer,
    ) -> None:
        self._credentials, self._client, self._renderer = credentials, client, renderer
        self._user, _, self._password = (options.form_auth or "").partition(":")
        self._start_urls = [strip_userinfo(url) for url in options.url[:1]]
        self._may_render = options.render != "never" and not options.renderer_url
        self.declared_url = options.form_url
        self.login_count = 0

    def get_login_url(self, base_url: str) -> str | None:
        """Return `form_url`, or else the start URL, for which `base_url` stands in."""
        if not self._start_urls and self._credentials.applies_to(base_url):
            self._start_urls.append(base_url)
        start_url = (*self._start_urls, base_url)[0]
        return resolve_url(start_url, self.declared_url) if self.declared_url else start_url

    async def log_in(self, url: str) -> str | None:
        """Log in on `url`, or on the page that it leads to. Return a failure's cause, or None."""
        try:
            failure = await self._submit_form(await self._fetch_form_page(url))
        except (FetchError, RequestSkipped, BrowserUnavailableError) as error:
            return str(error).rstrip(".")
        self.login_count += failure is None
        return failure

    async def _fetch_form_page(self, url: str) -> Response:
        page = await self._client.follow_redirects(build_subrequest(url, meta=_META))
        if isinstance(page, HtmlResponse) and not (self.declared_url or _shows_form(page)):
            href = find_login_link(page.selector)
            if (target := href and resolve_url(page.urljoin(""), href)) and self._may_submit_to(
                target
            ):
                return await self._client.follow_redirects(build_subrequest(target, meta=_META))
        return page

    async def _submit_form(self, page: Response) -> str | None:
        if not self._may_submit_to(page.url):
            return _describe_foreign_url(page.url)
        if not isinstance(page, HtmlResponse):
            return f"the response, with status {page.status}, is not an HTML page"
        form = find_login_form(page.selector)
        # A site that still accepts the previous login does not show its form.
        if self.login_count and not _shows_form(page) and has_logout_control(page.text):
            return None
        if form is None or not (submission := fill_login_form(form, self._user, self._password)):
            if self._may_render and page.xpath("//script"):
                return await self._submit_in_browser(page)
            return "its HTML has no login form, so form_url must name a page that has one"
        url = resolve_url(page.url, submission.url) or submission.url
        if not self._may_submit_to(url):
            return _describe_foreign_url(url)
        headers = dict(submission.headers) | {"Origin": get_origin(page.url), "Referer": page.url}
        request = build_subrequest(url, headers=headers, meta=_META | {"dont_retry": True})
        return await self._send_submission(request.replace(method="POST", body=submission.body))

    async def _send_submission(self, request: Request) -> str | None:
        # A 307 repeats the body, so redirects are followed only to hosts that may receive it.
        response = await self._client.follow_redirects(request, should_follow=self._may_submit_to)
        if _shows_form(response):
            return FORM_STILL_SHOWN
        # The page that an accepted login redirects to may be missing or forbidden.
        is_error = response.status >= 400 and response.url == request.url
        if is_error or response.status in (307, 308, 401):
            return f"the site responded to the form with status {response.status}"
        return None

    async def _submit_in_browser(self, page: HtmlResponse) -> str | None:
        action = PageAction("form_auth", self._type_credentials, login_url=page.url)
        result = await self._renderer.render_login_page(page, [action])
        if result.redirect_url:
            return f"its scripts navigate to {result.redirect_url}, which form_url can name"
        failure = next((error["error"] for error in result.action_errors), FORM_STILL_SHOWN)
        return None if result.has_logged_in and not result.action_errors else failure

    async def _type_credentials(self, page: Any) -> None:
        password_input = page.locator(_PASSWORD_INPUT).first
        if not await password_input.count():
            raise LookupError("the page has no password input, so form_url must name one that has")
        if self._user:
            container = password_input.locator(
                "xpath=ancestor::*[.//input[not(@type) or contains('text email tel', @type)]][1]"
            )
            await container.locator(_USER_INPUT).first.fill(self._user)
        await password_input.fill(self._password)
        await password_input.press("Enter")

    def _may_submit_to(self, url: str) -> bool:
        """Return whether `url` is on the crawled site, or at the origin of `form_url`."""
        if not url.startswith(HTTP_PREFIXES):
            return False
        declared_url = resolve_url("", self.declared_url or "")
        is_declared = bool(declared_url and get_origin(declared_url) == get_origin(url))
        return is_declared or self._credentials.applies_to(url)


def _shows_form(response: Response) -> bool:
    """A password input beside a logout link is for something other than a login."""
    return (
        isinstance(response, HtmlResponse)
        and find_login_form(response.selector) is not None
        and not has_logout_control(response.text)
    )


def _describe_foreign_url(url: str) -> str:
    return f"it would send the password to {get_origin(url)}, which form_url does not name"
