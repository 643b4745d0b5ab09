"""Formats the status of all crawls for Prometheus."""

from typing import Any

_GAUGES = {
    "pages": "Pages fetched",
    "resources": "Resources and files fetched",
    "failed": "URLs that failed",
    "waiting": "URLs in the queue",
    "workers": "Live workers",
    "rate": "URLs fetched a second",
}


def format_metrics(statuses: list[dict[str, Any]]) -> str:
    """Return the text exposition format. Valid crawl names need no escaping."""
    lines = []
    for name, description in _GAUGES.items():
        lines += [f"# HELP crawlers_{name} {description}.", f"# TYPE crawlers_{name} gauge"]
        for status in statuses:
            value = len(status[name]) if name == "workers" else status[name]
            lines.append(f'crawlers_{name}{{crawl="{status["name"]}"}} {value}')
    return "\n".join(lines) + "\n"
