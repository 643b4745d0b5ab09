"""Lists a page's valid fragments: its ids, its anchor names, and those that scripts handle."""

from crawlers.analysis.analysis_input import AnalysisInput

VERSION = 2

# A script handles the click on such a link, so its fragment needs no target.
_SCRIPT_CONTROLS = (
    "a[href^='#']:is([role=button], [role=tab], [aria-controls], [aria-expanded], [aria-haspopup], "
    "[onclick], .button, .btn)"
)


def analyse(subject: AnalysisInput) -> list[str] | None:
    if not subject.is_page:
        return None
    ids = [node.id for node in subject.tree.css("[id]")]
    names = [node.attributes["name"] for node in subject.tree.css("a[name]")]
    hrefs = [node.attributes["href"] or "" for node in subject.tree.css(_SCRIPT_CONTROLS)]
    served_ids = (subject.served and analyse(subject.served)) or []
    fragments = [*ids, *names, *(href[1:] for href in hrefs), *served_ids]
    return list(dict.fromkeys(filter(None, fragments)))
