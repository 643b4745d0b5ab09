"""Reads the dimensions and EXIF data of an image."""

from collections.abc import Mapping
from typing import Any

from PIL import ExifTags, Image

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 1

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "TIFF", "BMP", "ICO")


def analyse(subject: AnalysisInput) -> dict[str, Any] | None:
    if not subject.is_file("image/", ".jpg", ".jpeg", ".png") or subject.is_file("svg"):
        return None
    with Image.open(str(subject.file), formats=_FORMATS) as image:
        tags = image.getexif()
        directories: list[tuple[Mapping[int, str], Mapping[int, Any]]] = [
            (ExifTags.TAGS, tags),
            (ExifTags.TAGS, tags.get_ifd(ExifTags.IFD.Exif)),
            (ExifTags.GPSTAGS, tags.get_ifd(ExifTags.IFD.GPSInfo)),
        ]
        exif = {
            names[tag]: str(value)[:500]
            for names, values in directories
            for tag, value in values.items()
            if tag in names and type(value) is not bytes
        }
        return {"format": image.format, "width": image.width, "height": image.height, "exif": exif}
