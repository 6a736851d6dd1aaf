"""Reads the rows of an evaluation, as a spreadsheet saves them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from contract.decisions import NewDecision
from contract.errors import Human42Error, InvalidRequest
from contract.evidence import NewDocument
from contract.research import NO_WINNER, Labelled, Task
from contract.text import Untrusted, printable
from domains.decisions.requests import checked
from domains.thoughts.intake import thought_text
from mind.options import sameness
from substrate.documents.separated import numbered_rows, unclosed_quotation

_FILE_MAX_BYTES: Final = 20_000_000
_COLUMNS: Final = ("id", "text", "label", "options", "context")
_TASK_OF: Final[dict[str, Task]] = {
    "support": "verdicts",
    "oppose": "verdicts",
    "allow": "moderation",
    "refuse": "moderation",
}

Cells = dict[str, str]


@dataclass(frozen=True)
class LabelledSet:
    task: Task
    rows: list[Labelled]
    unused_columns: list[str]


@dataclass(frozen=True)
class _Header:
    separator: str
    line: int
    names: list[str]


def read_labelled(path: Path) -> LabelledSet:
    header, records = _records(path, _read(path))
    if not records:
        raise InvalidRequest(f"{path} has no rows under its header.", "Add some.")
    task, options = _task(path, records)
    rows = []
    for line, cells in records.items():
        try:
            rows.append(_labelled(cells, task, options))
        except Human42Error as error:
            raise InvalidRequest(f"{path}, line {line}: {error.cause}", error.remedy) from None
    return LabelledSet(task, rows, [name for name in header if name and name not in _COLUMNS])


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _FILE_MAX_BYTES:
            raise InvalidRequest(f"{path} is over {_FILE_MAX_BYTES // 10**6} MB.", "Split it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text.", 'Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise InvalidRequest(
            f"{path} cannot be read: {error.strerror}.", "Check the path."
        ) from None


def _records(path: Path, content: str) -> tuple[list[str], dict[int, Cells]]:
    """Whatever stands above the header is a title."""
    # Under the wrong separator, a row such as "Call, text, or write" looks like a header too.
    header = max(
        filter(None, (_header(content, each) for each in ",;\t|")),
        key=lambda each: (len({*each.names} & {*_COLUMNS}), -each.line),
        default=None,
    )
    if header is None or "text" not in header.names:
        raise InvalidRequest(f"{path} has no header with a column `text`.", "Add that line.")
    if twice := [name for name in _COLUMNS if header.names.count(name) > 1]:
        raise InvalidRequest(f"{path} has two columns `{twice[0]}`.", "Rename one.")
    if line := unclosed_quotation(content, header.separator):
        cause = f"{path}, line {line} opens a quotation that never ends."
        raise InvalidRequest(cause, "Close its quotes.")
    rows = [row for row in numbered_rows(content, header.separator) if row[0] > header.line]
    return header.names, dict(_under(path, header.names, rows))


def _header(content: str, separator: str) -> _Header | None:
    for line, cells in numbered_rows(content, separator):
        names = [cell.lower() for cell in cells]
        if {"text", "label", "options"} & {*names}:
            return _Header(separator, line, names)
    return None


def _under(
    path: Path, header: list[str], rows: list[tuple[int, list[str]]]
) -> Iterator[tuple[int, Cells]]:
    for line, cells in rows:
        if any(cells[len(header) :]):
            raise InvalidRequest(
                f"{path}, line {line} has more cells than the header.", "Put its text in quotes."
            )
        # A file that was pasted from a chat ends in its code fence.
        if any(cells) and cells != ["```"] and [cell.lower() for cell in cells] != header:
            yield line, dict(zip(header, cells, strict=False))


def _task(path: Path, records: dict[int, Cells]) -> tuple[Task, list[str]]:
    """Also returns the options of the rows that list none: the file's two labels."""
    plain = {line: cells for line, cells in records.items() if not cells.get("options")}
    # Each label's first line, and its spelling there.
    labels: dict[str, tuple[int, str]] = {}
    for line, cells in plain.items():
        if (label := cells.get("label", "")) and label.lower() != NO_WINNER:
            labels.setdefault(sameness(Untrusted(label)), (line, label))
    is_decision = len(plain) < len(records) or any(c.get("context") for c in records.values())
    tasks = {
        _TASK_OF[name]: line for name, (line, _) in reversed(labels.items()) if name in _TASK_OF
    }
    if len(tasks) > 1:
        mixed = " and ".join(f"{task} (line {line})" for task, line in tasks.items())
        raise InvalidRequest(f"{path} mixes labels for {mixed}.", "Give it rows of one kind.")
    odd = (
        [each for name, each in labels.items() if name not in _TASK_OF]
        if tasks
        else list(labels.values())[2:]
    )
    if odd:
        raise InvalidRequest(
            f"{path}, line {odd[0][0]}: The label is {odd[0][1][:50]!a}.",
            "Use support and oppose, allow and refuse, two labels of your own, or add `options`.",
        )
    if not is_decision and (tasks or not labels):
        return next(iter(tasks), "verdicts"), []
    pair = [name for name, task in _TASK_OF.items() if task in tasks]
    return "decisions", pair or [label for _, label in labels.values()]


def _labelled(cells: Cells, task: Task, shared_options: Sequence[str]) -> Labelled:
    text, label = thought_text(cells.get("text", ""), "text"), cells.get("label", "")
    row = Labelled(
        id=printable(cells.get("id", "")), text=text, label=sameness(Untrusted(label)) or None
    )
    if task != "decisions":
        if row.label == NO_WINNER:
            raise InvalidRequest(f"Only a decision can be labelled {NO_WINNER}.", "Add `options`.")
        return row
    listed = cells.get("options", "")
    named = re.split(r"[|\n]" if re.search(r"[|\n]", listed) else ";", listed)
    options = [each for each in named if each.strip()] or shared_options
    notes = [NewDocument(name="notes", text=cells.get("context", ""))]
    asked, (document,) = checked(
        NewDecision(question=text.unquoted, options=options, context=notes)
    )
    if row.label not in (None, NO_WINNER, *map(sameness, asked.options)):
        raise InvalidRequest(
            f"The label {label[:50]!a} is none of its options.", "Separate them with |."
        )
    return row.model_copy(update={"options": asked.options, "context": document.text or None})
