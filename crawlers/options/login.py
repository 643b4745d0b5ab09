"""Reads the file that `scrapy login` writes, in Playwright's storage state format."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat, ValidationError

from crawlers.errors import UsageError
from crawlers.options.files import read_text


class BrowserCookie(BaseModel, frozen=True):
    """A cookie in Playwright's format. A `domain` with a leading dot includes subdomains."""

    name: str
    value: str
    domain: str
    path: str = "/"
    expires: FiniteFloat = -1
    httpOnly: bool = False
    secure: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        """The name, domain and path, which identify a cookie in a jar."""
        return self.name, self.domain, self.path


class StorageItem(BaseModel):
    name: str
    value: str


class OriginStorage(BaseModel, extra="allow"):
    origin: str
    localStorage: list[StorageItem] = []


class SavedLogin(BaseModel):
    cookies: list[BrowserCookie]
    origins: list[OriginStorage] = []


def read_login(path: Path | None) -> SavedLogin:
    """Return the login saved at `path`, or an empty one for None. Raise UsageError if invalid."""
    if path is None:
        return SavedLogin(cookies=[])
    try:
        return SavedLogin.model_validate_json(read_text(path, "login"))
    except ValidationError:
        raise UsageError(
            f"login={path} is not a saved login. Create one with `scrapy login URL -o FILE`."
        ) from None
