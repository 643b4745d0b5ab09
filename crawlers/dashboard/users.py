"""The dashboard's user accounts and roles."""

import hashlib
import hmac
import json
import re
import secrets
from enum import IntEnum
from pathlib import Path

from crawlers.errors import CrawlError, UsageError
from crawlers.storage.export.rows import open_atomic

_MIN_PASSWORD_LENGTH = 8


class Role(IntEnum):
    """Each role has the permissions of the lower ones."""

    VIEWER = 1
    OPERATOR = 2
    ADMIN = 3


class UserStore:
    """The accounts in the JSON file `path`. Each call reads it, so changes apply immediately."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._hmac_key = secrets.token_bytes(16)
        self._verified_digests: dict[str, bytes] = {}

    def exists(self) -> bool:
        """Return whether a user was ever added. From then on, every request needs credentials."""
        return self.path.exists()

    def add_user(self, name: str, password: str, role: Role) -> None:
        if not re.fullmatch(r"[\w.@-]{1,100}", name):
            raise UsageError(f"Invalid user name {name[:80]!r}. Use letters, digits and . - @ _")
        if len(password) < _MIN_PASSWORD_LENGTH:
            raise UsageError(f"Use a password of at least {_MIN_PASSWORD_LENGTH} characters.")
        salt = secrets.token_hex(16)
        user = {"role": role.name.lower(), "salt": salt, "scrypt": _hash_password(password, salt)}
        self._write_users(self._read_users() | {name: user})

    def remove_user(self, name: str) -> None:
        if (users := self._read_users()).pop(name, None) is None:
            raise UsageError(f"There is no user {name[:80]!r} in {self.path}.")
        self._write_users(users)

    def verify_password(self, name: str, password: str) -> Role | None:
        """Return the user's role if `password` matches. An unknown `name` takes equally long."""
        user = self._read_users().get(name, {"salt": "", "scrypt": ""})
        # HTTP Basic sends the password with every request, and scrypt is too slow for each.
        digest = hmac.digest(self._hmac_key, password.encode(), "sha256")
        if not hmac.compare_digest(self._verified_digests.get(user["scrypt"], b""), digest):
            if not hmac.compare_digest(_hash_password(password, user["salt"]), user["scrypt"]):
                return None
            self._verified_digests[user["scrypt"]] = digest
        return Role[user["role"].upper()]

    def _read_users(self) -> dict[str, dict[str, str]]:
        try:
            return json.loads(self.path.read_bytes()) if self.exists() else {}
        except (OSError, ValueError) as error:
            raise CrawlError(f"Cannot read the users in {self.path}: {error}.") from None

    def _write_users(self, users: dict[str, dict[str, str]]) -> None:
        with open_atomic(self.path, 0o600) as file:
            file.write(json.dumps(users, indent=2).encode())


def _hash_password(password: str, salt: str) -> str:
    return hashlib.scrypt(password.encode(), salt=salt.encode(), n=2**14, r=8, p=5).hex()
