"""Results as one flat table, in CSV or Parquet."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final

from contract import events as e
from contract.research import Judged
from contract.text import Untrusted
from domains.research.bundle.reading import Bundle
from domains.research.measures import is_right

Cell = str | int | bool | None
Columns = Mapping[str, type[str] | type[int] | type[bool]]

SUFFIXES: Final = (".csv", ".parquet")
ANSWER_COLUMNS: Final[Columns] = {
    **dict.fromkeys(("id", "text", "label", "contender", "answer", "doubt"), str),
    "right": bool,
    **dict.fromkeys(("confidence_milli", "calls", "cost_micros"), int),
}
VOTE_COLUMNS: Final[Columns] = {
    "tick": int,
    **dict.fromkeys(("thought", "text", "kind", "outcome", "agent", "model"), str),
    **dict.fromkeys(("stance", "forecast"), int),
    "rationale": str,
}
_FORMULA_STARTS: Final = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, columns: Columns, rows: Sequence[Sequence[Cell]]) -> None:
    if path.suffix.lower() == ".parquet":
        return _write_parquet(path, columns, rows)
    # Without the mark at its start, Excel misreads UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([list(columns), *(map(_inert, row) for row in rows)])
    return None


def answer_rows(judged: Sequence[Judged]) -> Iterator[list[Cell]]:
    """A row for each contender's answer to each row."""
    for number, each in enumerate(judged, 1):
        row, silent = each.row, {"silent committee": each.silent} if each.silent else {}
        for contender, answer in ({"committee": each.committee} | silent | each.singles).items():
            yield [
                *(row.id or str(number), row.text.unquoted, row.label, contender),
                *(answer.chose, answer.doubt, is_right(row, answer) if row.label else None),
                *(answer.confidence_milli, answer.calls, answer.cost_micros),
            ]


def vote_rows(bundle: Bundle) -> Iterator[list[Cell]]:
    """A row for each vote that led to a verdict. Text that the bundle lacks is left empty."""
    state, enclosed = bundle.start()
    texts = {name: text.body for name, text in enclosed.texts.items()}
    text_ids = {thought: idea.text_id for thought, idea in state.ideas.items()}
    kinds = {thought: idea.kind for thought, idea in state.ideas.items()}
    ballots: dict[str, Sequence[e.OpenedVote]] = {}

    def words(text_id: str) -> str | None:
        return texts.get(text_id, Untrusted("")).unquoted or None

    for entry in bundle.entries():
        texts |= {name: text.body for name, text in entry.enclosed.texts.items()}
        match event := entry.payload:
            case e.ThoughtInjected():
                text_ids[event.thought] = event.text.id
            case e.ThoughtAssessed():
                kinds[event.thought] = event.kind
            case e.VoteRevealed():
                ballots[event.thought] = event.votes
            case e.VerdictReached():
                thought, outcome = event.thought, event.event_type.removeprefix("idea.")
                for vote in ballots.pop(thought):
                    yield [
                        *(event.tick, thought, words(text_ids[thought]), kinds[thought], outcome),
                        *(vote.agent, vote.model, vote.stance, vote.forecast),
                        words(vote.rationale.id),
                    ]


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _write_parquet(path: Path, columns: Columns, rows: Sequence[Sequence[Cell]]) -> None:
    # Imported here, since most commands never need it.
    from arro3.core import Array, DataType, Table
    from arro3.io import write_parquet

    types = {str: DataType.string(), int: DataType.int64(), bool: DataType.bool()}
    arrays = [
        Array([row[n] for row in rows], types[kind]) for n, kind in enumerate(columns.values())
    ]
    write_parquet(Table.from_arrays(arrays, names=list(columns)), path)
