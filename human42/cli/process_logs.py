"""`human42 logs`."""

import asyncio
import json
import re
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, Final

from rich.text import Text

from contract.errors import NotFound, nearest
from contract.figures import counted
from contract.shape import rfc3339
from contract.text import spelled_out
from human42.cli.output import Output
from human42.logs.lines import Line, LineFilter
from human42.logs.reading import LogReader, logged_processes
from human42.stack.address import is_deployed
from substrate.settings.folders import HOME_VARIABLE, Folders

_FOLLOW_SECONDS: Final = 0.25
_STYLE: Final = {"info": "", "warning": "yellow", "error": "red"}
_ELSEWHERE: Final = (
    "A process that is started by itself logs to its standard error. Read that with "
    "`docker compose logs --follow`, `journalctl --follow --unit 'human42*'` or `kubectl logs`."
)


async def logs(
    out: Output, processes: Collection[str], wanted: LineFilter, *, limit: int, follow: bool
) -> None:
    """Following with --json prints one object for each batch that arrives."""
    folders = Folders.from_environment()
    _require_logs(folders, processes)

    def is_wanted(name: str) -> bool:
        # `api` also stands for `api-2`.
        return not processes or name in processes or re.sub(r"-\d+$", "", name) in processes

    with closing(LogReader(folders.logs, is_wanted, follows=follow)) as reader:
        lines, left_out = _last(filter(wanted.takes, reader.read()), limit)
        if not out.as_json and left_out and limit:
            out.aside.print(f"Left out: {counted(left_out, 'earlier line')}. --lines shows more.")
        if not (out.as_json or lines or left_out or follow):
            out.aside.print(f"No line in {folders.logs} matches.", soft_wrap=True)
        _show(out, lines, left_out)
        while follow and not (wanted.until and wanted.until < datetime.now(UTC)):
            await asyncio.sleep(_FOLLOW_SECONDS)
            if lines := list(filter(wanted.takes, reader.read())):
                _show(out, lines)


def _require_logs(folders: Folders, processes: Collection[str]) -> None:
    if is_deployed(folders):
        raise NotFound(
            f"The world in {folders.home} runs as separate processes, which write no log files.",
            _ELSEWHERE,
        )
    if not (known := logged_processes(folders.logs)):
        raise NotFound(
            f"There are no logs in {folders.logs}.",
            f"Set {HOME_VARIABLE} to the folder of a world that `up` has run. {_ELSEWHERE}",
        )
    if unknown := next((name for name in processes if name not in known), None):
        raise NotFound(
            f"No process called {unknown[:50]!a} has a log. These have: {', '.join(known)}.",
            f"Did you mean '{nearest(unknown[:50], known)}'?",
        )


def _last(lines: Iterable[Line], limit: int) -> tuple[list[Line], int]:
    """With the number of those before them."""
    kept: deque[Line] = deque(maxlen=limit)
    total = 0
    for line in lines:
        kept.append(line)
        total += 1
    return list(kept), total - len(kept)


def _show(out: Output, lines: Sequence[Line], left_out: int = 0) -> None:
    if out.as_json:
        return out.done({"lines": [*map(_wire, lines)], "leftOut": left_out})
    for line in lines:
        out.console.print(_readable(line), soft_wrap=True)


def _wire(line: Line) -> dict[str, Any]:
    stated = {"at": rfc3339(line.at), "process": line.process, "level": line.level}
    return {**stated, "message": line.message, **line.facts, **stated}


def _readable(line: Line) -> Text:
    facts = {name: value for name, value in line.facts.items() if name != "logger"}
    frames = facts.pop("frames") if isinstance(facts.get("frames"), list) else ()
    return Text.assemble(
        (f"{rfc3339(line.at)} ", "dim"),
        (f"{_as_text(line.process):<8} ", "bold"),
        (f"{line.level:<7} ", _STYLE[line.level]),
        _as_text(line.message),
        *((_as_text(f" {name}={_value(value)}"), "dim") for name, value in facts.items()),
        *((f"\n    {_as_text(str(frame))}", "dim") for frame in frames),
    )


def _value(value: object) -> str:
    is_one_word = isinstance(value, str) and re.fullmatch(r"[\w./:-]+", value)
    return str(value) if is_one_word else json.dumps(value, ensure_ascii=False)


def _as_text(words: str) -> str:
    """Nothing in it can steer the terminal, or pass for another line."""
    return spelled_out(words).replace("\n", "<U+000A>")
