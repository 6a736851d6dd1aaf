"""Keeps a log within bounds while the process that writes it, ours or not, holds it open."""

import fcntl
import shutil
from itertools import pairwise
from pathlib import Path
from typing import Final

LOG_MAX_BYTES: Final = 10_000_000
LOGS_KEPT: Final = 3


def older_logs(log: Path) -> list[Path]:
    """Newest first."""
    return [log.with_suffix(f".{number}.log") for number in range(1, LOGS_KEPT + 1)]


def previous_log(log: Path) -> Path:
    """Where the log of the run before this one is kept."""
    return log.with_suffix(".previous.log")


def rotate(log: Path, max_bytes: int = LOG_MAX_BYTES) -> None:
    """The writer appends, and so carries on at the start of the emptied file.

    It raises `BlockingIOError` in the instant in which `human42 logs` is reading the file.
    """
    if log.stat().st_size <= max_bytes:
        return
    older = older_logs(log)
    with log.open("r+b") as current:
        fcntl.flock(current, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for to, source in pairwise(reversed(older)):
            if source.exists():
                source.replace(to)
        with older[0].open("wb") as copy:
            shutil.copyfileobj(current, copy)
            copy.flush()
            current.truncate(0)
