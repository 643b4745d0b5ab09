"""Extracts the values of each selector in the `properties` option."""

from typing import Any

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.parsing.selectors import select_values

VERSION = 1


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    queries = subject.options.properties if subject.is_page else {}
    return {
        name: select_values(subject.selector, query, subject.base)
        for name, query in queries.items()
    } or None
