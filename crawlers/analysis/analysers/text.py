"""Computes the word count, readability, digest and MinHash of the main text."""

import re
import struct
from base64 import b64encode
from hashlib import blake2b
from typing import Any

import textstat_rs
from rensa import RMinHash

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = f"2 {RMinHash.ALGORITHM_VERSION}"
_HASH_COUNT = 128

# In scripts that use no spaces, each character counts as a word.
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED_SCRIPTS}]|[^\s{_UNSPACED_SCRIPTS}]+")
_READABILITY_SAMPLE_LENGTH = 2500
_MIN_WORD_COUNT = 20


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    if (text := subject.text) is None:
        return None
    words = text.split() if text.isascii() else _WORD.findall(text)
    digest = blake2b(" ".join(words).encode(errors="replace"), digest_size=12).hexdigest()
    result: dict[str, Any] = {"words": len(words), "hash": digest}
    if len(words) >= _MIN_WORD_COUNT:
        result["minhash"] = _compute_minhash(words)
        root = subject.tree.root if subject.is_page else None
        if ((root and root.attributes.get("lang")) or "en").lower().startswith("en"):
            result |= _compute_readability(text[:_READABILITY_SAMPLE_LENGTH])
    return result


def _compute_minhash(words: list[str]) -> str:
    """Return the MinHash of the word trigrams in Base64, with the low 16 bits of each hash."""
    sketch = RMinHash(_HASH_COUNT, 1)
    sketch.update(list(map(" ".join, zip(words, words[1:], words[2:], strict=False))))
    hashes = (value & 0xFFFF for value in sketch.digest())
    return b64encode(struct.pack(f"<{_HASH_COUNT}H", *hashes)).decode()


def _compute_readability(text: str) -> dict[str, float]:
    """Apply Flesch's formulas. The library's own functions would each recount the syllables."""
    # A heading or list item counts as a sentence, even without a full stop.
    text = text.replace("\n", ".\n")
    if not (word_count := textstat_rs.lexicon_count(text)):
        return {}
    sentence_length = word_count / max(1, textstat_rs.sentence_count(text))
    syllables_per_word = textstat_rs.syllable_count(text) / word_count
    return {
        "reading_ease": round(206.835 - 1.015 * sentence_length - 84.6 * syllables_per_word, 1),
        "grade": round(0.39 * sentence_length + 11.8 * syllables_per_word - 15.59, 1),
    }
