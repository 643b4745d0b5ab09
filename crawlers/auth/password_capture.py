"""Finds the passwords that page actions type, which are first seen when a form is submitted."""

from urllib.parse import parse_qsl, urlsplit

from scrapy import Request
from scrapy.http import HtmlResponse, Response

from crawlers.auth.redaction import SecretRedactor
from crawlers.parsing.secret_detection import is_password_name, list_fields

_PASSWORD_INPUT_NAMES = "//input[translate(@type, 'P', 'p')='password']/@name"


class PasswordCapture:
    """Registers with `redactor` the password fields of the browser's requests."""

    def __init__(self, redactor: SecretRedactor) -> None:
        self._redactor = redactor
        self._input_names: set[str] = set()

    def add_password_inputs(self, response: Response) -> None:
        if isinstance(response, HtmlResponse) and b"assword" in response.body:
            self._input_names.update(response.xpath(_PASSWORD_INPUT_NAMES).getall())

    def register_passwords(self, request: Request) -> None:
        query_fields = parse_qsl(urlsplit(request.url).query)
        for name, value in query_fields + list_fields(request.body.decode(errors="replace")):
            if is_password_name(name) or name in self._input_names:
                self._redactor.add_password(name, value, request.url)
