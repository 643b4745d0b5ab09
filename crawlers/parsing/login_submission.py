"""Finds the login form in a page, and builds what a browser would submit for it."""

import re
from typing import Any

from form2request import Request, form2request  # type: ignore[import-untyped]
from parsel import Selector

from crawlers.parsing.login_forms import LOGIN_WORDS

_LOGIN_TEXT = re.compile(LOGIN_WORDS, re.I)
_OTHER_PURPOSE = re.compile(r"regist|sign[-_ ]?up|create|subscribe|change|reset|delete", re.I)
_USER_NAME = re.compile(r"user|mail|log|account|identifier", re.I)
_HIDDEN_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden", re.I)
_FORM_LABELS = "@action | @id | @class | .//button//text() | .//input[@type='submit']/@value"


def find_login_form(page: Selector) -> Selector | None:
    """Return the form that is most likely to be for a login, among those with one password."""
    forms = [form for form in page.xpath("//form") if len(_list_inputs(form, "password")) == 1]
    scores = [_score_form(form) for form in forms]
    return forms[scores.index(max(scores))] if forms and max(scores) >= 0 else None


def fill_login_form(form: Selector, user: str, password: str) -> Request | None:
    """Return the submission with the form's other fields and its default button.

    Return None if a script must submit `form`: it is no POST form, or its password has no name.
    """
    password_input = _list_inputs(form, "password")[0]
    if not password_input.name:
        return None
    values = {password_input.name: password}
    fields = _list_inputs(form, "text", "email", "tel", "password")
    # The user name is usually just before the password, so among equals the last one wins.
    candidates = [field for field in fields[: fields.index(password_input)] if field.name]
    if user and candidates:
        values[max(reversed(candidates), key=_score_user_input).name] = user
    # Servers that accept multipart forms also accept this encoding.
    try:
        submission = form2request(form, values, enctype="application/x-www-form-urlencoded")
    except NotImplementedError, ValueError:
        return None
    return submission if submission.method == "POST" else None


def find_login_link(page: Selector) -> str | None:
    """Return the `href` of the first link that is labelled as a login."""
    for link in page.xpath("//a[@href and not(starts-with(@href, '#'))]"):
        if _LOGIN_TEXT.fullmatch(link.xpath("normalize-space()").get("")):
            return link.attrib["href"]
    return None


def _list_inputs(form: Selector, *input_types: str) -> list[Any]:
    """Return the lxml elements that a user can fill in. Hidden ones are traps for bots."""
    return [
        field
        for field in form.root.iter("input")
        if field.get("type", "text").lower() in input_types
        and not {"hidden", "disabled"} & {*field.attrib}
        and field.get("tabindex") != "-1"
        and not _HIDDEN_STYLE.search(field.get("style", ""))
    ]


def _score_form(form: Selector) -> int:
    """A negative score means that the form has another purpose, such as a registration."""
    labels = " ".join(form.xpath(_FORM_LABELS).getall())
    autocomplete: str | None = _list_inputs(form, "password")[0].get("autocomplete")
    return (
        2 * bool(_LOGIN_TEXT.search(labels))
        - bool(_OTHER_PURPOSE.search(labels))
        + (autocomplete == "current-password")
        - (autocomplete == "new-password")
    )


def _score_user_input(field: Any) -> tuple[bool, bool]:
    return "username" in field.get("autocomplete", ""), bool(_USER_NAME.search(field.name))
