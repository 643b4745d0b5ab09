"""An XML feed exporter whose output is well-formed for any field names and values."""

import re
from functools import lru_cache
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import XMLGenerator
from xml.sax.xmlreader import AttributesImpl

from scrapy.exporters import XmlItemExporter

_FORBIDDEN_CHARACTERS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _escape_forbidden(text: str) -> str:
    r"""Replace each character that XML 1.0 cannot represent with an escape such as `\x1b`."""
    return _FORBIDDEN_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


@lru_cache(maxsize=1000)
def _is_element_name(name: str) -> bool:
    if not re.fullmatch(r"[\w.-]+", name):
        return False
    try:
        expat.ParserCreate().Parse(f"<{name}/>", True)
    except expat.ExpatError:
        return False
    return True


class _WellFormedGenerator(XMLGenerator):
    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if not _is_element_name(name := str(name)):
            name, attrs = "field", AttributesImpl({"name": _escape_forbidden(name)})
        super().startElement(name, attrs)

    def endElement(self, name: str) -> None:
        super().endElement(str(name) if _is_element_name(str(name)) else "field")

    def characters(self, content: str) -> None:
        super().characters(_escape_forbidden(content))


class XmlExporter(XmlItemExporter):
    """Writes a field whose name is not a valid XML name as `<field name="...">`."""

    def __init__(self, file: Any, **options: Any) -> None:
        super().__init__(file, **options)
        self.xg = _WellFormedGenerator(self.stream, encoding=self.encoding or "utf-8")
