"""Describes which pages were sampled and rendered, and why."""

from crawlers.storage.rows import CrawlRecord, RenderReason
from crawlers.terminal import format_count, format_table

_CAUSES: dict[str, str] = {
    RenderReason.REQUESTED: "an argument, a page action or the spider asked for it",
    RenderReason.APP_SHELL: "the served HTML has no content",
    RenderReason.APP_ROUTE: "the URL is a route of an app",
    RenderReason.ADDS_CONTENT: "scripts add main content",
    RenderReason.ADDS_PAGES: "scripts add links that the crawl did not know",
    RenderReason.REDIRECTS: "scripts redirect to another URL",
    RenderReason.READS_URL: "a script adds content depending on the URL",
    RenderReason.GROUP: "scripts add content or links to similar pages",
}
_ADVICE = "To render every page, pass -a render=always."


def summarize_render_reasons(counts: dict[str, int], rendered_count: int) -> list[str]:
    """Return the summary's lines. `counts` has the number of pages by `RenderReason`."""
    lines = []
    if rendered_count:
        lines.append(f"Rendered {format_count(rendered_count, 'page')} in a browser")
    if rows := [(counts[reason], cause) for reason, cause in _CAUSES.items() if reason in counts]:
        lines.append(format_table(rows, "  "))
    if sampled_count := counts.get(RenderReason.SAMPLED):
        lines.append(
            f"Sampled {format_count(sampled_count, 'page')} in a browser, "
            "where scripts added no new page and no main content"
        )
    if unsampled_count := counts.get(RenderReason.NOT_SAMPLED):
        lines.append(
            f"Did not render {format_count(unsampled_count, 'page')} with scripts, "
            f"because similar pages gained nothing. {_ADVICE}"
        )
    return lines


def explain_rendering(record: CrawlRecord) -> list[str]:
    """Return a line on why the page was or was not rendered, if that was considered."""
    reason = record.render_reason
    if reason == RenderReason.SAMPLED:
        return [
            "It was sampled in a browser, and is stored as it was served: "
            "scripts added no new page and no main content."
        ]
    if reason == RenderReason.NOT_SAMPLED:
        return [f"It was not rendered: similar pages gained nothing in a browser. {_ADVICE}"]
    return [f"It was rendered in a browser: {_CAUSES[reason]}."] if reason in _CAUSES else []
