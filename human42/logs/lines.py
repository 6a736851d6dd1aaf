"""Reads the time and the level of a line in a log, whether it is ours, a server's or plain."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Final

LEVELS: Final = ("info", "warning", "error")
_LEVEL_OF: Final = {
    **dict.fromkeys(("warn", "warning"), "warning"),
    **dict.fromkeys(("error", "critical", "fatal", "panic"), "error"),
}
_TIME: Final = r"(?P<at>\d{4}[-/]\d\d[-/]\d\d[T ][\d:.]+(?:Z|[+-][\d:]+)?)"
_SERVERS_LINES: Final = (
    # PostgreSQL's
    re.compile(rf"{_TIME} (?P<zone>\S+) \[\d+\] (?P<level>[A-Z]+\d?): +(?P<message>.*)"),
    # Temporal's, and its UI's
    re.compile(rf"time={_TIME} level=(?P<level>[A-Z]+) (?P<message>.*)"),
    re.compile(rf"{_TIME} (?P<level>[A-Z]+): (?P<message>.*)"),
)
# PostgreSQL gives these in the place of a level, after the line that they belong to.
_CONTINUATIONS: Final = ("DETAIL", "HINT", "CONTEXT", "QUERY", "STATEMENT")


@dataclass(frozen=True)
class Line:
    process: str
    at: datetime
    level: str
    message: str
    # The other fields of a line in JSON, such as `trace` and `error`.
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class LineFilter:
    least_level: str = LEVELS[0]
    since: datetime | None = None
    until: datetime | None = None
    trace: str | None = None
    # Each must be somewhere in the line, in any letter case.
    words: Collection[str] = ()

    def takes(self, line: Line) -> bool:
        if (
            LEVELS.index(line.level) < LEVELS.index(self.least_level)
            or (self.since and line.at < self.since)
            or (self.until and line.at >= self.until)
            or (self.trace and line.facts.get("trace") != self.trace)
        ):
            return False
        if not self.words:
            return True
        text = " ".join([line.message, *(f"{n}={v}" for n, v in line.facts.items())]).casefold()
        return all(word.casefold() in text for word in self.words)


def read_lines(process: str, raw_lines: Iterable[bytes], written_by: datetime) -> Iterator[Line]:
    """A line that states no time takes that of the line before it, or else of the next one.

    If none states one, they take `written_by`. A line that states no level is `info`, unless it
    carries on the line before it, or is part of a traceback.
    """
    undated: list[tuple[str, str]] = []
    at, level, in_traceback = None, LEVELS[0], False
    for raw in raw_lines:
        if not (text := raw.decode(errors="replace").rstrip()):
            continue
        if line := _dated(process, text, level):
            yield from (Line(process, line.at, *each) for each in undated)
            undated.clear()
            at, level, in_traceback = line.at, line.level, False
            yield line
            continue
        if not text[0].isspace():
            # A traceback ends with its first line that is not indented.
            begins = text.startswith("Traceback (")
            level, in_traceback = "error" if begins or in_traceback else LEVELS[0], begins
        if at:
            yield Line(process, at, level, text)
        else:
            undated.append((level, text))
    yield from (Line(process, written_by, *each) for each in undated)


def _dated(process: str, text: str, last_level: str) -> Line | None:
    with suppress(
        ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError
    ):
        if text.startswith("{"):
            facts = json.loads(text)
            at, level, message = (facts.pop(name) for name in ("at", "level", "message"))
            return Line(process, _instant(at), _level(level), str(message), facts)
        for found in filter(None, (pattern.match(text) for pattern in _SERVERS_LINES)):
            at = _instant(found["at"] + "Z" * (found.groupdict().get("zone") == "UTC"))
            if found["level"] in _CONTINUATIONS:
                return Line(process, at, last_level, text[found.start("level") :])
            return Line(process, at, _level(found["level"]), found["message"])
    return None


def _instant(written: str) -> datetime:
    """One with no zone is in this machine's."""
    return datetime.fromisoformat(written.replace("/", "-")).astimezone(UTC)


def _level(written: str) -> str:
    return _LEVEL_OF.get(written.lower(), LEVELS[0])
