"""Reads the data that the dashboard's pages show. Every function blocks, and none writes."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from crawlers.audit.explain import explain_url
from crawlers.audit.inlinks import find_inlinks
from crawlers.audit.status import get_status
from crawlers.errors import UsageError
from crawlers.frontier.queue_admin import QueueFilter, list_entries
from crawlers.storage.history import find_previous_crawl
from crawlers.storage.repository import CrawlHandle, CrawlRepository
from crawlers.storage.rows import LogLine, RunRow
from crawlers.storage.store import RecordQuery

type ViewData = dict[str, Any]
type QueryParams = Mapping[str, str]

_MAX_SMALL_CRAWL_URLS = 2000
"""A crawl of up to this many URLs can be scanned while a request waits."""
_MAX_ROWS, _MAX_LINKS = 50, 500
_TRUE_VALUES = ("on", "true", "1", "yes")
_PAGE_COLUMNS = ("url", "kind", "status", "error", "title", "depth", "size", "elapsed_ms")


class CrawlViews:
    """Each public method returns the JSON of one route. `query` is its query string."""

    def __init__(self, repository: CrawlRepository) -> None:
        self._repository = repository
        self._ended_statuses: dict[str, tuple[object, ViewData]] = {}

    def list_crawls(self) -> ViewData:
        statuses = []
        for info in reversed(self._repository.list_crawls()):
            if (cached := self._ended_statuses.get(info.key)) and cached[0] == info:
                statuses.append(cached[1])
                continue
            with self._repository.open(info.key) as crawl:
                statuses.append(self._get_status(crawl))
            if statuses[-1]["state"] == "ended":
                self._ended_statuses[info.key] = info, statuses[-1]
        return {"crawls": statuses}

    def _get_status(self, crawl: CrawlHandle) -> ViewData:
        status = get_status(crawl)
        runs = {run.key: run for run in crawl.store.iter_rows(RunRow)}
        workers = [_describe_worker(name, runs.get(name)) for name in status["workers"]]
        rate = round(sum(worker["rate"] for worker in workers), 1)
        return status | {"workers": workers, "rate": rate}

    def get_overview(self, crawl: CrawlHandle, query: QueryParams) -> ViewData:
        previous = find_previous_crawl(crawl.store.get_info(), self._repository.list_crawls())
        return self._get_status(crawl) | {"before": previous and previous.key}

    def list_pages(self, crawl: CrawlHandle, query: QueryParams) -> ViewData:
        text = query.get("q", "").strip()[:1000]
        failed = query.get("failed", "").lower() in _TRUE_VALUES
        if not (offset := query.get("offset", "0")).isdecimal() or len(offset) > 12:
            raise UsageError(f"Invalid offset {offset[:80]!r}. Pass a non-negative integer.")
        record_query = RecordQuery(links=False, matching=text or None, failed=failed)
        records = crawl.store.list_records(record_query, int(offset), _MAX_ROWS + 1)
        items = (record.item for record in records[:_MAX_ROWS])
        return {
            "pages": [{key: getattr(item, key, None) for key in _PAGE_COLUMNS} for item in items],
            "previous": max(0, int(offset) - _MAX_ROWS) if int(offset) else None,
            "next": int(offset) + _MAX_ROWS if len(records) > _MAX_ROWS else None,
        }

    def get_page(self, crawl: CrawlHandle, query: QueryParams) -> ViewData:
        """Return the explanation of `query["url"]`, with its record and links if it was fetched."""
        url, is_small = query.get("url", "").strip(), is_small_crawl(crawl)
        record = crawl.find_record(url, RecordQuery())
        explanation = explain_url(self._repository, crawl, url, may_scan=is_small)
        data = {"url": url, "record": None, "why": explanation}
        if record is None:
            return data
        (record,) = crawl.store.add_page_metadata([record])
        links, record.item.links = record.item.links, []
        fingerprint = record.key.partition(" ")[0]
        inlinks = find_inlinks(
            self._repository, crawl, record.item.url, fingerprint, _MAX_LINKS, may_scan=is_small
        )
        inlink_rows = [{"url": source, "text": text} for source, text in inlinks or ()]
        return data | {
            "record": {key: value for key, value in asdict(record.item).items() if key != "links"},
            "headers": record.headers,
            "outlink_count": len(links),
            "outlinks": list(map(asdict, links[:_MAX_LINKS])),
            "inlinks": None if inlinks is None else inlink_rows,
        }

    def get_queue(self, crawl: CrawlHandle, query: QueryParams) -> ViewData:
        return {
            state: [*map(vars, islice(list_entries(crawl, state, QueueFilter()), _MAX_ROWS))]
            for state in ("failed", "active", "waiting")
        }

    def get_log(self, crawl: CrawlHandle, query: QueryParams) -> ViewData:
        lines = sorted(crawl.store.iter_rows(LogLine), key=lambda line: line.at, reverse=True)
        return {"log": [line.to_dict() for line in lines[:100]]}


def is_small_crawl(crawl: CrawlHandle) -> bool:
    return not crawl.store.list_records(RecordQuery(links=False), _MAX_SMALL_CRAWL_URLS, 1)


def _describe_worker(name: str, run: RunRow | None) -> ViewData:
    """Return a worker's row. `run` is None if the worker's store is on another machine."""
    if run is None:
        host = name.rsplit("-", 2)[0]
        return {"name": name, "host": host, "rate": 0, "fetched": None, "silent_for": None}
    heartbeat_age = (datetime.now(UTC) - datetime.fromisoformat(run.heard_at)).total_seconds()
    row = {"name": name, "host": run.machine, "rate": run.rate, "fetched": run.fetched}
    return row | {"silent_for": round(max(0, heartbeat_age), 1)}
