"""Counts the matches of each selector in the `patterns` option."""

from crawlers.analysis.analysis_input import AnalysisInput
from crawlers.parsing.selectors import to_xpath

VERSION = 1


def analyse(subject: AnalysisInput) -> dict[str, int] | None:
    queries = subject.options.patterns if subject.is_page else {}
    return {
        name: len(subject.selector.xpath(to_xpath(query))) for name, query in queries.items()
    } or None
