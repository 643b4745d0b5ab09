"""Detects the software that builds and serves a page."""

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.analysis.signatures import load_detector

VERSION = 1


def analyse(subject: AnalysisInput) -> list[dict[str, str | None]] | None:
    if not subject.is_page:
        return None
    return load_detector(subject.options.technologies).detect_technologies(subject) or None
