"""The state of a crawl, as plain data."""

from typing import Any

from crawlers.audit.summary import count_by_status, sum_counts
from crawlers.items import PAGE
from crawlers.storage.repository import CrawlHandle
from crawlers.storage.rows import RunRow


def get_status(crawl: CrawlHandle) -> dict[str, Any]:
    """Return the JSON object of `scrapy status --json` for `crawl`."""
    info, outcomes = crawl.store.get_info(), crawl.store.count_outcomes()
    runs = sorted(crawl.store.iter_rows(RunRow), key=lambda run: run.started_at)
    workers = [] if info.reason else crawl.queue.list_workers()
    if info.reason:
        state, reason = "ended", info.reason
    elif workers:
        state, reason = "running", None
    else:
        state, reason = "paused", (runs[-1].reason if runs else None) or "interrupted"
    pages = [outcome for outcome in outcomes if outcome.kind == PAGE]
    loaded = [outcome for outcome in pages if outcome.status == 200 and not outcome.link_status]
    failed = [outcome for outcome in outcomes if outcome.error or (outcome.status or 0) >= 400]
    total_ms = sum(outcome.elapsed_ms for outcome in loaded)
    return {
        "name": crawl.name,
        "spider": info.spider,
        "url": info.options.get("url", [None])[0],
        "state": state,
        "reason": reason,
        "started_at": info.started_at,
        "ended_at": info.ended_at,
        "metadata": info.options.get("metadata"),
        "location": crawl.store.location,
        "pages": sum_counts(pages),
        "resources": sum_counts(outcomes) - sum_counts(pages),
        "failed": sum_counts(failed),
        "load_ms": round(total_ms / sum_counts(loaded), 1) if loaded else None,
        "waiting": 0 if info.reason else crawl.queue.get_counts().waiting,
        "statuses": count_by_status(outcomes),
        "skipped": crawl.store.count_skips(),
        "workers": workers,
        "options": info.options,
        "runs": [run.to_dict() for run in runs],
    }
