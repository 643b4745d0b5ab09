"""Finds images without alt text, and frames that are loaded over HTTP."""

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 1

# An empty alt, or one of these roles, marks an image as decorative.
_MISSING_ALT_SELECTOR = (
    "img:not([alt], [aria-label], [aria-labelledby], [aria-hidden=true], [role=presentation],"
    "[role=none], noscript *)"
)


def analyse(subject: AnalysisInput) -> dict[str, list[str]] | None:
    if not subject.is_page:
        return None
    images = (node.attributes for node in subject.tree.css(_MISSING_ALT_SELECTOR))
    image_urls = (subject.url(image.get("data-src") or image.get("src"))[:2000] for image in images)
    frames = subject.tree.css("iframe[src^='http:' i]")
    findings = {
        "images_without_alt": list(dict.fromkeys(image_urls)),
        "http_frames": [subject.url(frame.attributes["src"]) for frame in frames],
    }
    return {name: urls for name, urls in findings.items() if urls} or None
