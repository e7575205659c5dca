"""A handler for the logging module."""

from __future__ import annotations

import logging

from forktail.tracing import site_if_on

_LEVELS = ((logging.ERROR, "error"), (logging.WARNING, "warning"), (logging.INFO, "info"))


class LogHandler(logging.Handler):
    """Records each message as the event `log:LOGGER`, if that is on. Only then is it formatted."""

    def emit(self, record: logging.LogRecord) -> None:
        level = next((name for least, name in _LEVELS if record.levelno >= least), "debug")
        try:
            if site := site_if_on("event", level, f"log:{record.name}"):
                place = {
                    "file": record.pathname,
                    "line": record.lineno,
                    "function": record.funcName,
                }
                site.fire({"level": record.levelname, "message": self.format(record), **place})
        except Exception:
            self.handleError(record)
