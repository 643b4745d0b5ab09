"""Reads the properties of a Word document."""

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 1

_PROPERTIES = ("title", "author", "subject", "keywords", "created", "modified", "last_modified_by")


def analyse(subject: AnalysisInput) -> dict[str, str] | None:
    if not subject.is_file("wordprocessingml", ".docx"):
        return None
    properties = subject.docx.core_properties
    return {name: str(value) for name in _PROPERTIES if (value := getattr(properties, name))}
