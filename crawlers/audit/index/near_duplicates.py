"""Finds pages with nearly the same main text in linear time, by locality-sensitive hashing.

Each MinHash signature is split into bands. A page is compared only with the first page that has
an identical band.
"""

from array import array
from collections.abc import Sequence
from operator import eq

_MIN_SIMILARITY = 0.8
_HASH_BYTES = 2
_BAND_BYTES = 6 * _HASH_BYTES


def find_near_duplicates(signatures: Sequence[bytes]) -> dict[int, tuple[int, float]]:
    """Map the index of each near-duplicate to the index of a match and their similarity."""
    matches: dict[int, tuple[int, float]] = {}
    size = len(signatures[0]) if signatures else 0
    for offset in range(0, size - _BAND_BYTES + 1, _BAND_BYTES):
        first_indexes: dict[bytes, int] = {}
        for index, signature in enumerate(signatures):
            first_index = first_indexes.setdefault(signature[offset : offset + _BAND_BYTES], index)
            if first_index != index and index not in matches:
                hashes, first_hashes = array("H", signature), array("H", signatures[first_index])
                equal_count = sum(map(eq, hashes, first_hashes, strict=False))
                if (similarity := round(_HASH_BYTES * equal_count / size, 2)) >= _MIN_SIMILARITY:
                    matches[index] = first_index, similarity
    for index, (first_index, similarity) in list(matches.items()):
        matches.setdefault(first_index, (index, similarity))
    return matches
