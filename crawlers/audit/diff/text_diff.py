"""A word-level diff of two texts."""

from collections.abc import Iterator
from difflib import SequenceMatcher

_CONTEXT_WORDS, _MAX_WORDS, _MAX_LINES, _MAX_SEGMENTS = 15, 1500, 5000, 200
_TRUNCATION_SEGMENT = ("", "… and more")


def diff_texts(old_text: str, new_text: str) -> list[tuple[str, str]]:
    """Return `(tag, words)` segments of the changed lines. `tag` is `ins`, `del` or ""."""
    old, new = (
        [*filter(None, map(str.strip, text.splitlines()))][:_MAX_LINES]
        for text in (old_text, new_text)
    )
    segments: list[tuple[str, str]] = []
    for tag, old_lines, new_lines in _iter_blocks(old, new):
        if tag != "equal":
            segments += _diff_words(" ".join(old_lines).split(), " ".join(new_lines).split())
            segments.append(("", "\n\n"))
    return segments[:_MAX_SEGMENTS] + [_TRUNCATION_SEGMENT] * (len(segments) > _MAX_SEGMENTS)


def _diff_words(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    for tag, old_words, new_words in _iter_blocks(old[:_MAX_WORDS], new[:_MAX_WORDS]):
        if tag != "equal":
            edits = ("del", old_words), ("ins", new_words)
            yield from ((edit, " ".join(words)) for edit, words in edits if words)
        elif len(old_words) > 2 * _CONTEXT_WORDS:
            yield "", " ".join([*old_words[:_CONTEXT_WORDS], "…", *old_words[-_CONTEXT_WORDS:]])
        else:
            yield "", " ".join(old_words)
    if max(len(old), len(new)) > _MAX_WORDS:
        yield _TRUNCATION_SEGMENT


def _iter_blocks(old: list[str], new: list[str]) -> Iterator[tuple[str, list[str], list[str]]]:
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, old, new
    ).get_opcodes():
        yield tag, old[old_start:old_end], new[new_start:new_end]
