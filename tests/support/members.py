"""A site behind a login form."""

import secrets
from urllib.parse import parse_qs

from tests.support.site import StubResponse, build_redirect, build_tree_site

PASSWORD = "open-sesame-9913"
LOGIN_FORM = (
    "<title>Log in</title><form method=post action=/login><input name=username>"
    "<input type=password name=password><button>Go</button></form>"
)


class LoginSite:
    """`pages` is for a StubSite. A login expires after `request_limit` requests.

    A request without a valid login is redirected, or with `in_place` gets the form at its own URL.
    """

    def __init__(self, size, request_limit=10**6, in_place=False, content=None):
        self.remaining_requests, self.login_count = {}, 0
        self._request_limit, self._serves_form_inline = request_limit, in_place
        self.content = content or build_tree_site(size)
        self.pages = {
            "*": self._serve_page,
            "/login": self._handle_login,
            "/robots.txt": StubResponse(status=404),
        }

    def create_login_token(self):
        self.remaining_requests[token := f"s1{secrets.token_hex(12)}"] = self._request_limit
        return token

    def _handle_login(self, request):
        if parse_qs(request.body.decode()).get("password") != [PASSWORD]:
            return LOGIN_FORM
        self.login_count += 1
        return build_redirect(
            "/", **{"Set-Cookie": f"session={self.create_login_token()}; HttpOnly"}
        )

    def _serve_page(self, request):
        token = request.headers.get("Cookie", "").partition("session=")[2][:26]
        if self.remaining_requests.get(token, 0) <= 0:
            return LOGIN_FORM if self._serves_form_inline else build_redirect("/login")
        self.remaining_requests[token] -= 1
        return self.content.get(request.path, StubResponse(status=404))
