"""Reads the tags of an audio file."""

from typing import Any

from tinytag import TinyTag

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 1

_TAG_NAMES = ("title", "artist", "album", "year", "genre", "track", "duration", "bitrate")


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    if not subject.is_file("audio/", ".mp3", ".m4a", ".ogg", ".opus", ".flac", ".wav"):
        return None
    tags = TinyTag.get(str(subject.file))
    return {name: value for name in _TAG_NAMES if (value := getattr(tags, name))}
