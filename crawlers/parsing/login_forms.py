"""Detects login pages and logout controls."""

import re

from selectolax.lexbor import LexborHTMLParser

from crawlers.parsing.text import parse_html
from crawlers.parsing.urls.unsafe import LOGOUT_WORDS

LOGIN_WORDS = r"(log|sign)[-_ ]?(in|on)"
_LOGIN_URL = re.compile(
    rf"[/=_-]({LOGIN_WORDS}|sso|auth|authorize|sessions?/new)(\.\w+)?/?([?&;]|$)", re.I
)
_SINGLE_SIGN_ON = re.compile(r"[?&](SAMLRequest|response_type)=")
_LOGOUT_TEXT = re.compile(LOGOUT_WORDS, re.I)
_LOGIN_HEADING = re.compile(rf"<(title|h1)[^>]{{0,200}}>\s*{LOGIN_WORDS}\b", re.I)
_USER_INPUT = "form input:is([type=email], [name*=user i], [name*=mail i], [name*=identifier i])"
_MAX_LOGIN_TEXT_LENGTH = 500


def is_login_url(url: str) -> bool:
    """Return whether `url` is that of a login page or a single sign-on request."""
    return bool(_LOGIN_URL.search(url, url.find("/", 8)) or _SINGLE_SIGN_ON.search(url))


def has_logout_control(html: str) -> bool:
    """Return whether `html` has a logout link or button, which implies a logged-in user."""
    return _LOGOUT_TEXT.search(html) is not None and _has_logout_control(parse_html(html))


def _has_logout_control(tree: LexborHTMLParser) -> bool:
    return any(_LOGOUT_TEXT.search(node.html or "") for node in tree.css("a, button"))


def is_login_form(html: str) -> bool:
    """Return whether `html` is a login page, as opposed to content with a login form beside it."""
    has_login_heading = "<form" in html and _LOGIN_HEADING.search(html) is not None
    if "password" not in html and not has_login_heading:
        return False
    tree = parse_html(html)
    password_count = len(tree.css("input[type=password]:not([autocomplete=new-password])"))
    # Some forms show the password input only in a second step.
    if password_count != 1 and (
        password_count or not has_login_heading or not tree.css_first(_USER_INPUT)
    ):
        return False
    if _has_logout_control(tree):
        return False
    headings = (node.text() for node in tree.css("title, h1"))
    if password_count and any(
        re.search(rf"\b{LOGIN_WORDS}\b", heading, re.I) for heading in headings
    ):
        return True
    tree.strip_tags(["head", "script", "style", "a", "nav", "footer"])
    return len("".join(tree.text().split())) < _MAX_LOGIN_TEXT_LENGTH
