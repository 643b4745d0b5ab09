"""Where credentials are expected, and which arguments count as credentials."""

import pytest

from crawlers.auth.credentials import SiteCredentials
from crawlers.errors import UsageError
from crawlers.options import validate_options


@pytest.mark.parametrize(
    ("start_url", "url", "expected"),
    [
        ("https://a.test/", "https://www.a.test/x", True),
        ("http://a.test/", "https://a.test/", True),
        ("https://a.test/", "http://a.test/", False),
        ("https://a.test/", "https://a.test:8443/", False),
        ("https://a.test/", "https://b.a.test/", False),
        ("https://a.test/", "https://a.test.b.test/", False),
    ],
)
def test_credentials_apply_only_to_the_start_site(start_url, url, expected):
    assert (
        SiteCredentials(validate_options({"token": "t"}), [start_url]).applies_to(url) == expected
    )


@pytest.mark.parametrize("name", ["auth", "token", "headers", "cookies", "query", "proxy"])
def test_an_invalid_secret_is_not_shown(name):
    with pytest.raises(UsageError) as error:
        validate_options({name: "hunter2\r\n/ x"})
    assert name in str(error.value) and "hunter2" not in str(error.value)


def test_ordinary_words_are_not_redacted():
    arguments = {
        "headers": "Accept-Language: en-US,en;q=0.9\nX-Env: production",
        "query": "lang=en",
    }
    redactor = SiteCredentials(validate_options(arguments), ["http://a.test/"]).redactor
    page = "en-US,en;q=0.9 production lang=en"
    assert redactor.redact(page) == page
    assert redactor.redact_url("http://a.test/?lang=en&b=1") == "http://a.test/?b=1"
    assert redactor.redact_url("http://b.test/?lang=en&b=1") == "http://b.test/?lang=en&b=1"
