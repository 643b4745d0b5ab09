"""Redacts every log record of the process, whichever logger and handler it goes through."""

import logging
from functools import cache
from typing import Any
from weakref import WeakSet

from crawlers.auth.redaction import SecretRedactor

_redactors: WeakSet[SecretRedactor] = WeakSet()


def redact_logs(redactor: SecretRedactor) -> None:
    """Apply `redactor` to log messages and tracebacks until it is garbage collected."""
    _redactors.add(redactor)
    # A crawl without secrets does not pay for the factory.
    redactor.on_new_secret = _install_record_factory
    if redactor:
        _install_record_factory()


@cache
def _install_record_factory() -> None:
    create_record = logging.getLogRecordFactory()

    def create_redacted_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = create_record(*arguments, **keywords)
        if any(_redactors):
            record.__class__ = _derive_redacting_class(type(record))  # type: ignore[arg-type]
            if record.exc_info:
                record.exc_text = _redact(logging.Formatter().formatException(record.exc_info))
        return record

    logging.setLogRecordFactory(create_redacted_record)


@cache
def _derive_redacting_class(base: Any) -> Any:
    """The message is redacted lazily, because no handler formats most DEBUG records."""

    def get_message(record: logging.LogRecord) -> str:
        return _redact(base.getMessage(record))

    return type(base.__name__, (base,), {"getMessage": get_message})


def _redact(text: str) -> str:
    for redactor in [*_redactors]:
        text = redactor.redact(text)
    return text
