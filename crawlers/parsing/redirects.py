"""The Fetch standard's rule for the method of a redirected request."""


def is_redirected_as_get(method: str, status: int | None) -> bool:
    """Return whether the request loses its method and body. A meta refresh has any other status."""
    if status in (301, 302):
        return method == "POST"
    return method not in ("GET", "HEAD") and status not in (307, 308)
