"""Reads the properties of a PDF."""

from contextlib import closing
from typing import Any

import pypdfium2

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 1


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    if not subject.is_file("pdf", ".pdf"):
        return None
    with closing(pypdfium2.PdfDocument(subject.file)) as pdf:
        properties = pdf.get_metadata_dict(skip_empty=True)
        return {name.lower(): value for name, value in properties.items()} | {"pages": len(pdf)}
