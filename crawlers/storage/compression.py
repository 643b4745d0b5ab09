"""Bodies, link lists and main texts are stored as zstd frames.

`compression.zstd` has no batch call. It reacquires the GIL after each blob, which makes a commit
many times slower while the event loop's thread is busy.
"""

from collections.abc import Sequence

import zstandard


def compress_all(blobs: Sequence[bytes | None]) -> list[bytes | None]:
    """Return a frame for each of `blobs`, or None for an empty one. Releases the GIL once."""
    inputs = [blob for blob in blobs if blob]
    if not inputs:
        return [None] * len(blobs)
    frames = zstandard.ZstdCompressor(level=1).multi_compress_to_buffer(inputs)  # type: ignore[arg-type]
    indexes = iter(range(len(inputs)))
    return [frames[next(indexes)].tobytes() if blob else None for blob in blobs]


def decompress(frame: bytes | None) -> bytes | None:
    return zstandard.decompress(frame) if frame else None
