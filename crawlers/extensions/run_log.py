"""Keeps a run's latest warnings and announcements for its store."""

import logging
from collections import deque
from itertools import count

from scrapy import Spider

from crawlers.auth.redaction import SecretRedactor
from crawlers.parsing.urls.resolve import strip_userinfo
from crawlers.storage.rows import LogLine, StoredRow

_MAX_LINES = 100
_MAX_LINE_LENGTH = 4000


class RunLogHandler(logging.Handler):
    """Any thread may log. The lines are buffered until `take_rows` is called."""

    def __init__(self, worker_id: str, redactor: SecretRedactor, spider: Spider | None) -> None:
        super().__init__(logging.WARNING)
        self._worker_id, self._redactor, self._spider = worker_id, redactor, spider
        self._sequence = count()
        self._lines: deque[LogLine] = deque(maxlen=_MAX_LINES)

    def add_message(self, text: str, level: str = "info") -> None:
        key = f"{self._worker_id} {next(self._sequence) % _MAX_LINES}"
        words = self._redactor.redact(text)[-_MAX_LINE_LENGTH:].split(" ")
        self._lines.append(
            LogLine(key, self._worker_id, level, " ".join(map(strip_userinfo, words)))
        )

    def take_rows(self) -> list[StoredRow]:
        return [self._lines.popleft() for _ in range(len(self._lines))]

    def emit(self, record: logging.LogRecord) -> None:
        is_crawl_record = record.name.startswith(("crawlers", "scrapy")) or hasattr(
            record, "spider"
        )
        if is_crawl_record and getattr(record, "spider", self._spider) is self._spider:
            self.add_message(self.format(record), record.levelname.lower())
        # Python prints warnings by itself only while the root logger has no handler at all.
        handlers = logging.root.handlers
        has_no_others = all(isinstance(handler, RunLogHandler) for handler in handlers)
        if has_no_others and handlers[:1] == [self] and logging.lastResort:
            logging.lastResort.handle(record)
