"""Runs the analysers on the records whose stored analysis is missing or stale."""

import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from hashlib import blake2b
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from crawlers.analysis import analysers
from crawlers.analysis.arguments import ANALYSER_OPTIONS
from crawlers.analysis.nesting import limit_depth
from crawlers.analysis.pool import map_in_processes
from crawlers.items import PAGE
from crawlers.options import CrawlOptions
from crawlers.parsing.content.main_content import EXTRACTOR_VERSION
from crawlers.storage.export.isolation import PageError, describe_exception
from crawlers.storage.jsontext import from_json, to_json_bytes
from crawlers.storage.rows import AnalysisRow, CrawlRecord, MainText, StoredRow
from crawlers.storage.store import CrawlStore, RecordQuery


class _AnalysisJob(NamedTuple):
    record: CrawlRecord
    options: CrawlOptions
    file: Path | None
    stamp: str


class _AnalysisBatch(NamedTuple):
    records: list[CrawlRecord]
    analyses: dict[str, AnalysisRow]
    jobs: list[_AnalysisJob]


class AnalysisRunner:
    """Analyses the records of `store`, reusing the analyses in `previous_store` that are current.

    The constructor raises UsageError for invalid technology rules, and ModuleNotFoundError without
    the `reports` extra.
    """

    def __init__(
        self,
        store: CrawlStore,
        options: CrawlOptions,
        download_directory: Path,
        previous_store: CrawlStore | None,
    ) -> None:
        from crawlers.analysis.signatures import list_rule_files, load_detector

        self._store, self._previous_store = store, previous_store
        self._options, self._download_directory = options, download_directory
        load_detector(options.technologies)
        version_inputs = [
            EXTRACTOR_VERSION,
            {name: getattr(module, "VERSION", 1) for name, module in _load_analysers().items()},
            options.model_dump(mode="json", include=ANALYSER_OPTIONS),
            [path.stat().st_mtime for path in list_rule_files(options.technologies)],
        ]
        self.version = blake2b(to_json_bytes(version_inputs), digest_size=6).hexdigest()
        self.analysed_count = 0

    def get_stamp(self, record: CrawlRecord) -> str | None:
        """Return a value that changes whenever the analysis might, or None if there is none."""
        item, file = record.item, self._get_file_path(record)
        has_content = item.status == 200 and not item.external and not item.redirect_to
        if not has_content or not (file or (item.kind == PAGE and item.size is not None)):
            return None
        stamp = f"{self.version} {record.unchanged_since or item.fetched_at}"
        return f"{stamp} missing" if file and not file.exists() else stamp

    def analyse_batches(
        self, batches: Iterable[Sequence[CrawlRecord]]
    ) -> Iterator[list[tuple[CrawlRecord, AnalysisRow | None]]]:
        """Yield each batch's records, with their links, and their analyses once stored."""
        tasks = ((batch, batch.jobs) for batch in map(self._prepare_batch, batches))
        for batch, results in map_in_processes(_analyse_record, tasks):
            rows: list[StoredRow] = []
            for job, result in zip(batch.jobs, results, strict=True):
                key = job.record.key
                if isinstance(result, PageError):
                    result = AnalysisRow(key, job.stamp, {}, {"all": str(result)}), None
                analysis, text = result
                batch.analyses[key] = analysis
                rows += [analysis] if text is None else [MainText(key, text), analysis]
            self._store.write(rows=rows)
            self.analysed_count += len(batch.jobs)
            yield [(record, batch.analyses.get(record.key)) for record in batch.records]

    def _prepare_batch(self, records: Sequence[CrawlRecord]) -> _AnalysisBatch:
        keys = [record.key for record in records]
        stamps = {record.key: stamp for record in records if (stamp := self.get_stamp(record))}
        analyses = _read_current_analyses(self._store, stamps)
        stale_stamps = {key: stamp for key, stamp in stamps.items() if key not in analyses}
        if self._previous_store and stale_stamps:
            reused = _read_current_analyses(self._previous_store, stale_stamps)
            texts = self._previous_store.lookup_rows(MainText, reused)
            self._store.write(rows=[*texts.values(), *reused.values()])
            analyses |= reused
        loaded = self._store.lookup_records(keys, RecordQuery(body=len(analyses) < len(stamps)))
        records = [loaded[key] for key in keys if key in loaded]
        jobs = [
            # Analysers do not read the links, which are slow to pickle.
            _AnalysisJob(
                replace(record, item=replace(record.item, links=[])),
                self._options,
                self._get_file_path(record),
                stamp,
            )
            for record in records
            if record.key not in analyses and (stamp := self.get_stamp(record))
        ]
        return _AnalysisBatch(records, analyses, jobs)

    def _get_file_path(self, record: CrawlRecord) -> Path | None:
        # Only the name is reliable: the crawl may have run in another working directory.
        return self._download_directory / Path(record.item.path).name if record.item.path else None


def _read_current_analyses(store: CrawlStore, stamps: dict[str, str]) -> dict[str, AnalysisRow]:
    rows = store.lookup_rows(AnalysisRow, stamps)
    return {key: row for key, row in rows.items() if row.stamp == stamps[key]}


@cache
def _load_analysers() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(analysers.__path__))
    return {name: import_module(f"{analysers.__name__}.{name}") for name in names}


def _analyse_record(job: _AnalysisJob) -> tuple[AnalysisRow, str | None]:
    """Return the results of every analyser, and the main text if one of them extracted it."""
    from crawlers.analysis.analysis_input import AnalysisInput

    subject = AnalysisInput(job.record, job.options, job.file)
    analysis = AnalysisRow(job.record.key, job.stamp, {}, {})
    if job.file and not job.file.exists():
        analysis.errors["all"] = f"the file {job.file} is not on this machine"
        return analysis, None
    for name, module in _load_analysers().items():
        try:
            if (result := module.analyse(subject)) is not None:
                analysis.results[name] = from_json(to_json_bytes(limit_depth(result)))
        except Exception as error:
            analysis.errors[name] = describe_exception(error)
    return analysis, vars(subject).get("text")
