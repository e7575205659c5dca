"""A handler for the logging module."""

from __future__ import annotations

import logging
from bisect import bisect

from forktail.tracing import site_if_on

_LEVELS = ("debug", "info", "warning", "error")
_LEAST = (logging.INFO, logging.WARNING, logging.ERROR)


class LogHandler(logging.Handler):
    """Records each message as the event `log:LOGGER`, if that is on. Only then is it formatted."""

    def emit(self, record: logging.LogRecord) -> None:
        level = _LEVELS[bisect(_LEAST, record.levelno)]
        try:
            if site := site_if_on("event", level, f"log:{record.name}"):
                fields: dict[str, object] = {
                    "level": record.levelname,
                    "message": self.format(record),
                    "file": record.pathname,
                    "line": record.lineno,
                    "function": record.funcName,
                }
                site.fire(fields)
        except Exception:
            self.handleError(record)
