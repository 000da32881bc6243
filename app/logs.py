"""Logs: one JSON object per line, or plain text on a terminal. Keys and passwords never reach either."""

import datetime
import logging
import re
import sys
from contextvars import ContextVar
from typing import Any

import orjson

from tokcast.app.cli.output import safe
from tokcast.app.settings import Settings

request_id = ContextVar[str | None]("request_id", default=None)

# Headers, queries and bodies are not logged. This is for a secret that turns up in a path or an exception.
_SECRET = re.compile(
    r"(tokcast_[0-9a-f]{12}_)[0-9a-f]+|([Bb]earer )[\w.~+/=-]+|(://[^\s:/@\"]*:)[^\s@\"]+(?=@)"
)


def _redact(text: str) -> str:
    if "tokcast_" in text or "earer " in text or "://" in text:
        return _SECRET.sub(r"\1\2\3***", text)
    return text


class LineFormatter(logging.Formatter):
    """A record's `fields`, given as `extra={"fields": {...}}`, join the line."""

    def __init__(self, as_json: bool = True) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage().encode(errors="backslashreplace").decode()
        fields: dict[str, Any] = getattr(record, "fields", {})
        if current := request_id.get():
            fields = {"request_id": current, **fields}
        exception = self.formatException(record.exc_info) if record.exc_info else ""
        time = datetime.datetime.fromtimestamp(record.created, datetime.UTC)
        if not self._as_json:
            pairs = "".join(f" {name}={value}" for name, value in fields.items())
            line = safe(f"{time.astimezone():%H:%M:%S} {record.levelname.lower():7} {message}{pairs}")
            return _redact(f"{line}\n{exception}".rstrip())
        logger = record.name.removesuffix(".error")  # uvicorn logs everything as "uvicorn.error"
        entry = {"time": time, "level": record.levelname.lower(), "logger": logger, "message": message}
        if exception:
            entry["exception"] = exception.encode(errors="backslashreplace").decode()
        return _redact(orjson.dumps(entry | fields, str, orjson.OPT_UTC_Z).decode())


def log_config(settings: Settings) -> dict[str, Any]:
    """For `logging.config.dictConfig`. Everything goes to standard output."""
    as_json = settings.log_format == "json" or (settings.log_format == "auto" and not sys.stdout.isatty())
    level = settings.log_level.upper()
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": f"{__name__}.LineFormatter", "as_json": as_json}},
        "handlers": {
            "out": {"class": "logging.StreamHandler", "formatter": "line", "stream": "ext://sys.stdout"}
        },
        # Libraries stay at warnings whatever the level: SQLAlchemy would log statements with their values.
        "root": {"handlers": ["out"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {"tokcast": {"level": level}, "uvicorn.error": {"level": level}},
    }
