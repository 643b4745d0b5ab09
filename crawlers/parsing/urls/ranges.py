"""Expands numeric ranges in start URLs, such as `/list?page={1..500}`."""

import re
from math import prod

# URL normalization has already percent-encoded the braces in a path.
_RANGE = re.compile(r"(?:\{|%7B)(\d{1,15})\.\.(\d{1,15})(?:\.\.0*([1-9]\d{0,14}))?(?:\}|%7D)", re.I)


def is_url_range(url: str) -> bool:
    return _RANGE.search(url) is not None


class UrlRange:
    """The `size` URLs that the ranges in `url` expand to.

    As in a shell, `{01..10}` pads with zeros, `{0..100..20}` has a step, and the last range varies
    fastest.
    """

    def __init__(self, url: str) -> None:
        parts = _RANGE.split(url)
        self._literals = parts[::4]
        self._ranges = [*map(_parse_range, parts[1::4], parts[2::4], parts[3::4], strict=True)]
        self.size = prod(len(numbers) for numbers, _ in self._ranges)

    def get_url(self, index: int) -> str:
        """Return the URL at the zero-based `index` of the expansion."""
        url = self._literals[-1]
        for literal, (numbers, width) in zip(
            self._literals[-2::-1], self._ranges[::-1], strict=True
        ):
            index, offset = divmod(index, len(numbers))
            url = f"{literal}{numbers[offset]:0{width}}{url}"
        return url


def _parse_range(first: str, last: str, step: str | None) -> tuple[range, int]:
    """Return the numbers of a range, and the width to pad them to."""
    direction = 1 if int(first) <= int(last) else -1
    is_padded = any(len(end) > 1 and end[0] == "0" for end in (first, last))
    numbers = range(int(first), int(last) + direction, direction * int(step or 1))
    return numbers, max(len(first), len(last)) if is_padded else 1
