"""JSON log lines, for diagnosis. They hold no secret, address or anyone's text."""

import json
import logging
import traceback
from datetime import UTC, datetime
from typing import Any

from temporalio.exceptions import ApplicationError

from contract.errors import Human42Error
from contract.shape import rfc3339
from substrate.telemetry.recording import current_trace


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "at": rfc3339(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if trace := current_trace():
            line["trace"] = trace
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = safe_summary(error)
            if isinstance(error, Human42Error):
                line["remedy"] = error.remedy
            elif not isinstance(error, ApplicationError):
                frames = traceback.extract_tb(error.__traceback__)
                line["frames"] = [f"{f.filename}:{f.lineno} {f.name}" for f in frames]
        return json.dumps(line)


def safe_summary(error: BaseException) -> str:
    """A library's message may quote a row or a reply, so only our own are repeated."""
    if isinstance(error, Human42Error):
        return error.cause
    return error.message if isinstance(error, ApplicationError) else type(error).__name__


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    # A library may set its own logger to pass every detail.
    handler.setLevel(logging.INFO)
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("workers").setLevel(logging.INFO)
    # Failed activities are logged by the worker's own interceptor, with their tick and sync.
    logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
