"""Parses the `srcset` attribute, in which a comma may be part of a URL."""

import re

# A URL ends at whitespace. Unless it ends in a comma, descriptors follow, up to the next comma.
_CANDIDATE = re.compile(r"([^\s,]\S*+)(?:(?<!,)(?:[^,(]++|\([^)]*+\)?)*+)?", re.ASCII)


def parse_srcset(srcset: str) -> list[str]:
    """Return the URL of each image candidate in `srcset`."""
    return [url.rstrip(",") for url in _CANDIDATE.findall(srcset)]
