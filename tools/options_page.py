"""Writes the tables of docs/options.md from the options model: `make docs`."""

from pathlib import Path

from crawlers.options import CrawlOptions

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
GENERATED_MARKER = (
    "<!-- `make docs` writes the rest of this page from crawlers/options/model.py. -->\n"
)
SECTIONS = {
    "url": "Start and scope",
    "depth": "Limits",
    "concurrency": "Politeness",
    "user_agent": "Identity",
    "render": "Browser",
    "main_text": "Analysis",
    "crawl": "The run",
}


def format_default(name, default):
    if isinstance(default, tuple):
        default = " ".join(default)
    if default in (None, "", {}):
        return ""
    if name in ("max_size", "max_download"):
        return f"`{default // 10**6}MB`"
    return f"`{default:g}`" if type(default) is float else f"`{str(default).lower()}`"


def render_page():
    lines = []
    for name, field in CrawlOptions.model_fields.items():
        if name in SECTIONS:
            lines += ["", f"## {SECTIONS[name]}", "", "| Argument | Default | Role | Meaning |"]
            lines.append("|---|---|---|---|")
        role = field.json_schema_extra["role"].lower()
        default = format_default(name, field.default)
        lines.append(f"| `{name}` | {default} | {role} | {field.description} |")
    return (
        PAGE.read_text().partition(GENERATED_MARKER)[0] + GENERATED_MARKER + "\n".join(lines) + "\n"
    )


if __name__ == "__main__":
    PAGE.write_text(render_page())
